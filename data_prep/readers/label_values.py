"""Which structure each value in a label file stands for."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import CineError, Structure
from data_prep.readers.image_files import MAX_LABEL
from data_prep.readers.limits import decoding
from data_prep.readers.volume import Volume
from data_prep.segment_styles import LABEL_IDS_BY_NAME, SEGMENT_STYLES

STANDARD_IDS = (1, 2, 3)  # of RV, myocardium and LV
STRUCTURES_BY_NAME = {
    **{style.name.casefold(): structure for structure, style in SEGMENT_STYLES.items()},
    **dict.fromkeys(("rv", "right ventricle"), Structure.RV),
    **dict.fromkeys(("myo", "myocardium"), Structure.MYOCARDIUM),
    **dict.fromkeys(("lv", "left ventricle"), Structure.LV),
}
SLICERS_DEFAULT_NAME = re.compile(r"Segment_\d+")
NUMBERING_ADVICE = "Number the labels 1 for the RV cavity, 2 for the LV myocardium and 3 for the LV cavity."
# All pixels next to the LV cavity are myocardium, and under 50% of those next to the RV.
MAX_RV_MYOCARDIAL_NEIGHBOURS = 0.75

NamesByValue = dict[int, str]


class LabelValueError(CineError):
    """Values that are not those expected. `likely_ids` is what the file may use for RV, myocardium and LV."""

    likely_ids: Sequence[int] | None = None


def structures_in(
    volume: Volume, ids: Sequence[int] | None, label_info: Sequence[Mapping[str, Any]] | None
) -> tuple[NDArray[np.uint8], bool]:
    """The volume's four axes with the values of `Structure`, and whether anything said what its own values mean."""
    path, values = volume.path, volume.array_4d
    layers = segments_in_header(volume)
    if layers and not _are_only_numbered(layers, ids):
        return _merged_layers(path, values, layers), True
    if label_info:
        return _by_name(path, values, _names_in_label_info(label_info)), True
    return _by_ids(path, values, ids or STANDARD_IDS), ids is not None


def segments_in_header(volume: Volume) -> dict[int, NamesByValue]:
    """The segments of each layer of a `.seg.nrrd`. Before Slicer 4.11, each had the value 1 in a layer of its own."""
    header = volume.nrrd_header
    layers: dict[int, NamesByValue] = defaultdict(dict)
    with decoding(volume.path):
        for key, name in header.items():
            if match := re.fullmatch(r"Segment(\d+)_Name", key):
                index = match[1]
                default_layer = int(index) if volume.array.ndim > 3 else 0
                layer = int(header.get(f"Segment{index}_Layer", default_layer))
                layers[layer][int(header.get(f"Segment{index}_LabelValue", 1))] = name
    return dict(layers)


def _are_only_numbered(layers: dict[int, NamesByValue], ids: Sequence[int] | None) -> bool:
    """Whether the values count, since no name is a structure's and either Slicer made the names up or ids are given."""
    names = [name for layer in layers.values() for name in layer.values()]
    if len(layers) > 1 or any(_structure_named(name) for name in names):
        return False
    return ids is not None or all(SLICERS_DEFAULT_NAME.fullmatch(name) for name in names)


def _structure_named(name: str) -> Structure | None:
    return STRUCTURES_BY_NAME.get(" ".join(name.replace("_", " ").casefold().split()))


def _names_in_label_info(label_info: Sequence[Mapping[str, Any]]) -> NamesByValue:
    try:
        return {int(segment["idx"]): str(segment["name"]) for segment in label_info}
    except (KeyError, TypeError, ValueError) as error:
        raise CineError('label_info is a list such as [{"name": "LV cavity", "idx": 1}].') from error


