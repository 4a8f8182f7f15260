"""The work folder: weights and a result for each variant and seed, each made only once."""

import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchmarks.papers.measuring import Case, measure
from benchmarks.papers.summary import figures
from benchmarks.papers.training import Plan, train
from benchmarks.papers.variants import VARIANTS
from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing

Results = dict[str, list[dict[str, Any]]]
"""For each variant's name, what `measure` gave for each seed."""


def write_json(value: object, path: Path) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(json.dumps(value), encoding="utf-8")


def hold_to_plan(work: Path, plan: Plan) -> None:
    """Refuses a folder whose runs had other data or another budget, as they could not be compared."""
    path = work / "plan.json"
    if not path.exists():
        write_json(vars(plan), path)
    elif (earlier := json.loads(path.read_bytes())) != vars(plan):
        raise CineError(f"{work}: holds runs with other settings, {earlier}. Repeat those, or choose another folder.")


def complete(work: Path, plan: Plan, runs: Iterable[tuple[str, int]], cases: list[Case]) -> None:
    """Trains and measures each of the `runs`, a variant's name and a seed, that has no result yet."""
    for name, seed in runs:
        path, start = work / f"{name}-{seed}.json", time.process_time()
        if path.exists():
            continue
        weights = path.with_suffix(".pt")
        if not weights.exists():
            train(VARIANTS[name], seed, plan, weights, work)
        result = measure(VARIANTS[name], weights, cases)
        write_json(result, path)
        dice = figures(result)["Dice"]
        print(f"{path.stem}: Dice {dice:.3f}, in {time.process_time() - start:.0f} s of CPU time", flush=True)


def read_results(work: Path) -> Results:
    """Of every run that has finished."""
    found = {name: sorted(work.glob(f"{name}-*.json")) for name in VARIANTS}
    return {name: [json.loads(path.read_bytes()) for path in paths] for name, paths in found.items() if paths}
