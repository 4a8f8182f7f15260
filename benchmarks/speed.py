"""Times cineseg and its baselines in turn, on the same cores and the same cines, beside the targets.

    python benchmarks/speed.py CINE... [--rounds 5] [--acdc FOLDER]

It runs twice: limited to AVX2, and with this machine's own instructions. A CINE is a 4D file or a DICOM folder. The
first is the one that the targets judge, and is also cut to one slice and streamed. Prints Markdown tables. Needs the
`benchmark` extra and an otherwise idle machine. `commands.py` times the whole command.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import peer
import torch
from commands import AVX2
from timing import medians, seconds, table
from tubes import compare_tubes

import cineseg
from cineseg.inference import segment
from cineseg.inference.crop import Crop
from cineseg.inference.postprocess import cleanup
from cineseg.models import SHIPPED
from cineseg.workflow.scoring.metric import MeanDice
from data_prep.cine import Cine
from data_prep.training.datasets import find_labelled

LIVE_FRAMES = 400
ONE_SLICE, ONE_SLICE_FRACTION = "one slice", 2 / 3
SHIPPED_PEER = "peer as shipped"
VALIDATION_PATIENTS = "patient..[05]"
MAX_DICE_LOST = 0.002


class Targets(NamedTuple):
    """A figure for each shipped model, or none."""

    times_peer: tuple[float, ...]
    times_bare_peer: tuple[float, ...] = ()
    live_over_peer: tuple[float, ...] = ()


TARGETS = {"avx2": Targets((14, 30), (4, 9), (0.6, 0.4)), "own": Targets((30, 45))}
Segmenters = dict[str, cineseg.Segmenter]


def count(cine: Cine) -> int:
    return cine.pixels[0, 0].size


def throughput(cines: dict[str, Cine], segmenters: Segmenters, rounds: int) -> dict[str, float]:
    """Images a second. A baseline's rate does not depend on the cine's length."""
    first = next(iter(cines.values()))
    sample = replace(first, pixels=first.pixels[..., :4])
    images = np.random.default_rng(0).random((96, 1, peer.SIZE, peer.SIZE), dtype=np.float32)
    jobs = {
        SHIPPED_PEER: (partial(peer.as_shipped, peer.zoo_unet(), sample.pixels), count(sample)),
        "paper's U-Net": (partial(peer.as_shipped, peer.paper_unet(), first.pixels[:, :, :1, :1]), 1),
    }
    jobs |= {f"bare peer, {name}": (call, len(images)) for name, call in peer.bare_runtimes(images).items()}
    for model, segmenter in segmenters.items():
        jobs |= {f"{model}, {name}": (partial(segmenter.segment, cine), count(cine)) for name, cine in cines.items()}
    times = medians({name: call for name, (call, _) in jobs.items()}, rounds)
    return {name: jobs[name][1] / times[name] for name in jobs}


def live(cine: Cine, segmenters: Segmenters) -> dict[str, float]:
    """Prints the latencies, and returns their 99th percentiles in seconds. Every push counts, the first too."""
    rows, percentiles, slices = [], {}, cine.pixels.shape[2]
    for model, segmenter in segmenters.items():
        for name, chosen in ((ONE_SLICE, slices // 2), ("ten slices", np.arange(10) * slices // 10)):
            frames, stream = np.moveaxis(cine.pixels[:, :, chosen], -1, 0), segmenter.stream(cine.spacing_mm)
            times = [seconds(partial(stream.push, frames[index % len(frames)])) for index in range(LIVE_FRAMES)]
            rows.append([f"{model}, {name}", *(f"{1000 * each:.1f}" for each in np.percentile(times, (50, 99, 100)))])
            percentiles[f"{model}, {name}"] = float(np.percentile(times, 99))
    table("Live frames, ms a push", ["", "Median", "99th percentile", "Slowest"], rows)
    return percentiles


def dice_lost(acdc: Path, segmenters: Segmenters) -> list[float]:
    """By each model against its float32, on the validation patients."""
    studies = [(cineseg.read_cine(item["image"]), item["truth"]) for item in find_labelled(acdc, VALIDATION_PATIENTS)]

    def mean_dice(segmenter: cineseg.Segmenter) -> float:
        dice = MeanDice()
        for cine, truth in studies:
            dice.update({"cine": cine, "truth": truth, "pred": segmenter.segment(cine).labels[None]})
        return dice.compute()

    exact = {"device": "cpu", "precision": "float32"}
    return [mean_dice(cineseg.Segmenter(name, overrides=exact)) - mean_dice(fast) for name, fast in segmenters.items()]


def stages(cine: Cine, segmenter: cineseg.Segmenter) -> dict[str, float]:
    """Each stage's fraction of the seconds that all threads spend on a cine."""
    runtime, spent, locating = segmenter.pipeline.runtime(), Counter(), []

    def timed(name: str, call: Callable) -> Callable:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            if name == "locate":
                locating.append(True)
            start, result = time.thread_time(), call(*arguments, **options)
            spent["locate" if locating else name] += time.thread_time() - start
            if name == "locate":
                locating.pop()
            return result

        return wrapper

    parts = {
        "locate": (segment, "locate_heart"),
        "resample": (Crop, "resample"),
        "network": (runtime, "predict"),
        "post-processing": (cleanup, "_clean_batch"),
    }
    with ExitStack() as stack:
        for name, (owner, attribute) in parts.items():
            stack.enter_context(patch.object(owner, attribute, timed(name, getattr(owner, attribute))))
        start = time.process_time()
        for _ in range(5):
            segmenter.segment(cine)
        total = time.process_time() - start
    return {name: spent[name] / total for name in parts} | {"rest": 1 - spent.total() / total}