def _merged_layers(path: Path, values: NDArray, layers: dict[int, NamesByValue]) -> NDArray[np.uint8]:
    merged = np.zeros((*values.shape[:3], 1), np.uint8, order="F")
    for index in range(values.shape[3]):
        layer = _by_name(path, values[..., index : index + 1], layers.get(index, {}))
        if np.any((merged > 0) & (layer > 0) & (merged != layer)):
            raise CineError(f"{path}: some segments overlap. Give each voxel to one structure.")
        merged = np.maximum(merged, layer)
    return merged


def _by_name(path: Path, values: NDArray, names: NamesByValue) -> NDArray[np.uint8]:
    """A segment of another name does no harm while it is empty."""
    labels = np.zeros(values.shape, np.uint8, order="F")
    for value in _values_in(path, values):
        structure = _structure_named(names.get(value, ""))
        if structure is None:
            found = f"the segment {names[value]!r}" if value in names else f"the value {value:g}"
            raise LabelValueError(f"{path}: {found} is none of {', '.join(LABEL_IDS_BY_NAME)}. Rename or remove it.")
        labels[values == value] = structure
    return labels


def _by_ids(path: Path, values: NDArray, ids: Sequence[int]) -> NDArray[np.uint8]:
    present = _values_in(path, values)
    if not set(present) <= set(ids):
        listed = ", ".join(f"{value:g}" for value in present)
        raise LabelValueError(f"{path}: holds the values {listed}. {NUMBERING_ADVICE}")
    labels = np.zeros(values.shape, np.uint8, order="F")
    for structure, value in zip((Structure.RV, Structure.MYOCARDIUM, Structure.LV), ids, strict=True):
        if value in present:
            labels[values == value] = structure
    return labels


def _values_in(path: Path, values: NDArray) -> list[int]:
    """All but the background."""
    flat = values.ravel(order="K")
    present = np.unique(flat[flat != 0])
    if len(present) > MAX_LABEL:
        raise CineError(f"{path}: holds an image, not labels. Name the segmentation, or run `cineseg segment`.")
    return present.tolist()


def check_ventricles(
    path: Path, labels: NDArray[np.uint8], frames: Sequence[int], ids: Sequence[int] | None, values_were_given: bool
) -> None:
    """Refuses labels `(x, y, slice, frame)` whose anatomy in `frames` shows that their values mean other structures."""
    if not frames:
        return
    if not values_were_given and labels.max() == Structure.RV:
        error = LabelValueError(f"{path}: holds only the value 1, which is often the LV cavity. {NUMBERING_ADVICE}")
        error.likely_ids = (0, 0, 1)
        raise error
    swapped_frame = next((frame for frame in frames if ventricles_are_swapped(labels[..., frame])), None)
    if swapped_frame is not None:
        where = f" in frame {swapped_frame}" if labels.shape[3] > 1 else ""
        found = f"the myocardium surrounds the RV cavity{where}, so RV and LV are swapped"
        error = LabelValueError(f"{path}: {found}. {NUMBERING_ADVICE}")
        error.likely_ids = (ids or STANDARD_IDS)[::-1]
        raise error


def ventricles_are_swapped(labels: NDArray[np.uint8]) -> bool:
    """Whether the myocardium in `labels` `(x, y, slice)` surrounds what they call the RV."""
    around_rv = _myocardial_neighbours(labels, Structure.RV)
    return around_rv > MAX_RV_MYOCARDIAL_NEIGHBOURS and around_rv > _myocardial_neighbours(labels, Structure.LV)


def _myocardial_neighbours(labels: NDArray[np.uint8], structure: Structure) -> float:
    """The fraction of the pixels next to a structure in its slices, corners included, that are myocardium."""
    from scipy import ndimage  # on first use, since it takes longer to import than a cine takes to read

    inside = labels == structure.value
    if not inside.any():
        return 0.0
    border = labels[ndimage.maximum_filter(inside, size=(3, 3, 1)) & ~inside]
    return float(np.mean(border == Structure.MYOCARDIUM.value)) if border.size else 0.0
