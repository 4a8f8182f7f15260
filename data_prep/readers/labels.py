"""The one reader of labels on an image's grid, for training, scoring, corrections and exports."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.readers.image_files import is_image_file, read_volume
from data_prep.readers.label_placement import on_image_grid
from data_prep.readers.label_values import check_ventricles, structures_in
from data_prep.readers.volume import cine_from_volume


def seg_nrrd_name(frame: int) -> str:
    """The file of one frame, in a folder of 3D Slicer segmentations."""
    return f"frame_{frame:03}.seg.nrrd"


def read_own_labels(path: Path, image: Cine) -> NDArray:
    """Labels as cineseg wrote them for `image`, unchecked. Only the image can tell which of their axes is time."""
    volume = read_volume(path)
    if image.grid and volume.array.shape == image.grid.shape:
        stored_shape = [image.pixels.shape[axis] for axis in image.grid.axes]
        return volume.array.reshape(stored_shape, order="F").transpose(np.argsort(image.grid.axes))
    return volume.array_4d if volume.array_4d.shape == image.pixels.shape else cine_from_volume(volume).pixels


def read_labels(
    path: str | Path,
    image: Cine,
    *,
    single_frame: bool = False,
    ids: Sequence[int] | None = None,
    label_info: Sequence[Mapping[str, Any]] | None = None,
    check_anatomy: bool = True,
    before_edit: NDArray[np.uint8] | None = None,
) -> NDArray[np.uint8]:
    """Labels shaped like `image.pixels`, with the values of `Structure`.

    A file may be flipped, permuted or cropped if its header says so. Nothing is resampled.

    Args:
        path: A NIfTI or NRRD file, or a folder with a `.seg.nrrd` for each frame.
        single_frame: The file holds just one of the image's frames, and the result is `(x, y, slice, 1)`.
        ids: The file's values for RV, myocardium and LV, with 0 for one that is absent. None means 1, 2, 3.
        label_info: MONAI Label's list of each segment's `name` and value, `idx`. It comes before `ids`, and the
            segment names in a `.seg.nrrd` come before both.
        check_anatomy: Refuses labels that look wrongly numbered: myocardium around the RV, or nothing but an unnamed
            value 1. Turn it off for a model's own labels, which may be poor but are numbered right.
        before_edit: The labels that the file is an edit of, shaped like the result. The anatomy of the frames that are
            unchanged is not checked, so that a model's poor frame does not block the correction of another.

    Raises:
        CineError: If the labels are damaged, lie on another grid, or hold anything but the three structures.
    """
    path, frames = Path(path), image.pixels.shape[3]
    if path.is_dir():
        files, frames_per_file = [path / seg_nrrd_name(frame) for frame in range(frames)], 1
    else:
        files, frames_per_file = [path], 1 if single_frame else frames

    parts = []
    for index, file in enumerate(files):
        if not is_image_file(file):
            raise CineError(f"{file}: is no NIfTI or NRRD file. Save the labels as .nii.gz or .seg.nrrd.")
        volume = read_volume(file)
        structures, values_were_given = structures_in(volume, ids, label_info)
        labels = on_image_grid(structures, volume, image, frames_per_file)
        if check_anatomy:
            before = None if before_edit is None else before_edit[..., index : index + frames_per_file]
            check_ventricles(file, labels, _frames_to_check(labels, before), ids, values_were_given)
        parts.append(labels)
    return np.asfortranarray(parts[0] if len(parts) == 1 else np.concatenate(parts, axis=3))


def _frames_to_check(labels: NDArray[np.uint8], before: NDArray[np.uint8] | None) -> list[int]:
    frames = range(labels.shape[3])
    return [frame for frame in frames if before is None or not np.array_equal(labels[..., frame], before[..., frame])]
