"""A reader's stroke into the mask of one contour. Masks are `(x, y)`, and points in pixels from the image's corner."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from skimage.draw import polygon2mask
from skimage.measure import find_contours

Mask = NDArray[np.bool_]
PIXEL_CENTRE = 0.5
MAX_GAP_OF_A_LOOP = 0.25  # between its ends, as a fraction of its length


def pushed(mask: Mask, points: NDArray, radius_mm: float, pixel_mm: Sequence[float], *, grows: bool) -> Mask:
    """A round brush pushes the contour outwards from within, or inwards from outside."""
    points_mm = (points - PIXEL_CENTRE) * pixel_mm
    swept = np.zeros(mask.shape, bool)
    for start, end in pairwise([points_mm[0], *points_mm]):
        low = np.floor((np.minimum(start, end) - radius_mm) / pixel_mm).clip(0, mask.shape).astype(int)
        high = np.ceil((np.maximum(start, end) + radius_mm) / pixel_mm + 1).clip(0, mask.shape).astype(int)
        near = np.s_[low[0] : high[0], low[1] : high[1]]
        from_start_mm = np.moveaxis(np.mgrid[near], 0, -1) * pixel_mm - start
        step = end - start
        along = (from_start_mm @ step / (step @ step or 1)).clip(0, 1)
        swept[near] |= np.linalg.norm(from_start_mm - along[..., np.newaxis] * step, axis=-1) <= radius_mm
    return mask | swept if grows else mask & ~swept


def redrawn(mask: Mask, points: NDArray) -> Mask:
    """A loop is the new contour. An open line takes the place of the part of the contour between its ends."""
    line = points - PIXEL_CENTRE
    length = np.linalg.norm(np.diff(line, axis=0), axis=1).sum()
    if not mask.any() or np.linalg.norm(line[-1] - line[0]) < MAX_GAP_OF_A_LOOP * length:
        return polygon2mask(mask.shape, line)

    def distance_to(border: NDArray, point: NDArray) -> NDArray:
        return np.linalg.norm(border - point, axis=1)

    borders = [border - 1 for border in find_contours(np.pad(mask, 1), 0.5)]
    border = min(borders, key=lambda border: distance_to(border, line[0]).min())
    untouched = mask & ~polygon2mask(mask.shape, border)  # the RV may have two regions
    border = np.roll(border, -distance_to(border, line[-1]).argmin(), axis=0)
    start = distance_to(border, line[0]).argmin()
    ways_back = border[: start + 1], border[start:][::-1]
    candidates = [untouched | polygon2mask(mask.shape, np.concatenate([line, way])) for way in ways_back]
    return min(candidates, key=lambda candidate: np.count_nonzero(candidate != mask))
