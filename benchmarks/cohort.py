"""Checks that a cohort run scales: memory over many studies, and time against the length of a cine.

    python benchmarks/cohort.py [--model M] [--studies 200] [--cine PATH]

Every study is a copy of one cine, by default the phantom, and gets all of `cineseg segment`'s default outputs.
"""

import argparse
import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import psutil

import cineseg
from cineseg.studies.job import Options, Segments
from cineseg.studies.pipeline import run_studies
from data_prep.cine import Cine
from data_prep.phantom import make_phantom
from data_prep.readers import find_studies
from data_prep.writers import write_cine


def resident_mb(inputs: Path, out: Path, segmenter: Segments) -> list[float]:
    """Runs the studies, and gives the memory in use after each."""
    samples = []
    for outcome in run_studies(find_studies(inputs), Options(out), lambda: segmenter):
        if not outcome.measures:
            raise SystemExit(f"{outcome.name} was not segmented: {outcome.message}")
        samples.append(psutil.Process().memory_info().rss / 1e6)
    return samples


def memory(cine: Cine, studies: int, segmenter: Segments, work: Path) -> None:
    write_cine(cine, work / "many/0.nii.gz")
    for number in range(1, studies):
        os.link(work / "many/0.nii.gz", work / f"many/{number}.nii.gz")
    start = time.perf_counter()
    samples = resident_mb(work / "many", work / "many-out", segmenter)
    print(f"{studies} studies of {cine.pixels.shape}: {(time.perf_counter() - start) / studies:.2f} s each")
    quarters = ", ".join(f"{np.median(part):.0f}" for part in np.array_split(samples, 4))
    print(f"  resident memory, median of each quarter of the run: {quarters} MB; highest {max(samples):.0f} MB")


def length(cine: Cine, repeats: int, segmenter: Segments, work: Path) -> None:
    seconds: dict[int, list[tuple[float, float]]] = {1: [], 10: []}
    for beats in seconds:
        write_cine(replace(cine, pixels=np.tile(cine.pixels, beats)), work / f"{beats}.nii.gz")
    for _ in range(repeats):
        for beats, times in seconds.items():
            wall, cpu = time.perf_counter(), time.process_time()
            resident_mb(work / f"{beats}.nii.gz", work / "out", segmenter)
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
            shutil.rmtree(work / "out")
    for index, clock in enumerate(("wall", "CPU")):
        short, long = (median(pair[index] for pair in times) for times in seconds.values())
        print(f"Ten times the frames, {clock} time: {short:.2f} s to {long:.2f} s, {long / short:.1f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="msunet")
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cine", type=Path)
    arguments = parser.parse_args()
    cine = cineseg.read_cine(arguments.cine) if arguments.cine else make_phantom().cine
    cine = replace(cine, pixels=cine.pixels.round().astype(np.int16))
    segmenter = cineseg.Segmenter(arguments.model)
    with tempfile.TemporaryDirectory() as work:
        memory(cine, arguments.studies, segmenter, Path(work))
        length(cine, arguments.repeats, segmenter, Path(work))


if __name__ == "__main__":
    main()
