"""What labels say about where each ventricle begins and ends. Ventricles are in the order RV, LV."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_prep.end_slices import VENTRICLES
from data_prep.training.datasets import Annotation

# The valve lies somewhere between the last slice that was drawn and the next, so neither is wholly in or out.
VALVE_DOUBT = 0.03


class Extent(NamedTuple):
    """Arrays `(slice, ventricle)`."""

    presence: NDArray[np.float32]
    """How far the slice belongs to the ventricle, from 0 to 1. NaN where the labels do not say."""
    above_base: NDArray[np.bool_]


def _base_comes_first(areas: NDArray[np.intp]) -> bool:
    """The heart is widest towards its base."""
    drawn = areas[areas > 0]
    half = len(drawn) // 2
    return bool(drawn[:half].sum() >= drawn[len(drawn) - half :].sum())


def extent_of(annotation: Annotation) -> Extent:
    labels = annotation.labels
    slices = labels.shape[2]
    order = np.arange(slices)
    if not _base_comes_first(np.count_nonzero(labels, axis=(0, 1))):
        order = order[::-1]
    presence = np.full((slices, len(VENTRICLES)), np.nan, np.float32)
    above_base = np.zeros(presence.shape, bool)
    for ventricle, structures in enumerate(VENTRICLES):
        drawn = np.asarray(np.isin(labels, structures).any((0, 1)))
        known = annotation.known[:, structures[0]] | drawn
        presence[known, ventricle] = drawn[known]
        if not drawn.any():
            continue
        base = int(drawn[order].argmax())
        above = order[:base]
        above_base[above, ventricle] = known[above]
        if base > 0 and known[above[-1]]:
            presence[order[base], ventricle] = 1 - VALVE_DOUBT
            presence[above[-1], ventricle] = VALVE_DOUBT
    return Extent(presence, above_base)
