"""Agreement of predicted heart function with the experts': bias, limits of agreement, correlation and their plots."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LIMIT_SD = 1.96
MIN_PAIRS_TO_CORRELATE = 3
PLOTS_PER_ROW = 3
Figures = Sequence[Mapping[str, float]]
Agreement = dict[str, float | None]


def agreement(predicted: NDArray, expert: NDArray) -> Agreement:
    """Bland-Altman statistics of predicted - expert, and Pearson's r. What the pairs cannot support is None.

    A pair with a NaN (the EF of a ventricle that was not found) is counted in `missing` and otherwise left out.
    """
    known = np.isfinite(predicted - expert)
    predicted, expert = predicted[known], expert[known]
    errors = predicted - expert
    result: Agreement = {"n": len(errors), "missing": int(np.sum(~known))}
    result |= dict.fromkeys(("bias", "mean_absolute_error", "lower_limit", "upper_limit", "correlation"))
    if len(errors):
        result |= {"bias": float(errors.mean()), "mean_absolute_error": float(abs(errors).mean())}
    if len(errors) > 1:
        spread = LIMIT_SD * errors.std(ddof=1)
        result |= {"lower_limit": float(errors.mean() - spread), "upper_limit": float(errors.mean() + spread)}
    if len(errors) >= MIN_PAIRS_TO_CORRELATE and np.ptp(predicted) and np.ptp(expert):
        result["correlation"] = float(np.corrcoef(predicted, expert)[0, 1])
    return result


def write_agreement(predicted: Figures, expert: Figures, folder: Path) -> dict[str, Agreement]:
    """Write `agreement.json` and `bland_altman.png`, and return the statistics by figure.

    `predicted` and `expert` hold one `heart_function` result per patient, in the same order.
    """
    if not expert or len(predicted) != len(expert):
        raise ValueError(f"Agreement needs pairs, but got {len(predicted)} predictions for {len(expert)} patients.")
    pairs = {name: np.array([[row[name] for row in rows] for rows in (predicted, expert)]) for name in expert[0]}
    statistics = {name: agreement(*pair) for name, pair in pairs.items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "agreement.json").write_text(json.dumps(statistics, indent=2) + "\n")
    _plot(pairs, statistics, folder / "bland_altman.png")
    return statistics


def _plot(pairs: dict[str, NDArray], statistics: dict[str, Agreement], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import, and only scoring draws

    rows = math.ceil(len(pairs) / PLOTS_PER_ROW)
    figure = Figure(figsize=(12, 3.2 * rows), layout="constrained")
    for index, (name, (predicted, expert)) in enumerate(pairs.items(), start=1):
        axes = figure.add_subplot(rows, PLOTS_PER_ROW, index)
        axes.set(title=name, xlabel="mean of both", ylabel="predicted - expert")
        axes.scatter((predicted + expert) / 2, predicted - expert, s=16, color="#0072b2")
        for line, style in (("bias", "-"), ("lower_limit", "--"), ("upper_limit", "--")):
            if (level := statistics[name][line]) is not None:
                axes.axhline(level, color="#d55e00", linestyle=style, linewidth=1)
                axes.annotate(f"{level:+.1f}", (1.01, level), xycoords=("axes fraction", "data"), va="center")
    figure.savefig(path, dpi=100)
