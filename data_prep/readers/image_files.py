"""Files that hold a whole study, and how to tell the label files that lie beside them."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.readers.header_values import plausible_height_cm, plausible_weight_kg
from data_prep.readers.limits import decoding
from data_prep.readers.nifti import read_first_voxels, read_nifti
from data_prep.readers.nrrd import read_nrrd
from data_prep.readers.volume import Volume, cine_from_volume

SUFFIX = re.compile(r"\.(nii(\.gz)?|(seq\.)?nrrd)$", re.IGNORECASE)
LABEL_NAME = re.compile(r"(^|[-_. ])(gt|seg|segmentation|labels?|mask)$|^(seg|label)_", re.IGNORECASE)
MAX_LABEL = 15


def is_image_file(path: Path) -> bool:
    return bool(SUFFIX.search(path.name))


def stem_of(path: Path) -> str:
    return SUFFIX.sub("", path.name)


def is_nrrd(path: Path) -> bool:
    return path.suffix.lower() == ".nrrd"


def read_volume(path: Path) -> Volume:
    return read_nrrd(path) if is_nrrd(path) else read_nifti(path)


def read_image_file(path: Path) -> Cine:
    cine = cine_from_volume(read_volume(path))
    height_cm, weight_kg = _body_size(path)
    return replace(cine, height_cm=height_cm, weight_kg=weight_kg)


def _body_size(path: Path) -> tuple[float | None, float | None]:
    """Height and weight from ACDC's `Info.cfg`, if the folder holds one patient."""
    info = path.with_name("Info.cfg")
    if not info.is_file():
        return None, None
    stems = [stem_of(file).removesuffix(".seg") for file in path.parent.iterdir() if is_image_file(file)]
    patients = {stem.split("_")[0] for stem in stems}
    if len(patients) > 1:
        return None, None
    with decoding(info):
        found = dict(re.findall(rb"(?m)^(Height|Weight): *(\d+\.?\d*)\s*$", info.read_bytes()))
    return plausible_height_cm(float(found.get(b"Height", 0))), plausible_weight_kg(float(found.get(b"Weight", 0)))


def only_labels(voxels: NDArray) -> bool:
    """Whether all values are small whole numbers."""
    if voxels.dtype.kind not in "iuf" or not voxels.size:
        return False
    are_small = voxels.min() >= 0 and voxels.max() <= MAX_LABEL
    return bool(are_small and np.array_equal(voxels, voxels.astype(np.uint8)))


def is_label_file(path: Path) -> bool:
    """By its name, or else by its values. The first slices of an image nearly always give it away."""
    if LABEL_NAME.search(stem_of(path)):
        return True
    try:
        if not is_nrrd(path) and not only_labels(read_first_voxels(path)):
            return False
        voxels = read_volume(path).array
    except CineError:
        return False  # it becomes a study, so that the error is reported
    return only_labels(voxels) and bool(voxels.any())
