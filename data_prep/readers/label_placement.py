"""Where the voxels of a label file lie in its image.

Editors and scripts flip, permute and crop what they save, and say so in the affine. Such labels are moved back by
whole voxels. Other tools save no position at all, and their labels are taken as they are stored.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.geometry import LPS_TO_RAS, directions_of, is_oblique, scaled_to, spacing_of
from data_prep.readers.label_values import segments_in_header
from data_prep.readers.nifti import has_unit_sform
from data_prep.readers.spacing import UNSET_SPACING_MM
from data_prep.readers.volume import Volume

POSITION_TOLERANCE_VOXELS = 0.25
SPACING_TOLERANCE = 0.02
DIRECTION_TOLERANCE = 0.03  # of a cosine; ITK moves the axes of a slightly skewed image this far to square them


@dataclass(frozen=True, eq=False)
class Grid:
    """Three axes in space, their affine, and a number of frames. See `has_unit_sform` for the last field."""

    shape: tuple[int, ...]
    frames: int
    affine: NDArray[np.float64]
    unit_sform: bool = False

    @property
    def long_axes(self) -> list[int]:
        """The step along an axis of one voxel says nothing."""
        return [axis for axis, length in enumerate(self.shape) if length > 1]

    @property
    def corners(self) -> NDArray[np.int64]:
        """The indices `(3, 8)` of the corner voxels."""
        return np.array(list(itertools.product(*((0, length - 1) for length in self.shape)))).T

    @property
    def starts_at_zero(self) -> bool:
        return np.allclose(self.affine[:3, 3], 0, atol=1e-3)

    @property
    def is_placeholder(self) -> bool:
        """What nibabel's users and ITK write when they have a spacing at most."""
        directions = directions_of(self.affine)
        is_default = np.allclose(directions, np.eye(3)) or np.allclose(directions, LPS_TO_RAS[:3, :3])
        return is_default and self.starts_at_zero


@dataclass(frozen=True, eq=False)
class Move:
    """Takes voxel indices `(3, n)` of the labels to those of the image. `matrix` only permutes and flips axes."""

    matrix: NDArray[np.int64]
    offset: NDArray[np.int64]

    def __call__(self, indices: NDArray) -> NDArray[np.int64]:
        return self.matrix @ indices + self.offset[:, None]

    def is_identity_for(self, grid: Grid) -> bool:
        return np.array_equal(self(grid.corners), grid.corners)


AS_STORED = Move(np.eye(3, dtype=np.int64), np.zeros(3, np.int64))


def on_image_grid(labels: NDArray[np.uint8], volume: Volume, image: Cine, frames: int) -> NDArray[np.uint8]:
    """Labels with the four axes of `volume`, as `(x, y, slice, frame)` of `image`, of which they hold `frames`."""
    source = Grid(labels.shape[:3], labels.shape[3], volume.affine, has_unit_sform(volume.nifti_header))
    image_shape = (*image.pixels.shape[:3], frames)
    if labels.size == frames == 1 and not labels.any():  # how Slicer saves an empty segmentation, at any position
        return np.zeros(image_shape, np.uint8)
    misfit = f"{volume.path}: labels of shape {labels.shape} do not fit an image of shape {image_shape}"
    targets = [(target, axes) for target, axes in _grids_of(image, frames) if target.frames == source.frames]
    if not targets:
        raise CineError(f"{misfit}. Save all its frames, and leave the unlabelled ones empty.")

    for target, axes in targets:
        move = _move_between(source, target, volume)
        if move is None or (image.spacing_known and not _same_spacing(source, target, move)):
            continue
        placed = _moved(labels, move, source, target)
        if placed is None:
            raise CineError(f"{misfit}: some are outside it. Check that they belong to this image.")
        return placed.transpose(np.argsort(axes))
    raise CineError(f"{misfit}: their voxels are not the image's. Export them with the image as the reference volume.")


