"""NIfTI files on the grid of their cine."""

from pathlib import Path

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.writers.atomic import whole_or_nothing

MAX_NIFTI1_SIDE = 32767
ITK_MAX_SKEW = 1e-4


def as_stored(voxels: NDArray, cine: Cine) -> NDArray:
    """Voxels `(x, y, slice, frame)` in the order and shape of the file that the cine came from."""
    return voxels.transpose(cine.grid.axes).reshape(cine.grid.shape, order="F") if cine.grid else voxels


def stored_affine(cine: Cine) -> NDArray[np.float64]:
    """Places the array of `as_stored`. A spacing that is not known is written as 1 mm, never as its stand-in."""
    if cine.grid:
        return cine.grid.affine
    return cine.affine if cine.spacing_known else cine.affine / np.append(cine.spacing_mm, 1)


def _is_skewed(affine: NDArray) -> bool:
    products = affine[:3, :3].T @ affine[:3, :3]
    steps = np.sqrt(products.diagonal())
    return bool(steps.all() and np.abs(products / np.outer(steps, steps) - np.eye(3)).max() > ITK_MAX_SKEW)


def write_nifti(voxels: NDArray, cine: Cine, path: str | Path) -> None:
    """Writes voxels shaped like `cine.pixels`. A NIfTI input's geometry is copied field by field, faults included,
    because nibabel and ITK settle a contradictory header differently and the result must overlay it in both."""
    path = Path(path)
    if not path.name.endswith((".nii", ".nii.gz")):
        raise CineError(f"{path}: the name of a NIfTI file ends in .nii or .nii.gz.")
    if voxels.shape != cine.pixels.shape:
        raise CineError(f"{path}: the labels are shaped {voxels.shape} but the cine {cine.pixels.shape}.")
    if cine.sources and path.resolve() == cine.sources[0][0].resolve():
        raise CineError(f"{path}: is the input, and is never written over. Choose another name.")
    voxels = as_stored(voxels, cine)
    kind = nib.Nifti1Image if max(voxels.shape) <= MAX_NIFTI1_SIDE else nib.Nifti2Image
    image = kind(voxels, None, dtype=voxels.dtype)
    header = image.header
    if cine.grid and cine.grid.header:
        for key, value in cine.grid.header.items():
            header[key] = value
        if header["sform_code"] and not header["qform_code"] and _is_skewed(header.get_sform()):
            header.set_qform(header.get_sform(), code="aligned")  # ITK refuses the sform, and falls back on this
            header["pixdim"][1:] = cine.grid.header["pixdim"][1:]
    else:
        affine = stored_affine(cine)
        header.set_qform(affine, code="scanner")
        header.set_sform(affine, code="scanner")
        header.set_xyzt_units("mm", "msec" if cine.frame_time_ms else None)
        header["pixdim"][4] = cine.frame_time_ms or 1
    with whole_or_nothing(path) as partial:
        image.to_filename(partial)
