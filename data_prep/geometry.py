"""Affines, which map voxel indices to RAS millimetres."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back; DICOM and ITK use LPS


def spacing_of(affine: NDArray) -> NDArray[np.float64]:
    """The length of one step along each of the three axes."""
    return np.linalg.norm(affine[:3, :3], axis=0)


def directions_of(affine: NDArray) -> NDArray[np.float64]:
    """A unit column for each of the three axes; a column of zeros for an axis without a step."""
    spacing = spacing_of(affine)
    return affine[:3, :3] / np.where(spacing > 0, spacing, 1)


def is_oblique(affine: NDArray) -> bool:
    """The heart lies obliquely in the chest: a short-axis stack along the scanner's axes has lost its orientation."""
    return bool(np.count_nonzero(np.abs(directions_of(affine)) > 1e-4) > 3)


def scaled_to(affine: NDArray, spacing_mm: ArrayLike) -> NDArray[np.float64]:
    """The same directions and origin with another spacing. Directions that span no volume become the scanner's axes."""
    directions = directions_of(affine)
    spans_volume = abs(np.linalg.det(directions)) > 0.1
    scaled = affine.astype(np.float64)
    scaled[:3, :3] = (directions if spans_volume else np.eye(3)) * np.asarray(spacing_mm)
    return scaled