def judged(name: str, figures: list[float], targets: tuple[float, ...], decimals: int = 1) -> list[str]:
    """A row: each model's figure, and then its target."""
    goals = [f"{target:.3g}" for target in targets] or [""] * len(figures)
    return [
        name,
        *(cell for figure, goal in zip(figures, goals, strict=True) for cell in (f"{figure:.{decimals}f}", goal)),
    ]


def against_the_peer(study: str, rates: dict[str, float], live_s: dict[str, float], targets: Targets) -> list[list]:
    bare_rate = max(rate for name, rate in rates.items() if name.startswith("bare peer"))
    baselines = {
        "the peer as shipped": (rates[SHIPPED_PEER], targets.times_peer),
        "the peer's bare network in its fastest runtime": (bare_rate, targets.times_bare_peer),
    }
    rows = []
    for cine, fraction in ((study, 1), (ONE_SLICE, ONE_SLICE_FRACTION)):
        for baseline, (rate, goals) in baselines.items():
            ratios = [rates[f"{model}, {cine}"] / rate for model in SHIPPED]
            rows.append(judged(f"Times {baseline}, {cine}", ratios, tuple(fraction * goal for goal in goals)))
    ratios = [live_s[f"{model}, {ONE_SLICE}"] * rates[SHIPPED_PEER] for model in SHIPPED]
    name = "Live slice, 99th percentile, over the peer's time for one image (at most)"
    return [*rows, judged(name, ratios, targets.live_over_peer, decimals=2)]


def run(arguments: argparse.Namespace) -> None:
    cines = {str(path): cineseg.read_cine(path) for path in arguments.cines}
    study, cine = next(iter(cines.items()))
    middle = cine.pixels.shape[2] // 2
    cines[ONE_SLICE] = replace(cine, pixels=np.asfortranarray(cine.pixels[:, :, middle : middle + 1]), grid=None)
    segmenters = {model: cineseg.Segmenter(model, overrides={"device": "cpu"}) for model in SHIPPED}
    instructions = "AVX2" if arguments.instructions == "avx2" else "This machine's own instructions"
    print(f"\n# {instructions}, {torch.get_num_threads()} threads\n")
    print(
        *(f"- {name}: {each.made_by['runtime']} in {each.made_by['precision']}" for name, each in segmenters.items()),
        sep="\n",
    )
    print(*(f"- {name}: {each.pixels.shape}" for name, each in cines.items()), sep="\n")

    rates = throughput(cines, segmenters, arguments.rounds)
    table(
        "Pixels to labels, in Python", ["", "Images a second"], ([name, f"{rate:.1f}"] for name, rate in rates.items())
    )
    rows = against_the_peer(study, rates, live(cine, segmenters), TARGETS[arguments.instructions])
    if arguments.acdc:
        lost = dice_lost(arguments.acdc, segmenters)
        rows.append(judged("Dice lost against float32 (at most)", lost, (MAX_DICE_LOST,) * len(lost), decimals=4))
    table("Against the targets", ["", *(cell for model in SHIPPED for cell in (f"`{model}`", "Target"))], rows)

    compare_tubes(3 * arguments.rounds)
    fractions = {model: stages(cine, segmenter) for model, segmenter in segmenters.items()}
    by_stage = ([model, *(f"{fraction:.0%}" for fraction in row.values())] for model, row in fractions.items())
    table("CPU time by stage", ["", *fractions[SHIPPED[0]]], by_stage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cines", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--acdc", type=Path, help="ACDC's folder, to score the fast path against float32")
    parser.add_argument("--instructions", choices=TARGETS, help="only one of the two runs")
    arguments = parser.parse_args()
    limits = {name: os.environ[name] for name in AVX2 if name in os.environ}
    if arguments.instructions and limits == (AVX2 if arguments.instructions == "avx2" else {}):
        run(arguments)
        return
    # The libraries read these variables as they load, so each run is a process of its own.
    unlimited = {name: value for name, value in os.environ.items() if name not in AVX2}
    for instructions in [arguments.instructions] if arguments.instructions else TARGETS:
        environment = unlimited | AVX2 if instructions == "avx2" else unlimited
        subprocess.run([sys.executable, *sys.argv, "--instructions", instructions], env=environment, check=True)


if __name__ == "__main__":
    main()
