"""NIfTI-1 and NIfTI-2 files."""

import math
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.openers import Opener
from nibabel.volumeutils import array_from_file
from numpy.typing import NDArray

from data_prep.cine import Cine
from data_prep.readers.limits import check_size, decoding
from data_prep.readers.volume import cine_from_volume, scaled_to, without_spacing

# All that places the voxels in space and time, and nothing that could hold a name or a date.
GEOMETRY_FIELDS = (
    *("pixdim", "xyzt_units", "toffset", "qform_code", "sform_code", "srow_x", "srow_y", "srow_z"),
    *("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"),
)
MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # by the codes of xyzt_units
MS_PER_UNIT = {8: 1000.0, 16: 1.0, 24: 0.001}


def _read_voxels(path: Path, stored: Any, shape: tuple[int, ...]) -> NDArray:
    file: Any
    with Opener(str(path)) as file:
        array = array_from_file(shape, stored.dtype, file, stored.offset, mmap=False)
        file.read(1)  # gzip checks its CRC only on reaching the end
    if (stored.slope, stored.inter) == (1, 0):
        return array
    return array.astype(np.float32) * np.float32(stored.slope) + np.float32(stored.inter)


def read_first_voxels(path: Path, count: int = 2**17) -> NDArray:
    with decoding(path):
        image: Any = nib.load(path)
        return _read_voxels(path, image.dataobj, (min(count, math.prod(image.shape)),))


def read_nifti(path: Path) -> Cine:
    with decoding(path):
        image: Any = nib.load(path)
        check_size(path, image.shape)
        header, array = image.header, _read_voxels(path, image.dataobj, image.shape)

    units = int(header["xyzt_units"])
    affine = np.array(image.affine, dtype=np.float64)
    steps, pixdim = np.linalg.norm(affine[:3, :3], axis=0), header["pixdim"][1:4].astype(np.float64)
    if np.allclose(steps, 1, atol=1e-3):  # as in ACDC: the sform holds only directions
        affine, steps = scaled_to(affine, pixdim), pixdim
    affine[:3] *= MM_PER_UNIT.get(units & 7, 1.0)
    frame_time_ms = float(header["pixdim"][4]) * MS_PER_UNIT.get(units & 56, 0) if array.shape[3:4] > (1,) else None
    cine = cine_from_volume(path, array, affine, frame_time_ms, {key: header[key].copy() for key in GEOMETRY_FIELDS})
    if cine.spacing_known and not (np.allclose(pixdim, 1) or np.allclose(pixdim, steps, rtol=0.02)):
        found = f"The header gives two spacings, {pixdim.round(3).tolist()} in pixdim and {steps.round(3).tolist()}"
        return without_spacing(cine, f"{found} in the sform", cine.spacing_mm)
    return cine
