"""The steps of post-processing, in order. Labels are `(frame, slice, y, x)`."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.inference.postprocess.components import keep_heart
from cineseg.inference.postprocess.repair import repair_chambers, seal_pinholes
from data_prep.cine import Structure

FRAMES_PER_BATCH = 32  # bounds the memory that a long cine takes


def clean(labels: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Cleans the labels in place. Returns how many pixels it removed and added, `(2, structure, slice, frame)`."""
    frames, slices = labels.shape[:2]
    changes = np.zeros((2, len(Structure), slices, frames), np.intp)
    for start in range(0, frames, FRAMES_PER_BATCH):
        batch = slice(start, start + FRAMES_PER_BATCH)
        _clean_batch(labels[batch], *changes[..., batch])
    return changes


def _clean_batch(labels: NDArray[np.uint8], removed: NDArray[np.intp], added: NDArray[np.intp]) -> None:
    # Only the box around the labels is worked on, in a contiguous copy with a blank border.
    x, y, width, height = cv2.boundingRect(labels.max(axis=(0, 1)))
    if not width:
        return
    before = labels[..., y : y + height, x : x + width]
    heart = np.zeros((*labels.shape[:2], height + 2, width + 2), np.uint8)
    heart[..., 1:-1, 1:-1] = before
    images = heart.reshape(-1, *heart.shape[2:])

    keep_heart(heart)
    repair_chambers(images)
    seal_pinholes(images)

    after = heart[..., 1:-1, 1:-1]
    changed = np.unravel_index(np.flatnonzero(before != after), before.shape)
    frames, slices = changed[:2]
    np.add.at(removed, (before[changed], slices, frames), 1)
    np.add.at(added, (after[changed], slices, frames), 1)
    before[changed] = after[changed]
