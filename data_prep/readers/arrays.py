"""A cine from an array in memory, for `Cine.from_array`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from data_prep import anatomy
from data_prep.cine import Cine, CineError
from data_prep.readers.spacing import without_spacing
from data_prep.readers.volume import MIN_SIDE_PIXELS, has_slices_across_the_image, with_finite_pixels

CINE_AXES = "xyzt"


def cine_from_array(
    array: ArrayLike, spacing_mm: Sequence[float] | None, axes: str | None, frame_time_ms: float | None
) -> Cine:
    pixels = _in_cine_order(np.asarray(array), axes)
    if frame_time_ms is not None and frame_time_ms not in anatomy.FRAME_TIME_MS:
        raise CineError(f"frame_time_ms is {frame_time_ms:g}, outside {anatomy.FRAME_TIME_MS}. Give it in ms.")
    affine = np.diag([*_checked_spacing(spacing_mm, slices=pixels.shape[2]), 1.0])
    cine = with_finite_pixels(Cine(pixels, affine, frame_time_ms))
    if spacing_mm is None:
        return without_spacing(cine, "No spacing was given.", anatomy.TYPICAL_SPACING_MM)
    return cine


def _in_cine_order(array: np.ndarray, axes: str | None) -> np.ndarray:
    if array.dtype.kind not in "iuf":
        raise CineError(f"pixels holds {array.dtype}, not plain numbers. Give the magnitude images.")
    axes = (axes or CINE_AXES[: array.ndim]).lower()
    if not (len(axes) == len(set(axes)) == array.ndim and set("xy") <= set(axes) <= set(CINE_AXES)):
        found = f"axes={axes!r} does not describe pixels of shape {array.shape}"
        raise CineError(f"{found}. Give a letter for each axis: x, y, and perhaps z for slices and t for frames.")

    absent = [axis for axis in CINE_AXES if axis not in axes]
    with_all_axes = array.reshape(array.shape + (1,) * len(absent))
    pixels = with_all_axes.transpose([[*axes, *absent].index(axis) for axis in CINE_AXES])
    if not pixels.size or min(pixels.shape[:2]) < MIN_SIDE_PIXELS or has_slices_across_the_image(pixels.shape):
        found = "pixels would be {} x {} images, of {} slices and {} frames".format(*pixels.shape)
        raise CineError(f"{found}. Give the order of its axes, such as axes='tzyx'.")
    return np.asfortranarray(pixels, dtype=pixels.dtype.newbyteorder("="))


def _checked_spacing(spacing_mm: Sequence[float] | None, slices: int) -> Sequence[float]:
    if spacing_mm is None:
        return anatomy.TYPICAL_SPACING_MM
    given = np.ravel(spacing_mm).tolist()
    spacing = [*given, anatomy.TYPICAL_SLICE_THICKNESS_MM] if len(given) == 2 and slices == 1 else given
    is_plausible = len(spacing) == 3 and all(
        mm in limits for mm, limits in zip(spacing, anatomy.SPACING_MM, strict=True)
    )
    if not is_plausible or spacing[0] > 2 * spacing[1]:  # as when the slice distance comes first
        raise CineError(f"spacing_mm is (x, y, slice distance) in mm, whatever the order of the axes, not {given}.")
    return spacing
