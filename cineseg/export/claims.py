"""What an exported bundle may say of its weights.

A bundle inherits its metadata from the one it was copied or trained from, and its weights can be swapped at any time.
So nothing in it is taken as proof: the shipped figures go only with the shipped weights and pipeline, and others come
from the user's own scoring run.
"""

import filecmp
from pathlib import Path
from typing import Any

from cineseg.export.configs import read_json
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.bundle_files import ABOUT_THE_WEIGHTS, WEIGHTS
from data_prep.cine import CineError

NOT_STATED = "Not stated"
USERS_TO_STATE = ("authors", "data_source")


def read_scores(folder: Path) -> dict[str, Any]:
    """The metadata's entries for the scores that `evaluate.json` has written to `folder`."""
    summary = read_json(folder / "summary.json")
    try:
        dice, patients = summary["dice"], int(summary["patients"])
        metrics: dict[str, Any] = {
            "mean_dice": float(dice["mean"]),
            "mean_dice_interval_95": [float(end) for end in dice["interval_95"]],
            **{f"{part}_dice": float(dice[part]) for part in ("rv", "myocardium", "lv") if part in dice},
            **{score: float(summary[score]["mean"]) for score in ("hausdorff_mm", "hd95_mm")},
        }
    except (KeyError, TypeError, ValueError) as error:
        raise CineError(f"{folder / 'summary.json'}: is not a summary that evaluate.json wrote ({error!r}).") from error
    scored = f"Scored by whoever exported this bundle, in 3D on the native grid. Patients: {patients}."
    return {"eval_data": scored, "eval_metrics": metrics}


def with_true_claims(metadata: dict[str, Any], bundle: Path, network: str) -> dict[str, Any]:
    """`metadata` with only those statements that hold for the weights in `bundle`. `network` is their class's name."""
    metadata = {key: value for key, value in metadata.items() if key not in ABOUT_THE_WEIGHTS}
    shipped = {folder: read_json(folder / "configs" / "metadata.json") for folder in map(find_bundle, SHIPPED)}
    for folder, facts in shipped.items():
        if filecmp.cmp(folder / WEIGHTS, bundle / WEIGHTS, shallow=False):
            ours, theirs = (read_json(root / "configs" / "inference.json") for root in (folder, bundle))
            return metadata | {key: facts[key] for key in (ABOUT_THE_WEIGHTS if ours == theirs else ["training_data"])}
    inherited = [key for key in USERS_TO_STATE if metadata.get(key) in (None, *(f[key] for f in shipped.values()))]
    if metadata["description"] in (facts["description"] for facts in shipped.values()):  # it may name another network
        metadata["description"] = f"{network} labels the RV cavity, LV myocardium and LV cavity in every frame."
    return metadata | dict.fromkeys(inherited, NOT_STATED)
