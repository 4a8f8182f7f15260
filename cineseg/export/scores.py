"""The output of `cineseg evaluate` as the figures in a bundle's metadata, if it is of that model."""

from pathlib import Path
from typing import Any

from cineseg.export.configs import read_json
from cineseg.inference.runtimes.graph_cache import weights_sha256
from cineseg.workflow.pipeline import Pipeline
from cineseg.workflow.result_folders import OUTCOMES
from cineseg.workflow.scoring.cohort import AGREEMENT, SUMMARY
from cineseg.workflow.scoring.text import AGREEMENT_HEADINGS, FIGURE_NAMES, STRUCTURE_NAMES
from data_prep.cine import CineError

DECIMALS = 4
# With fewer pairs, a card gives no limits of agreement and no ICC. With fewer patients, it gives no interval.
MIN_COUNT_FOR_SPREAD = 5


def read_scores(folder: Path, pipeline: Pipeline) -> dict[str, Any]:
    """The metadata's "eval_data" and "eval_metrics", for the scores that `evaluate.json` has written to `folder`."""
    _check_none_is_left_out(folder)
    summary = read_json(folder / SUMMARY)
    agreement = read_json(folder / AGREEMENT) if (folder / AGREEMENT).exists() else {}
    try:
        metrics = _overlap_metrics(summary) | {"agreement": _agreement_metrics(agreement)}
    except (KeyError, TypeError, ValueError) as error:
        raise CineError(f"{folder}: its {SUMMARY} or {AGREEMENT} is not evaluate.json's ({error!r}).") from error
    _check_scored_by(pipeline, summary, folder)
    scored = "Scored with `cineseg evaluate` by whoever exported this bundle."
    if summary.get("training_record_is_complete"):
        scored += " Training saw none of these patients' images."
    else:
        scored += " It is not known whether training saw these patients."
    if summary.get("reference_began_as_a_models"):
        scored += " The reference is a model's labels that a reader approved, which favours that model."
    return {"eval_data": scored, "eval_metrics": metrics}


def _overlap_metrics(summary: dict[str, Any]) -> dict[str, Any]:
    dice = summary["dice"]
    metrics = {"patients": summary["patients"], "mean_dice": _rounded(dice["mean"])}
    if summary["patients"] >= MIN_COUNT_FOR_SPREAD:
        metrics["mean_dice_interval_95"] = [_rounded(end) for end in dice["interval_95"]]
    metrics |= {f"{part}_dice": _rounded(dice[part]) for part in STRUCTURE_NAMES if part in dice}
    return metrics | {score: _rounded(summary[score]["mean"]) for score in ("hausdorff_mm", "hd95_mm")}


def _agreement_metrics(agreement: dict[str, Any]) -> dict[str, Any]:
    """For each figure that the reference has."""
    metrics = {}
    for figure in FIGURE_NAMES:
        statistics = agreement.get(figure)
        if statistics and (statistics["n"] or statistics["missing"]):
            metrics[figure] = {key: _rounded(statistics[key]) for key in AGREEMENT_HEADINGS}
            if statistics["n"] < MIN_COUNT_FOR_SPREAD:
                metrics[figure] |= dict.fromkeys(("lower_limit", "upper_limit", "icc"))
    return metrics


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, DECIMALS)


def _check_none_is_left_out(folder: Path) -> None:
    studies = read_json(folder / OUTCOMES).get("studies", ()) if (folder / OUTCOMES).exists() else ()
    if skipped := [study["study"] for study in studies if study["status"] != "done"]:
        raise CineError(
            f"{folder}: these scores leave out {skipped[0]}, as {OUTCOMES} explains. "
            "Fix or remove that study, and score again."
        )


def _check_scored_by(pipeline: Pipeline, summary: dict[str, Any], folder: Path) -> None:
    advice = "Score it with `cineseg evaluate MODEL DATA --out DIR`."
    if summary.get("weights_sha256") != weights_sha256(pipeline.network):
        raise CineError(f"{folder}: these scores were not made with this model's weights. {advice}")
    if summary.get("definition_sha256") != pipeline.definition_sha256:
        raise CineError(
            f"{folder}: these scores were not made with this model's present inference.json and code. {advice}"
        )
    if summary.get("seen_patients_scored"):
        raise CineError(f"{folder}: these scores include patients that the model was trained on. {advice}")
