"""Finds the heart in the labels of a few images."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.inference.crop import Box, Extent
from data_prep.cine import Structure


def anchor_frame(images: NDArray) -> int:
    """The brightest frame of `(frame, slice, y, x)` in mid-stack, from which all others are counted.

    It is the same picture wherever a cine starts, so the labels are too.
    """
    slices = images.shape[1]
    return int(images[:, (slices - 1) // 2 : slices // 2 + 1, ::2, ::2].sum((1, 2, 3), dtype=np.float64).argmax())


def spread(slices: int, frames: int, count: int) -> list[tuple[int, int]]:
    """Up to `count` pairs `(frame, slice)` that cover the stack and the cycle, since end-diastole may be any frame."""
    count = min(count, slices * frames)
    golden = (5**0.5 - 1) / 2
    pairs = ((int(index * golden % 1 * frames), int((index + 0.5) * slices / count)) for index in range(count))
    return list(dict.fromkeys(pairs))


def heart_box(labels: NDArray[np.uint8]) -> Box | None:
    """The box of the connected region in which labels `(image, y, x)` hold the most LV, if they hold any."""
    footprint = labels.max(0)
    x, y, width, height = cv2.boundingRect(footprint)
    labelled = np.s_[..., y : y + height, x : x + width]
    votes = (labels[labelled] >= Structure.MYOCARDIUM.value).sum(0)
    if not votes.any():
        return None
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(footprint[labelled])
    left, top, width, height, _ = statistics[np.bincount(regions.ravel(), votes.ravel()).argmax()].tolist()
    return Extent(y + top, y + top + height), Extent(x + left, x + left + width)
