"""From the array of an image file, with its axes in any order, to a cine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from data_prep.cine import Cine, CineError, FileGrid, Flag

TYPICAL_SPACING_MM = (1.5, 1.5, 10.0)
PIXEL_RANGE_MM = (0.05, 10.0)
SLICE_GAP_RANGE_MM = (0.2, 50.0)
FRAME_TIME_RANGE_MS = (1.0, 500.0)  # both ends are excluded: 1 ms and 1 s are what writers leave in an unset field
MAX_STACK_LENGTH_MM = 400.0
MIN_SIDE_PIXELS = 8


def cine_from_volume(
    path: Path,
    array: NDArray,
    affine: NDArray[np.float64],
    frame_time_ms: float | None,
    header: dict[str, Any],
    time_axis: int | None = None,
) -> Cine:
    """`affine` maps the first three axes other than `time_axis`, which is by default the long axis after those."""
    shape, flags = array.shape, []
    if array.dtype.kind not in "iuf":
        raise CineError(f"{path}: its voxels are {array.dtype}, not plain numbers. Export the magnitude images.")
    if sum(length > 1 for length in shape[3:]) > 1 or (time_axis is not None and array.ndim > 4):
        raise CineError(f"{path}: its shape is {shape}. A cine has three axes in space and one in time.")
    if not np.isfinite(affine).all():
        raise CineError(f"{path}: its position in space is not a number. Export it again.")
    array = array.reshape((*shape, 1, 1)[:3] + (-1,), order="F")
    frame = 3 if time_axis is None else time_axis
    space = [axis for axis in range(4) if axis != frame]
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    across = _slice_axis([array.shape[axis] for axis in space], steps)
    order = [*(axis for axis in range(3) if axis != across), across]
    axes = [*(space[axis] for axis in order), frame]
    affine = affine[:, [*order, 3]]
    if array.shape[frame] == 1 and array.shape[axes[2]] * steps[across] > MAX_STACK_LENGTH_MM > steps[across]:
        axes[2:] = axes[3], axes[2]
        message = f"The third axis is too long for a stack of slices, so it was read as {array.shape[axes[3]]} frames."
        flags.append(Flag("slices_read_as_frames", "warning", message))

    pixels = np.asfortranarray(array.transpose(axes), dtype=array.dtype.newbyteorder("="))
    if min(pixels.shape[:2]) < MIN_SIDE_PIXELS:
        raise CineError(f"{path}: its shape is {shape}, which holds no slices of a usable size.")
    if pixels.dtype.kind == "f" and (count := pixels.size - np.count_nonzero(np.isfinite(pixels))):
        pixels = np.nan_to_num(pixels, nan=0, posinf=0, neginf=0)
        severity: Any = "warning" if count > pixels.size / 100 else "note"
        flags.append(Flag("not_a_number", severity, f"{count} voxels were NaN or infinite, and were read as 0."))
    cine = Cine(
        pixels,
        affine,
        plausible_frame_time(frame_time_ms) if pixels.shape[3] > 1 else None,
        tuple(flags),
        orientation_known=is_oblique(affine),
        sources=((path, 0),),
        grid=FileGrid(shape, tuple(np.argsort(axes).tolist()), header),
    )
    return checked_spacing(cine)


def _slice_axis(lengths: list[int], steps: NDArray) -> int:
    """Slices are far fewer than rows and columns, or else lie much farther apart than pixels."""
    if min(lengths) > 1 and steps.max() > 2 * np.median(steps):
        return int(steps.argmax())
    return int(np.argmin(lengths)) if 2 * min(lengths) <= min(lengths[2], np.median(lengths)) else 2


def plausible_frame_time(frame_time_ms: float | None) -> float | None:
    shortest, longest = FRAME_TIME_RANGE_MS
    return float(frame_time_ms) if frame_time_ms and shortest < frame_time_ms < longest else None


def is_oblique(affine: NDArray) -> bool:
    """The heart lies askew in the chest: a short-axis stack along the scanner's axes has lost its orientation."""
    return np.count_nonzero(np.abs(affine[:3, :3]) > 1e-4 * np.linalg.norm(affine[:3, :3], axis=0)) > 3


def scaled_to(affine: NDArray, spacing_mm: ArrayLike) -> NDArray[np.float64]:
    """The same directions and origin with other steps. Directions that span no volume become the scanner's axes."""
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    directions = affine[:3, :3] / np.where(steps > 0, steps, 1)
    scaled = affine.astype(np.float64)
    scaled[:3, :3] = (directions if abs(np.linalg.det(directions)) > 0.1 else np.eye(3)) * spacing_mm
    return scaled


def checked_spacing(cine: Cine) -> Cine:
    """Marks a spacing that was erased (1 mm is what writers leave) or that no scanner gives."""
    x, y, gap = cine.spacing_mm
    single = cine.pixels.shape[2] == 1
    gap_known = SLICE_GAP_RANGE_MM[0] <= gap <= SLICE_GAP_RANGE_MM[1] and not np.isclose(gap, 1)
    pixel_known = PIXEL_RANGE_MM[0] <= min(x, y) and max(x, y) <= PIXEL_RANGE_MM[1]
    pixel_known &= gap_known or not np.allclose((x, y), 1)
    if pixel_known and (gap_known or single):
        return replace(cine, affine=scaled_to(cine.affine, (x, y, gap or 1)))
    found = f"The spacing is {x:.3g} x {y:.3g} x {gap:.3g} mm, so it was erased or is in another unit"
    return without_spacing(cine, found, (x, y, TYPICAL_SPACING_MM[2]) if pixel_known else TYPICAL_SPACING_MM)


def without_spacing(cine: Cine, found: str, stand_in_mm: tuple[float, float, float]) -> Cine:
    flag = Flag("spacing_unknown", "warning", f"{found}. Give the true spacing with --spacing to get volumes.")
    return replace(cine, affine=scaled_to(cine.affine, stand_in_mm), spacing_known=False, flags=(*cine.flags, flag))


def with_spacing(cine: Cine, spacing_mm: tuple[float, float, float]) -> Cine:
    """Supplies the pixel size and slice distance of a cine that has none. A known spacing stays as it is."""
    given = "{:g} x {:g} x {:g} mm".format(*spacing_mm)
    if cine.spacing_known:
        if np.allclose(cine.spacing_mm, spacing_mm, rtol=0.01):
            return cine
        message = "The file has a spacing of its own, {:.4g} x {:.4g} x {:.4g} mm,".format(*cine.spacing_mm)
        flag = Flag("spacing_kept", "warning", f"{message} which was used instead of the given {given}.")
        return replace(cine, flags=(*cine.flags, flag))
    flags = [flag for flag in cine.flags if flag.code != "spacing_unknown"]
    flags.append(Flag("spacing_given", "note", f"The spacing, {given}, was given by the user."))
    return replace(cine, affine=scaled_to(cine.affine, spacing_mm), spacing_known=True, flags=tuple(flags))
