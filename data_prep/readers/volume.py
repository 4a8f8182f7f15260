"""From the array of an image file, with its axes in any order, to a cine."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError, FileGrid, Flag

TYPICAL_SPACING_MM = (1.5, 1.5, 10.0)
PIXEL_RANGE_MM = (0.05, 10.0)
SLICE_GAP_RANGE_MM = (0.2, 50.0)
FRAME_TIME_RANGE_MS = (1.0, 500.0)  # both ends are excluded: 1 ms and 1 s are what writers leave in an unset field
MAX_STACK_LENGTH_MM = 400.0
MAX_STACK_SLICES = 40
MIN_SIDE_PIXELS = 8
MAX_SKEW_COSINE = 0.05  # changes a volume by 0.1%
LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def cine_from_volume(
    path: Path, array: NDArray, file_affine: NDArray[np.float64], frame_time_ms: float | None, header: dict[str, Any]
) -> Cine:
    """The first three axes of `array` are space, and `file_affine` maps them. One later axis may be time."""
    shape, flags = array.shape, []
    if array.dtype.kind not in "iuf":
        raise CineError(f"{path}: its voxels are {array.dtype}, not plain numbers. Export the magnitude images.")
    if sum(length > 1 for length in shape[3:]) > 1:
        raise CineError(f"{path}: its shape is {shape}. A cine has three axes in space and one in time.")
    if not np.isfinite(file_affine).all():
        raise CineError(f"{path}: its position in space is not a number. Export it again.")
    array = array.reshape((*(*shape, 1, 1)[:3], -1), order="F")
    steps = np.linalg.norm(file_affine[:3, :3], axis=0)
    across = _slice_axis(array.shape[:3], steps)
    axes = [*(axis for axis in range(3) if axis != across), across, 3]
    affine = file_affine[:, axes]
    count = array.shape[across]
    if array.shape[3] == 1 and _too_long_for_a_stack(count, steps[across], steps[axes[0]]):
        axes[2:] = 3, across
        message = f"The file is too long for a stack of slices, so it was read as {count} frames of one slice."
        flags.append(Flag("slices_read_as_frames", "warning", message))
    if tilted := _straighten(path, affine):
        flags.append(tilted)

    pixels = np.asfortranarray(array.transpose(axes), dtype=array.dtype.newbyteorder("="))
    if min(pixels.shape[:2]) < MIN_SIDE_PIXELS:
        raise CineError(f"{path}: its shape is {shape}, which holds no slices of a usable size.")
    if pixels.dtype.kind == "f" and (stray := pixels.size - np.count_nonzero(np.isfinite(pixels))):
        pixels = np.nan_to_num(pixels, nan=0, posinf=0, neginf=0)
        message = f"{stray} voxels were NaN or infinite, and were read as 0."
        flags.append(Flag("not_a_number", "warning" if stray > pixels.size / 100 else "note", message))
    cine = Cine(
        pixels,
        affine,
        plausible_frame_time(frame_time_ms) if pixels.shape[3] > 1 else None,
        tuple(flags),
        orientation_known=is_oblique(affine),
        sources=((path, 0),),
        grid=FileGrid(shape, tuple(np.argsort(axes).tolist()), file_affine, header),
    )
    return checked_spacing(cine)


def _slice_axis(lengths: tuple[int, ...], steps: NDArray) -> int:
    """Slices are far fewer than rows and columns, or else lie much farther apart than pixels."""
    if min(lengths) > 1 and steps.max() > 2 * np.median(steps):
        return int(steps.argmax())
    return int(np.argmin(lengths)) if 2 * min(lengths) <= min(lengths[2], np.median(lengths)) else 2


def _too_long_for_a_stack(count: int, step_mm: float, pixel_mm: float) -> bool:
    """One slice over time is often saved as a 3D file, with the frame time or nothing for a third spacing."""
    if np.isclose(step_mm, 1) and not np.isclose(pixel_mm, 1):
        return count > MAX_STACK_SLICES
    return bool(count * step_mm > MAX_STACK_LENGTH_MM > step_mm > 2 * pixel_mm)


def _straighten(path: Path, affine: NDArray) -> Flag | None:
    """Makes the step between slices of a sheared stack their true distance. Slight skew is left as it is."""
    steps = np.linalg.norm(affine[:3, :3], axis=0)
    if not steps.all():
        return None
    x, y, across = (affine[:3, :3] / steps).T
    if abs(x @ y) > MAX_SKEW_COSINE:
        raise CineError(f"{path}: its rows and columns are not at right angles. Export it again.")
    normal = np.cross(x, y)
    if np.hypot(across @ x, across @ y) <= MAX_SKEW_COSINE:
        return None
    affine[:3, 2] = normal * (affine[:3, 2] @ normal)
    return Flag("slices_shifted", "note", "The stack is sheared. Volumes use the distance along the slices' normal.")


def plausible_body(height_cm: float | None, weight_kg: float | None) -> tuple[float | None, float | None]:
    """Scanners hold 0, or a value in the wrong unit, where nobody typed the true one."""
    height_cm = height_cm if height_cm and 30 <= height_cm <= 250 else None
    return height_cm, weight_kg if weight_kg and 1 < weight_kg <= 400 else None


def plausible_frame_time(frame_time_ms: float | None) -> float | None:
    shortest, longest = FRAME_TIME_RANGE_MS
    return float(frame_time_ms) if frame_time_ms and shortest < frame_time_ms < longest else None


def is_oblique(affine: NDArray) -> bool:
    """The heart lies askew in the chest: a short-axis stack along the scanner's axes has lost its orientation."""
    return bool(np.count_nonzero(np.abs(affine[:3, :3]) > 1e-4 * np.linalg.norm(affine[:3, :3], axis=0)) > 3)


def scaled_to(affine: NDArray, spacing_mm: NDArray | tuple[float, ...]) -> NDArray[np.float64]:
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
