"""How quickly `cineseg review` opens a study, answers an edit, and lists a large cohort.

    python benchmarks/review.py results/STUDY [--studies 10000]

It works on a copy. Times are the server's, over HTTP. CPU time is given too, since it holds on a busy machine.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import requests

from cineseg.studies import StudyFolder
from data_prep.cine import Structure

ROUNDS = 5


class Client:
    def __init__(self, address: str, server: psutil.Process) -> None:
        self.address, self.server, self.session = address, server, requests.Session()
        self.times_ms: dict[str, list[tuple[float, float]]] = defaultdict(list)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        wall_s, cpu_s = time.perf_counter(), sum(self.server.cpu_times()[:2])
        yield
        times_s = time.perf_counter() - wall_s, sum(self.server.cpu_times()[:2]) - cpu_s
        self.times_ms[name].append((1000 * times_s[0], 1000 * times_s[1]))

    def ask(self, path: str, body: dict | None = None, **query: object) -> requests.Response:
        response = self.session.request("POST" if body else "GET", f"{self.address}api/{path}", params=query, json=body)
        response.raise_for_status()
        return response


@contextmanager
def serving(out: Path) -> Iterator[Client]:
    start_s = time.perf_counter()
    server = psutil.Popen([sys.executable, "-m", "cineseg", "review", out, "--no-browser"], stdout=subprocess.PIPE)
    try:
        client = Client(server.stdout.readline().decode().split()[-1], server)
        client.ask("worklist")
        client.times_ms["start the server"] = [
            (1000 * (time.perf_counter() - start_s), 1000 * sum(server.cpu_times()[:2]))
        ]
        yield client
    finally:
        server.kill()  # the copy's outputs are not needed
        server.wait()
    print(f"  {'':<28}{'median ms':>10}{'slowest ms':>12}{'median CPU ms':>15}")
    for name, times in client.times_ms.items():
        wall_ms, cpu_ms = zip(*times, strict=True)
        print(f"  {name:<28}{median(wall_ms):>10.0f}{max(wall_ms):>12.0f}{median(cpu_ms):>15.0f}")


def time_a_study(study: Path, out: Path) -> None:
    folder = StudyFolder(study)
    labels = folder.read_segmentation(folder.read_images().cine).labels
    print(f"{study.name}: {labels.shape[2] * labels.shape[3]} images of {labels.shape[0]} x {labels.shape[1]}")
    for name in "abc":
        shutil.copytree(study, out / name)
    with serving(out) as client:
        for name in "abc":
            with client.timed("open, with ED and ES"):
                shown = client.ask("study", study=name).json()
                for frame in shown["ventricles"]["lv"]["phases"].values():
                    client.ask("frame", study=name, frame=frame)
        place = shown["start"]
        x, y = np.argwhere(labels[:, :, place["slice"], place["frame"]] == Structure.LV)[0].tolist()
        actions = {
            "exclude a slice": {"kind": "decide", "slice": place["slice"], "include": False, "phase": "ed"},
            "undo": {"kind": "undo"},
            "push a contour": {"kind": "push", "contour": "endocardium", **place},
        }
        for step in range(ROUNDS):
            actions["push a contour"]["points"] = [(x - 6, y), (x + step, y)]
            for name, action in actions.items():
                with client.timed(name):
                    shown = client.ask("edit", {"revision": shown["revision"], "action": action}, study="c").json()


def time_a_cohort(study: Path, out: Path, count: int) -> None:
    print(f"A worklist of {count:,} studies")
    for number in range(count):
        (out / f"{number:05}").mkdir(parents=True)
        shutil.copyfile(study / "study.json", out / f"{number:05}" / "study.json")  # all that a worklist reads
    with serving(out) as client:
        for number in range(ROUNDS):
            time.sleep(3)  # after which the server looks for changed studies again
            with client.timed("list, looking for changes"):
                client.ask("worklist", offset=100 * number)
            with client.timed("search"):
                client.ask("worklist", search=f"{number}7")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path, help="an unread study's folder")
    parser.add_argument("--studies", type=int, default=10_000, help="the size of the worklist; 0 skips it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        time_a_study(arguments.study, Path(work, "one"))
        if arguments.studies:
            time_a_cohort(arguments.study, Path(work, "many"), arguments.studies)
