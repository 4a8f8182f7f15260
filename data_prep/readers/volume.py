"""From the array of an image file, with its axes in any order, to a cine."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_prep import anatomy
from data_prep.cine import Cine, CineError, FileGrid
from data_prep.flags import Flag, make_flag
from data_prep.geometry import directions_of, spacing_of
from data_prep.image_order import third_axis_of
from data_prep.readers.header_values import plausible_frame_time_ms
from data_prep.readers.spacing import UNSET_SPACING_MM, checked_spacing, without_spacing

MIN_SIDE_PIXELS = 8
MAX_STRIP_PIXELS = 60  # as many as a cine has frames
MAX_SKEW_COSINE = 0.05  # changes a volume by 0.1%
MAX_NAN_FRACTION_FOR_A_NOTE = 0.01


@dataclass(frozen=True, eq=False)
class Volume:
    """What an image file holds. The first three axes of `array` are space, and `affine` maps them.

    Attributes:
        nifti_header: The fields that place a NIfTI file's voxels in space and time.
        nrrd_header: All fields of an NRRD file.
        spacing_conflict: A sentence on the header's two spacings, if they disagree.
    """

    path: Path
    array: NDArray
    affine: NDArray[np.float64]
    frame_time_ms: float | None
    nifti_header: dict[str, Any] = field(default_factory=dict)
    nrrd_header: dict[str, Any] = field(default_factory=dict)
    spacing_conflict: str = ""
    flags: tuple[Flag, ...] = ()

    def __post_init__(self) -> None:
        path, array = self.path, self.array
        if array.dtype.kind not in "iuf":
            raise CineError(f"{path}: its voxels are {array.dtype}, not plain numbers. Export the magnitude images.")
        if sum(length > 1 for length in array.shape[3:]) > 1:
            raise CineError(f"{path}: its shape is {array.shape}. A cine has three axes in space and one in time.")
        if not np.isfinite(self.affine).all():
            raise CineError(f"{path}: its position in space is not a number. Export it again.")

    @property
    def array_4d(self) -> NDArray:
        """With exactly three axes in space, and a fourth for the frames or layers."""
        space_shape = (*self.array.shape, 1, 1)[:3]
        return self.array.reshape((*space_shape, -1), order="F")


def cine_from_volume(volume: Volume) -> Cine:
    """Puts the axes in the order `(x, y, slice, frame)`. Nothing is flipped or resampled."""
    path, array, flags = volume.path, volume.array_4d, list(volume.flags)
    spacing_mm = spacing_of(volume.affine)
    slice_axis = _slice_axis(array.shape[:3], spacing_mm)
    x_axis, y_axis = (axis for axis in range(3) if axis != slice_axis)
    axes = [x_axis, y_axis, slice_axis, 3]
    affine = volume.affine[:, axes]
    _check_axes(volume, axes)

    if array.shape[3] == 1 and (reason := _why_frames(path, array.transpose(axes)[..., 0], spacing_mm[axes[:3]])):
        axes = [x_axis, y_axis, 3, slice_axis]
        found = f"{reason}, so it was read as {array.shape[slice_axis]} frames of one slice."
        flags.append(make_flag("slices_read_as_frames", found))
    if _is_sheared(path, affine):
        affine = _without_shear(affine)
        flags.append(make_flag("slices_shifted", "The stack is sheared.", severity="note"))

    pixels = np.asfortranarray(array.transpose(axes), dtype=array.dtype.newbyteorder("="))
    cine = Cine(
        pixels,
        affine,
        frame_time_ms=plausible_frame_time_ms(volume.frame_time_ms) if pixels.shape[3] > 1 else None,
        flags=tuple(flags),
        sources=((path, 0),),
        grid=FileGrid(volume.array.shape, tuple(np.argsort(axes).tolist()), volume.affine, volume.nifti_header),
    )
    cine = checked_spacing(with_finite_pixels(cine))
    if cine.spacing_known and volume.spacing_conflict:
        return without_spacing(cine, volume.spacing_conflict, cine.spacing_mm)
    return cine


def _slice_axis(lengths: tuple[int, ...], spacing_mm: NDArray) -> int:
    """Slices lie much farther apart than pixels, or else are far fewer than rows and columns."""
    has_wide_axis = spacing_mm.max() > 2 * np.median(spacing_mm)
    if has_wide_axis and min(lengths) > 1:
        return int(spacing_mm.argmax())
    has_short_axis = 2 * min(lengths) <= min(lengths[2], np.median(lengths))
    return int(np.argmin(lengths)) if has_short_axis else 2


def has_slices_across_the_image(shape: Sequence[int]) -> bool:
    """Whether `(x, y, slice, frame)` has a strip for an image, and a true side for its slices or frames."""
    narrow, wide = sorted(shape[:2])
    is_strip = 2 * narrow <= wide and 2 * narrow <= max(shape[2:]) and narrow <= MAX_STRIP_PIXELS
    return is_strip or wide < min(shape[2:])


def _check_axes(volume: Volume, axes: list[int]) -> None:
    shape = [volume.array_4d.shape[axis] for axis in axes]
    found = f"{volume.path}: its shape is {volume.array.shape}"
    if has_slices_across_the_image(shape):
        spacing = "{:.3g} x {:.3g} x {:.3g} mm".format(*spacing_of(volume.affine))
        raise CineError(
            f"{found} with a spacing of {spacing}, so its axes are in another order than its header says. "
            "Transpose the array to (x, y, slice, frame), and save it again."
        )
    if min(shape[:2]) < MIN_SIDE_PIXELS:
        raise CineError(f"{found}, which holds no slices of a usable size.")


def _why_frames(path: Path, images: NDArray, spacing_mm: NDArray) -> str:
    """Why the third axis of images `(x, y, n)` is time; empty if it is space. It is refused if it is both."""
    count, third_axis = images.shape[2], third_axis_of(images)
    if third_axis == "frames":
        return "The third axis looks like time, since the body stays still along it"
    if third_axis == "both":
        raise CineError(
            f"{path}: its {count} images are slices x frames along one axis, as ITK's series reader stacks them. "
            "Give the DICOM files, or save it in 4D as (x, y, slice, frame)."
        )
    is_too_long = _too_long_for_a_stack(count, spacing_mm[2], spacing_mm[0])
    return "The file is too long for a stack of slices" if is_too_long else ""


def _too_long_for_a_stack(slices: int, slice_distance_mm: float, pixel_size_mm: float) -> bool:
    """One slice over time is often saved as a 3D file, with the frame time or nothing for a third spacing."""
    if np.isclose(slice_distance_mm, UNSET_SPACING_MM) and not np.isclose(pixel_size_mm, UNSET_SPACING_MM):
        return slices > anatomy.MAX_STACK_SLICES
    may_be_frame_time = 2 * pixel_size_mm < slice_distance_mm < anatomy.MAX_STACK_LENGTH_MM
    return bool(may_be_frame_time and slices * slice_distance_mm > anatomy.MAX_STACK_LENGTH_MM)


def _is_sheared(path: Path, affine: NDArray) -> bool:
    """Whether the step between slices is off their normal by more than a slight skew."""
    if not spacing_of(affine).all():
        return False
    along_x, along_y, along_slices = directions_of(affine).T
    if abs(along_x @ along_y) > MAX_SKEW_COSINE:
        raise CineError(f"{path}: its rows and columns are not at right angles. Export it again.")
    return bool(np.hypot(along_slices @ along_x, along_slices @ along_y) > MAX_SKEW_COSINE)


def _without_shear(affine: NDArray) -> NDArray[np.float64]:
    """Keeps only the part of the step between slices that lies along their normal, which is their true distance."""
    along_x, along_y, _ = directions_of(affine).T
    normal = np.cross(along_x, along_y)
    straight = affine.copy()
    straight[:3, 2] = normal * (affine[:3, 2] @ normal)
    return straight


def with_finite_pixels(cine: Cine) -> Cine:
    pixels = cine.pixels
    count = pixels.size - np.count_nonzero(np.isfinite(pixels)) if pixels.dtype.kind == "f" else 0
    if not count:
        return cine
    is_much = count > MAX_NAN_FRACTION_FOR_A_NOTE * pixels.size
    found = f"{count} voxels were NaN or infinite, and were read as 0."
    flag = make_flag("not_a_number", found, severity="warning" if is_much else "note")
    return replace(cine, pixels=np.nan_to_num(pixels, nan=0, posinf=0, neginf=0), flags=(*cine.flags, flag))
