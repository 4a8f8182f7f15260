"""Turns runs into figures, and judges a paper's claim against the noise between seeds."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.papers.published import Claim
from cineseg.workflow.scoring.overlap import means

Figures = Mapping[str, Mapping[str, NDArray]]
"""For each variant, and each name in `figures`, a value for each seed."""


class Verdict(NamedTuple):
    lead: float
    """By how much the claim's `better` side is better."""
    noise: float
    word: str


def roughness_percent(curves: Iterable[list[float]]) -> float:
    """The mean size of the second difference around each closed curve of areas, in % of the mean area."""
    areas = [np.array(curve, dtype=float) for curve in curves]
    bends = sum(np.abs(np.roll(area, 1) - 2 * area + np.roll(area, -1)).mean() for area in areas)
    total = sum(area.mean() for area in areas)
    return float(100 * bends / total) if total else float("nan")


def figures(run: Mapping[str, Any]) -> dict[str, float]:
    found = {"speed": run["images_per_cpu_second"], "spoilt Dice": np.mean([row["dice"] for row in run["spoilt"]])}
    found |= {f"{fault} Dice": mean for fault, mean in means(run["spoilt"], "fault", "dice").items()}
    for name, score in (("Dice", "dice"), ("HD", "hausdorff_mm")):
        found[name] = float(np.mean([row[score] for row in run["scores"]]))
        found |= {f"{structure} {name}": mean for structure, mean in means(run["scores"], "structure", score).items()}
    for structure in ("myocardium", "lv"):
        curves = (curve for patient in run[f"{structure}_mm2"].values() for curve in patient)
        found[f"{structure} roughness"] = roughness_percent(curves)
    return found


def by_seed(runs: list[dict[str, Any]]) -> dict[str, NDArray]:
    rows = [figures(run) for run in runs]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def judge(claim: Claim, table: Figures) -> Verdict:
    """Noise is two standard errors of the difference between the sides' means.

    A few seeds can agree by luck, so their variance is pooled over the whole `table` if that makes it larger. A
    variant with one seed has only that pooled variance.
    """
    better, worse = (table[name][claim.figure] for name in (claim.better, claim.worse))
    lead = float(better.mean() - worse.mean()) * (-1 if claim.figure.endswith(("HD", "roughness")) else 1)
    seeds = {name: row[claim.figure] for name, row in table.items()}
    variances = {name: values.var(ddof=1) for name, values in seeds.items() if len(values) > 1}
    if not variances:
        return Verdict(lead, float("nan"), "needs a second seed")
    pooled = np.mean(list(variances.values()))
    variance = max(pooled, np.mean([variances.get(name, pooled) for name in (claim.better, claim.worse)]))
    noise = float(2 * np.sqrt(variance / len(better) + variance / len(worse)))
    return Verdict(lead, noise, "agrees" if lead > noise else "disagrees" if lead < -noise else "within the noise")
