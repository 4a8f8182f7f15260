"""Files that hold a whole study, and how to tell the label files that lie beside them."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.readers.body_size import INFO_FILE, with_body_size
from data_prep.readers.detached import check_voxel_file, voxel_file_of
from data_prep.readers.folders import is_file
from data_prep.readers.metaimage import read_metaimage
from data_prep.readers.nifti import is_nifti, read_first_voxels, read_nifti, sidecar_of
from data_prep.readers.nrrd import read_nrrd
from data_prep.readers.volume import Volume, cine_from_volume

SUFFIX = re.compile(r"\.(nii(\.gz)?|(seq\.)?(nrrd|nhdr)|mh[ad]|hdr)$", re.IGNORECASE)
LABEL_NAME = re.compile(r"(^|[-_. ])(gt|seg|segmentation|labels?|mask)$|^(seg|label)_", re.IGNORECASE)
MAX_LABEL = 15


def is_image_file(path: Path) -> bool:
    return bool(SUFFIX.search(path.name))


def stem_of(path: Path) -> str:
    return SUFFIX.sub("", path.name)


def is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def read_volume(path: Path) -> Volume:
    check_voxel_file(path)
    if is_nifti(path):
        return read_nifti(path)
    return read_nrrd(path) if is_nrrd(path) else read_metaimage(path)


def read_image_file(path: Path) -> Cine:
    cine, info = cine_from_volume(read_volume(path)), path.with_name(INFO_FILE)
    if not is_file(info):
        return cine
    beside = (file for file in path.parent.glob("[!.]*") if is_image_file(file))
    patients = {stem_of(file).removesuffix(".seg").split("_")[0] for file in beside} - {"ED", "ES"}
    return with_body_size(cine, info, patients=len(patients))


def companions_of(path: Path) -> list[Path]:
    """The other files that reading an image file may open."""
    companions = [path.with_name(INFO_FILE), sidecar_of(path)]
    with suppress(CineError):  # reading the image reports it
        companions += filter(None, [voxel_file_of(path)])
    return companions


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
        if is_nifti(path) and not only_labels(read_first_voxels(path)):
            return False
        voxels = read_volume(path).array
    except CineError:
        return False  # it becomes a study, so that the error is reported
    return only_labels(voxels) and bool(voxels.any())
