"""Reads labels as a viewer submits them: numbered in its order of segments, and perhaps flipped or cropped."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError, Structure
from data_prep.readers.image_files import is_image_file, read_image_file
from data_prep.readers.label_values import ventricles_are_swapped
from data_prep.segment_styles import SEGMENT_STYLES
from data_prep.writers.nifti import as_stored, stored_affine

NAMES = {style.name: structure.value for structure, style in SEGMENT_STYLES.items()}
GRID_TOLERANCE_VOXELS = 0.25
# For each layer of a file, the name of each value in it.
Segments = dict[int, dict[int, str]]


def read_submission(path: Path, image: Cine, label_info: Sequence[Mapping[str, Any]] | None) -> NDArray[np.uint8]:
    """Labels shaped like `image.pixels`. `label_info` is Slicer's list of each segment's `name` and value, `idx`."""
    if not is_image_file(path):
        raise CineError("The labels must be a NIfTI or NRRD file.")
    file = read_image_file(path)
    values = as_stored(file.pixels, file)
    values = values.reshape((*(*values.shape, 1)[:3], -1), order="F")
    if segments := _segments_in_header(path):
        layers = [_renumbered(values[..., [layer]], segments.get(layer, {})) for layer in range(values.shape[3])]
        if (np.count_nonzero(layers, axis=0) > 1).any():
            raise CineError("Some segments overlap. Give each voxel to one structure.")
        labels = np.max(layers, axis=0)
    else:
        labels = _renumbered(values, _segments_in(label_info))
        if not label_info and labels.max() == Structure.RV:
            raise CineError(f"The labels hold only the value 1. Use {NAMES}, or name it in label_info.")
    labels = _on_grid(labels, file, image)
    if any(ventricles_are_swapped(labels[..., frame]) for frame in np.flatnonzero(labels.any((0, 1, 2)))):
        raise CineError(f"The wall surrounds the RV cavity, so RV and LV are swapped. The values are {NAMES}.")
    return labels


def _segments_in_header(path: Path) -> Segments:
    header = nrrd.read_header(str(path)) if path.suffix.lower() == ".nrrd" else {}
    segments: Segments = {}
    for prefix in (key.removesuffix("LabelValue") for key in header if key.endswith("_LabelValue")):
        layer = segments.setdefault(int(header.get(f"{prefix}Layer", 0)), {})
        layer[int(header[f"{prefix}LabelValue"])] = header.get(f"{prefix}Name", "")
    return segments


def _segments_in(label_info: Sequence[Mapping[str, Any]] | None) -> dict[int, str]:
    try:
        named = {int(segment["idx"]): str(segment["name"]) for segment in label_info or ()}
    except (KeyError, TypeError, ValueError) as error:
        raise CineError('label_info is a list such as [{"name": "LV cavity", "idx": 1}].') from error
    return named or {value: name for name, value in NAMES.items()}


def _renumbered(values: NDArray, names: dict[int, str]) -> NDArray[np.uint8]:
    labels = np.zeros(values.shape, np.uint8)
    for value in np.unique(values[values != 0]).tolist():
        if (name := names.get(value)) not in NAMES:
            found = f"The value {value:g}" if name is None else f"The segment {name!r}"
            raise CineError(f"{found} is none of {NAMES}. Rename or remove it.")
        labels[values == value] = NAMES[name]
    return labels


def _on_grid(labels: NDArray[np.uint8], file: Cine, image: Cine) -> NDArray[np.uint8]:
    """Moves whole voxels from the file's grid to the image's. Anything that would need resampling is refused."""
    axes = image.grid.axes if image.grid else (0, 1, 2, 3)
    placed: NDArray[np.uint8] = np.zeros(image.pixels.transpose(axes).shape, np.uint8)
    found = f"The labels, of shape {labels.shape}, do not lie on the voxels of the image, of shape {placed.shape}."
    if labels.shape[3] != placed.shape[3]:
        raise CineError(f"{found} Submit one frame as NAME@FRAME, or all frames as NAME.")
    if (moves := _whole_moves(stored_affine(file), stored_affine(image), labels.shape[:3])) is not None:
        *where, frames = np.nonzero(labels)
        moved = moves[:, :3] @ where + moves[:, 3:]
        if (moved < 0).any() or (placed.shape[:3] <= moved.T).any():
            raise CineError(f"{found} Some are outside it.")
        placed[*moved, frames] = labels[*where, frames]
    elif labels.shape == placed.shape and not file.spacing_known and not file.orientation_known:
        placed = labels  # saved without any geometry
    else:
        raise CineError(f"{found} Export them with the image as the reference volume.")
    return placed.transpose(np.argsort(axes))


def _whole_moves(source: NDArray, target: NDArray, shape: tuple[int, ...]) -> NDArray[np.int64] | None:
    """The matrix `(3, 4)` from voxels of one affine to those of another, if it only swaps, flips and shifts axes."""
    exact = (np.linalg.pinv(target) @ source)[:3]
    whole = exact.round().astype(np.int64)
    corners = np.array([(*corner, 1) for corner in itertools.product(*((0, length - 1) for length in shape))])
    permutes = np.array_equal(whole[:, :3] @ whole[:, :3].T, np.eye(3))
    return whole if permutes and np.abs((exact - whole) @ corners.T).max() <= GRID_TOLERANCE_VOXELS else None
