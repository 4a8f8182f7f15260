"""How unsure a model is of each frame: how much its labels change when it sees the heart 20% larger."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cineseg.label.cines import Entry
from cineseg.label.folder import read_json, write_json
from cineseg.label.served import ServedModel
from cineseg.studies.digests import digest
from data_prep.cine import Cine, Segmentation
from data_prep.training.datasets import ALL_STRUCTURES

# A flip would show nothing, since inference undoes it.
ZOOM = np.diag([1.2, 1.2, 1, 1])


def frame_uncertainty(cine: Cine, segment: Callable[[Cine], Segmentation]) -> list[float]:
    """1 - mean Dice between the two views' labels. A structure that neither finds counts as Dice 0."""
    plain = segment(cine).labels
    zoomed = segment(replace(cine, affine=cine.affine @ ZOOM)).labels
    dice = []
    for structure in ALL_STRUCTURES:
        first, second = plain == structure.value, zoomed == structure.value
        shared, *sizes = (np.count_nonzero(mask, axis=(0, 1, 2)) for mask in (first & second, first, second))
        dice.append(2 * shared / np.maximum(sum(sizes), 1))
    return (1 - np.mean(dice, axis=0)).round(5).tolist()


def uncertainties(model: ServedModel, entries: list[Entry]) -> dict[Entry, list[float]]:
    """For the weights now served. They are kept on disk, since they take two segmentations of each cine."""
    folder, found = model.cines.folder.cache / "uncertainty" / digest(model.made_by), {}
    for entry in entries:
        if not (path := folder / f"{entry.digest}.json").exists():
            write_json(frame_uncertainty(model.cines.read(entry), model.segment), path)
        found[entry] = read_json(path)
    return found