def _grids_of(image: Cine, frames: int) -> Iterator[tuple[Grid, tuple[int, ...]]]:
    """The grids that labels may be drawn on, each with its order of the cine's axes: the file's, then the cine's own.

    They differ if the file has its axes in another order, is sheared, or has lost its spacing.
    """
    shape = (*image.pixels.shape[:3], frames)
    if file := image.grid:
        *space, file_frames = (shape[axis] for axis in file.axes)
        yield Grid(tuple(space), file_frames, file.affine, has_unit_sform(file.header)), file.axes
    yield Grid(shape[:3], frames, image.affine), (0, 1, 2, 3)
    if not image.spacing_known:  # as cineseg writes it
        yield Grid(shape[:3], frames, scaled_to(image.affine, UNSET_SPACING_MM)), (0, 1, 2, 3)


def _move_between(source: Grid, target: Grid, volume: Volume) -> Move | None:
    """None if the labels would have to be resampled, or if their header cannot be believed."""
    same_shape = source.shape == target.shape
    header = volume.nifti_header
    if header and not header["sform_code"] and not header["qform_code"]:  # nibabel then makes an affine up
        return AS_STORED if same_shape else None

    move = _move_by_affines(source, target)
    if move and _fills(move, source, target):
        return move
    if same_shape and _says_nothing_else(source, target):
        return AS_STORED
    # A script that cuts an array and keeps the image's affine claims a crop at the first voxel. Slicer never does.
    if move and move.is_identity_for(source) and not segments_in_header(volume):
        return None
    return move


def _move_by_affines(source: Grid, target: Grid) -> Move | None:
    """The move that the affines describe, if it takes every voxel of the labels onto a voxel of the image's grid."""
    source_affine, target_affine = source.affine, target.affine
    if source.unit_sform and target.unit_sform:  # the origins then count voxels, not millimetres
        source_affine, target_affine = scaled_to(source_affine, 1), scaled_to(target_affine, 1)
    exact = (np.linalg.pinv(target_affine) @ source_affine)[:3]
    rounded = exact.round().astype(np.int64)
    move = Move(rounded[:, :3], rounded[:, 3])

    steps = move.matrix[:, source.long_axes]
    only_permutes_and_flips = np.array_equal(steps.T @ steps, np.eye(len(source.long_axes)))
    exact_corners = exact[:, :3] @ source.corners + exact[:, 3:]
    error_voxels = np.abs(exact_corners - move(source.corners)).max()
    return move if only_permutes_and_flips and error_voxels <= POSITION_TOLERANCE_VOXELS else None


def _fills(move: Move, source: Grid, target: Grid) -> bool:
    """Whether the moved labels cover exactly the image."""
    corners = move(source.corners)
    return not corners.min(axis=1).any() and np.array_equal(corners.max(axis=1) + 1, target.shape)


def _says_nothing_else(source: Grid, target: Grid) -> bool:
    """Whether the affines of two grids of one shape leave it at that: one has been erased, or they nearly agree."""
    if source.is_placeholder or (target.is_placeholder and is_oblique(source.affine)):
        return True
    differences = (directions_of(source.affine) - directions_of(target.affine))[:, source.long_axes]
    same_directions = np.allclose(differences, 0, atol=DIRECTION_TOLERANCE)
    shift_voxels = np.linalg.pinv(target.affine[:3, :3]) @ (source.affine - target.affine)[:3, 3]
    same_origin = np.allclose(shift_voxels, 0, atol=POSITION_TOLERANCE_VOXELS)
    return same_directions and (same_origin or source.starts_at_zero)


def _same_spacing(source: Grid, target: Grid, move: Move) -> bool:
    """Compares the axes along which the labels have a spacing."""
    source_mm = spacing_of(source.affine)
    target_mm = spacing_of(target.affine) @ np.abs(move.matrix)
    axes = [axis for axis in source.long_axes if not np.isclose(source_mm[axis], UNSET_SPACING_MM)]
    return np.allclose(source_mm[axes], target_mm[axes], rtol=SPACING_TOLERANCE)


def _moved(labels: NDArray[np.uint8], move: Move, source: Grid, target: Grid) -> NDArray[np.uint8] | None:
    """None if a labelled voxel falls outside the image."""
    if source.shape == target.shape and move.is_identity_for(source):
        return labels
    labelled = np.nonzero(labels)
    indices, frames = move(np.array(labelled[:3])), labelled[3]
    if np.any(indices < 0) or np.any(indices >= np.array(target.shape)[:, None]):
        return None
    placed = np.zeros((*target.shape, target.frames), np.uint8, order="F")
    placed[*indices, frames] = labels[labelled]
    return placed
