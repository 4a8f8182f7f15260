"""Applies steps of post-processing, and counts what they change. Labels are `(frame, slice, y, x)`."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.inference.postprocess.components import KeepHeart
from cineseg.inference.postprocess.repair import FillHoles, RemoveIslands, SealPinholes
from data_prep.cine import Structure

Repair = KeepHeart | RemoveIslands | FillHoles | SealPinholes

IMAGES_PER_BATCH = 64  # about this many stay in the processor's cache from step to step


def clean(labels: NDArray[np.uint8], repairs: Sequence[Repair], on_workers: Callable = map) -> NDArray[np.intp]:
    """Repairs the labels in place, and returns the `count_changes` of that. `on_workers` shares out the batches."""
    frames, slices = labels.shape[:2]
    frames_per_batch = max(IMAGES_PER_BATCH // slices, 1)
    batches = [labels[start : start + frames_per_batch] for start in range(0, frames, frames_per_batch)]
    return np.concatenate(list(on_workers(partial(_clean_batch, repairs=repairs), batches)), axis=-1)


def _clean_batch(batch: NDArray[np.uint8], repairs: Sequence[Repair]) -> NDArray[np.intp]:
    """The repairs work on a contiguous copy of the labelled box, with a blank border."""
    x, y, width, height = cv2.boundingRect(batch.max(axis=(0, 1)))
    labels = batch[..., y : y + height, x : x + width]
    frames, slices = labels.shape[:2]
    with_border = np.zeros((frames, slices, height + 2, width + 2), np.uint8)
    inside = with_border[..., 1:-1, 1:-1]
    inside[:] = labels
    for repair in repairs:
        repair(with_border)
    changes = count_changes(labels, inside)
    labels[:] = inside
    return changes


def count_changes(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> NDArray[np.intp]:
    """How many pixels were removed and added, `(2, structure, slice, frame)`."""
    removed, added = changes = np.zeros((2, len(Structure), *before.shape[1::-1]), np.intp)
    changed = np.unravel_index(np.flatnonzero(before != after), before.shape)
    frames, slices = changed[:2]
    np.add.at(removed, (before[changed], slices, frames), 1)
    np.add.at(added, (after[changed], slices, frames), 1)
    return changes
