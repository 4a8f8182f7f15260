"""Finds labelled cines in folders laid out like ACDC, and splits them by patient."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError, Structure
from data_prep.readers import read_cine

LABEL_FILE = re.compile(r"(?P<patient>.+)_frame(?P<number>\d+)_gt(?P<suffix>\.nii(\.gz)?)")
ALL_STRUCTURES = (Structure.RV, Structure.MYOCARDIUM, Structure.LV)


@dataclass(frozen=True)
class LabelledFrame:
    """`phase` is "ED", "ES" or the like of "frame07"; `frame` counts from 0 in the cine's own file."""

    phase: str
    frame: int
    path: Path

    def read(self, cine: Cine) -> NDArray[np.uint8]:
        """The labels `(x, y, slice)`, checked against their cine."""
        labels = read_cine(self.path).pixels
        if labels.shape != (*cine.pixels.shape[:3], 1) or self.frame >= cine.pixels.shape[3]:
            raise CineError(f"{self.path}: labels of shape {labels.shape} do not fit an image of {cine.pixels.shape}.")
        if not np.isin(labels, list(Structure)).all():
            raise CineError(f"{self.path}: labels must be 0 to 3, but it holds {np.unique(labels)[:8].tolist()}.")
        return labels[..., 0].astype(np.uint8)


@dataclass(frozen=True)
class LabelledCine:
    """A sequence or a still frame with its labels. Structures outside `structures` are unknown, not absent."""

    patient: str
    frames: tuple[LabelledFrame, ...]
    structures: tuple[Structure, ...] = ALL_STRUCTURES


def find_labelled(
    dataset_dir: str | Path | Sequence[str], patients: str = "", exclude: str | None = None, stills: bool = False
) -> list[dict[str, Any]]:
    """An item `{"image": path, "truth": LabelledCine}` for each `*_4d` file, or else for each labelled frame.

    `patients` and `exclude` are regular expressions searched for in patients' names. `stills` passes over `*_4d` files.
    """
    if not dataset_dir:
        return []
    items = []
    for root in map(Path, [dataset_dir] if isinstance(dataset_dir, str | Path) else dataset_dir):
        by_patient: dict[tuple[Path, str], list[re.Match[str]]] = {}
        for path in sorted(root.rglob("[!.]*_gt.nii*")):
            if match := LABEL_FILE.fullmatch(path.name):
                by_patient.setdefault((path.parent, match["patient"]), []).append(match)
        if not by_patient:
            raise CineError(f"{root}: no labels named like patient001_frame01_gt.nii.gz. Set --dataset_dir.")
        for (folder, patient), matches in by_patient.items():
            if re.search(str(patients), patient) and not (exclude and re.search(str(exclude), patient)):
                items += _patient_items(folder, patient, matches, stills)
    if not items:
        raise CineError(f"{dataset_dir}: no labelled patient matches {patients!r} and not {exclude!r}.")
    return items


def _patient_items(folder: Path, patient: str, matches: list[re.Match[str]], stills: bool) -> list[dict[str, Any]]:
    settings = folder / "Info.cfg"
    info = dict(re.findall(r"(\w+): *(.*\S)", settings.read_text() if settings.exists() else ""))
    phases = {int(info[phase]): phase for phase in ("ED", "ES") if phase in info}
    structures = tuple(Structure(int(label)) for label in info.get("Structures", "").split()) or ALL_STRUCTURES
    sequence = None if stills else next(folder.glob(f"{patient}_4d.nii*"), None)
    by_image: dict[Path, list[LabelledFrame]] = {}
    for match in matches:
        number = int(match["number"])
        image = sequence or folder / f"{patient}_frame{match['number']}{match['suffix']}"
        phase = phases.get(number, f"frame{match['number']}")
        by_image.setdefault(image, []).append(LabelledFrame(phase, number - 1 if sequence else 0, folder / match[0]))
    return [
        {"image": image, "truth": LabelledCine(patient, tuple(frames), structures)}
        for image, frames in by_image.items()
    ]


def split_by_patient(items: list[dict[str, Any]], validation: str | None = None) -> dict[str, list[dict[str, Any]]]:
    """Items for "training" and "validation".

    Validation takes the patients in whose name the regular expression is found. By default it takes every fifth fully
    labelled patient, which in ACDC are those whose number divides by 5.
    """
    names = sorted({item["truth"].patient for item in items})
    if validation is None:
        scorable = sorted({item["truth"].patient for item in items if item["truth"].structures == ALL_STRUCTURES})
        held_out = set(scorable[4::5] or (scorable or names)[-1:])
    else:
        held_out = {name for name in names if re.search(str(validation), name)}
    if names and not 0 < len(held_out) < len(names):
        raise CineError(
            f"Validation would take {len(held_out)} of {len(names)} patients, but each side needs at least one. "
            "Add patients or change --validation_patients."
        )
    return {
        "training": [item for item in items if item["truth"].patient not in held_out],
        "validation": [item for item in items if item["truth"].patient in held_out],
    }
