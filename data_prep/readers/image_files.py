"""Files that hold a whole study, and how to tell the label files that lie beside them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.readers.nifti import read_first_voxels, read_nifti
from data_prep.readers.nrrd import read_nrrd
from data_prep.readers.volume import plausible_body

SUFFIX = re.compile(r"\.(nii(\.gz)?|(seq\.)?nrrd)$", re.IGNORECASE)
LABEL_NAME = re.compile(r"(^|[-_. ])(gt|seg|segmentation|labels?|mask)$|^(seg|label)_", re.IGNORECASE)
MAX_LABEL = 15


def is_image_file(path: Path) -> bool:
    return bool(SUFFIX.search(path.name))


def stem_of(path: Path) -> str:
    return SUFFIX.sub("", path.name)


def read_image_file(path: Path) -> Cine:
    cine = read_nrrd(path) if path.suffix.lower() == ".nrrd" else read_nifti(path)
    height_cm, weight_kg = _body_size(path)
    return replace(cine, height_cm=height_cm, weight_kg=weight_kg)


def _body_size(path: Path) -> tuple[float | None, float | None]:
    """From ACDC's `Info.cfg`, if the folder holds one patient."""
    info = path.with_name("Info.cfg")
    if not info.is_file() or len({stem_of(file).split("_")[0] for file in path.parent.glob("*.nii*")}) > 1:
        return None, None
    found = dict(re.findall(rb"(?m)^(Height|Weight): *(\d+\.?\d*)\s*$", info.read_bytes()))
    return plausible_body(float(found.get(b"Height", 0)), float(found.get(b"Weight", 0)))


def only_labels(voxels: NDArray) -> bool:
    small = voxels.dtype.kind in "iuf" and voxels.size and 0 <= voxels.min() <= voxels.max() <= MAX_LABEL
    return bool(small and np.array_equal(voxels, voxels.astype(np.uint8)))


def is_label_file(path: Path) -> bool:
    """By its name, or else by its values. The first slices of an image nearly always give it away."""
    if LABEL_NAME.search(stem_of(path)):
        return True
    try:
        if path.suffix.lower() != ".nrrd" and not only_labels(read_first_voxels(path)):
            return False
        pixels = read_image_file(path).pixels
    except CineError:
        return False  # it becomes a study, so that the error is reported
    return only_labels(pixels) and bool(pixels.any())
