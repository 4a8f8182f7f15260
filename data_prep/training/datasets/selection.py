"""Chooses the patients of data sets, and splits them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data_prep.cine import CineError
from data_prep.readers import read_cine
from data_prep.training.datasets.layouts import in_any_layout
from data_prep.training.datasets.truth import LabelRules

Items = list[dict[str, Any]]


def find_labelled(
    dataset_dir: str | Path | Sequence[str],
    patients: str = "",
    stills: bool = False,
    label_ids: Sequence[int] | None = None,
    sparse_slices: bool | None = None,
) -> Items:
    """An item `{"image": path, "truth": Truth}` for each labelled image in one or more folders or datalists.

    `patients` is a regular expression searched for in patients' names. `stills` skips ACDC's 4D files, and takes
    its single frames. The rest is as in `LabelRules`.
    """
    if not dataset_dir:
        return []
    items, rules = [], LabelRules(label_ids, sparse_slices)
    for root in map(Path, [dataset_dir] if isinstance(dataset_dir, str | Path) else dataset_dir):
        if not (pairs := list(in_any_layout(root.expanduser(), rules, skip_cines=stills))):
            raise CineError(f"{root}: no labels, such as NAME_gt.nii.gz or a labels folder. Check --dataset_dir.")
        for image, truth in pairs:
            if re.search(str(patients), truth.patient):
                items.append({"image": image, "truth": truth})
    if not items:
        raise CineError(f"{dataset_dir}: no labelled patient matches {patients!r}.")
    return items


def check_labelled(items: Items) -> None:
    """Reads every item, so that a bad one stops a run before its hours are spent."""
    for item in items:
        item["truth"].read(read_cine(item["image"]))


def split_by_patient(
    items: Items, validation: str | None = None, folds: int = 5, fold: int = 5, exclude: str | None = None
) -> dict[str, Items]:
    """Items for "training" and "validation".

    Validation takes the patients in whose name the regular expression is found. Without one, patients are dealt in
    order of name into `folds`, and it takes number `fold`: by default, ACDC's patients whose number divides by 5.
    Patients in whose name `exclude` is found are dropped after that, so that the others keep their side.
    One fold holds nobody out.
    """
    if not 1 <= fold <= folds:
        raise CineError(f"--fold must be from 1 to --folds, which is {folds}, but is {fold}.")
    patients = sorted({item["truth"].patient for item in items})
    train_on_all = validation is None and folds == 1
    if validation is not None:
        held_out = _matching(patients, validation)
    elif train_on_all:
        held_out = set()
    else:
        held_out = set(patients[fold - 1 :: folds] or patients[-1:])
    excluded = _matching(patients, exclude) if exclude else set()
    held_out -= excluded
    training = set(patients) - held_out - excluded

    both_sides_have_patients = training and (held_out or train_on_all)
    if items and not both_sides_have_patients:
        raise CineError(
            f"Validation would take {len(held_out)} of {len(held_out | training)} patients, but each side needs at "
            "least one. Add patients, change --validation_patients, or hold nobody out with --folds 1."
        )
    return {
        "training": [item for item in items if item["truth"].patient in training],
        "validation": [item for item in items if item["truth"].patient in held_out],
    }


def _matching(patients: list[str], pattern: str) -> set[str]:
    """The command line turns a pattern of digits into a number."""
    return {patient for patient in patients if re.search(str(pattern), patient)}
