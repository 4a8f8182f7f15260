"""A cine and its segmentation."""

from collections.abc import Sequence
from dataclasses import InitVar, dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from data_prep.flags import Flag
from data_prep.geometry import is_oblique, spacing_of

if TYPE_CHECKING:
    from data_prep.end_slices import EndSlices


class CineError(ValueError):
    """Input that cannot be used. The message is one line: the file, what was found and what to do."""


class Structure(IntEnum):
    """Label ids, in ACDC's order."""

    BACKGROUND = 0
    RV = 1
    MYOCARDIUM = 2
    LV = 3


@dataclass(frozen=True, eq=False)
class FileGrid:
    """How an image file stores its voxels, so that labels can be written on the very same grid.

    `pixels.transpose(axes).reshape(shape)` is the file's array. `affine` places that array in millimetres,
    whether or not its spacing is true, and `header` holds the fields that do so in a NIfTI file.
    """

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    affine: NDArray[np.float64]
    header: dict[str, Any]


class VoxelLayout(NamedTuple):
    """The shape and affine of a cine, with the fields that are true of those voxels only."""

    shape: tuple[int, ...]
    affine: NDArray[np.float64]
    grid: FileGrid | None
    sources: tuple[tuple[Path, int], ...]
    slice_positions_mm: tuple[float, ...] | None


@dataclass(frozen=True, eq=False)
class Cine:
    """Pixels `(x, y, slice, frame)` and their geometry. `affine` maps `(x, y, slice)` to RAS millimetres.

    Attributes:
        frame_time_ms: Time from one frame to the next.
        spacing_known: False if the file's spacing was erased. `affine` then holds a typical spacing, which is good
            enough to segment with but gives no lengths or volumes.
        orientation_known: False if the directions in `affine` say nothing about the patient, as in ACDC. It is
            always False for directions along the axes, such as those of `np.diag`, since no heart lies that way.
        slice_positions_mm: Rising distances from slice 0 along the normal, given only if the gaps are uneven.
            `affine` then holds the mean gap, and volumes must use these.
        rr_interval_ms: The length of a heartbeat, if recorded; the median over the slices.
        series: The numbers of the DICOM series taken.
        sources: The file of each DICOM image and its frame in that file, slice by slice; or the image files.
        grid: How its file stores its voxels, if it is one image file.
        copied_from: Filled in by `dataclasses.replace`. A copy with another shape or affine loses the `grid` and
            the DICOM `sources` of its original, and is written on its own grid.
    """

    pixels: NDArray
    affine: NDArray[np.float64]
    frame_time_ms: float | None = None
    flags: tuple[Flag, ...] = ()
    spacing_known: bool = True
    orientation_known: bool = True
    slice_positions_mm: tuple[float, ...] | None = None
    rr_interval_ms: float | None = None
    height_cm: float | None = None
    weight_kg: float | None = None
    series: tuple[int, ...] = ()
    sources: tuple[tuple[Path, int], ...] = field(default=(), repr=False)
    grid: FileGrid | None = field(default=None, repr=False)
    copied_from: InitVar[VoxelLayout | None] = None

    def __post_init__(self, copied_from: VoxelLayout | None) -> None:
        if np.ndim(self.pixels) != 4 or np.shape(self.affine) != (4, 4):
            found = f"{np.shape(self.pixels)} and {np.shape(self.affine)}"
            raise CineError(f"A Cine takes pixels (x, y, slice, frame) and an affine (4, 4), not {found}.")
        shape, affine = np.shape(self.pixels), np.array(self.affine)
        if copied_from and not (shape == copied_from.shape and np.array_equal(affine, copied_from.affine)):
            self._drop_what_was_inherited(copied_from)
        if not is_oblique(affine):
            object.__setattr__(self, "orientation_known", False)
        # `dataclasses.replace` passes this attribute on as the argument of the same name.
        layout = VoxelLayout(shape, affine, self.grid, self.sources, self.slice_positions_mm)
        object.__setattr__(self, "copied_from", layout)

    @staticmethod
    def from_array(
        pixels: ArrayLike,
        spacing_mm: Sequence[float] | None = None,
        *,
        axes: str | None = None,
        frame_time_ms: float | None = None,
    ) -> "Cine":
        """A cine from an array, whose orientation in the patient is unknown.

        Args:
            spacing_mm: Pixel size along x and y and the slice distance, in that order whatever `axes` is. Without it
                there are no lengths or volumes.
            axes: A letter for each axis of `pixels`: x, y, z for slices and t for frames. The default is "xyzt", as far
                as the array has axes. SimpleITK's order is "tzyx", and one slice over time may be "tyx".
        """
        from data_prep.readers.arrays import cine_from_array  # the readers import this module

        return cine_from_array(pixels, spacing_mm, axes, frame_time_ms)

    def _drop_what_was_inherited(self, original: VoxelLayout) -> None:
        """A field that the caller gave anew is kept. So is the path of an image file, which is never written over."""
        if self.grid is original.grid:
            object.__setattr__(self, "grid", None)
        if self.series and self.sources is original.sources:
            object.__setattr__(self, "sources", ())
        if self.slice_positions_mm and self.slice_positions_mm is original.slice_positions_mm:
            same_count = self.pixels.shape[2] == original.shape[2]
            if not (same_count and np.allclose(self.affine[:, 2], original.affine[:, 2])):
                raise CineError("The slices of this cine are unevenly spaced. Give slice_positions_mm with new slices.")

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        """Pixel size along x and y, and the distance between slices."""
        x, y, z = spacing_of(self.affine).tolist()
        return x, y, z

    def check_shape(self, labels: NDArray, path: str | Path) -> None:
        """Refuses to write labels to `path` that are not shaped like the pixels."""
        if labels.shape != self.pixels.shape:
            raise CineError(f"{path}: the labels are shaped {labels.shape} but the cine {self.pixels.shape}.")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels shaped like `cine.pixels`.

    Attributes:
        made_by: The model, its weights' hash, runtime and precision.
        end_slices: What the network found at the ends of the ventricles. It holds for an image only while `labels`
            are as the network left them there. Without it, every slice counts whole.
        cleaned_pixels: How many post-processing removed and added, `(2, structure, slice, frame)`.
    """

    labels: NDArray[np.uint8]
    cine: Cine
    made_by: dict[str, str] = field(default_factory=dict)
    flags: tuple[Flag, ...] = ()
    end_slices: "EndSlices | None" = field(default=None, repr=False)
    cleaned_pixels: NDArray[np.intp] | None = field(default=None, repr=False)
