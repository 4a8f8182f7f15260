"""Repairs what no slice of a heart has: islands, holes, and pinholes in the myocardium.

Each function takes contiguous labels `(image, y, x)` whose images have a blank border, so that all of them can be
searched in one call, stacked as one tall image. OpenCV does that 5 to 10 times faster than scikit-image.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain

import cv2
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Structure

FOUR_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def repair_chambers(images: NDArray[np.uint8], max_rv_island: float = 0.3, max_hole: float = 0.25) -> None:
    """Leaves each image one LV with one cavity, an RV without islands, and no small holes. Works in place.

    Args:
        max_rv_island: As a fraction of the RV's largest region. Larger ones stay, because at the base the RV's inflow
            and outflow can be two regions of similar size.
        max_hole: As a fraction of the region around it. A larger hole may be another chamber, or a missed one that the
            measures must see.
    """
    rv = _Regions(images, images == Structure.RV.value)
    rv.relabel_islands(Structure.BACKGROUND, max_rv_island)
    rv.fill_holes(Structure.RV, max_hole)

    whole_lv = _Regions(images, is_lv_or_myocardium(images))
    whole_lv.relabel_islands(Structure.BACKGROUND)
    whole_lv.fill_holes(Structure.MYOCARDIUM, max_hole)

    cavity = _Regions(images, images == Structure.LV.value)
    cavity.relabel_islands(Structure.MYOCARDIUM)
    cavity.fill_holes(Structure.LV, max_hole)


def seal_pinholes(images: NDArray[np.uint8], min_rim_fraction: float = 0.9) -> None:
    """Where the myocardium is almost closed, the cavity's outermost pixels in the opening become myocardium."""
    myocardial_rim_fraction = measure_cavities(images).myocardial_rim_fraction
    for index in np.flatnonzero((myocardial_rim_fraction >= min_rim_fraction) & (myocardial_rim_fraction < 1)):
        image = images[index]
        touches_outside = _dilate(~is_lv_or_myocardium(image))
        image[touches_outside & (image == Structure.LV.value)] = Structure.MYOCARDIUM


@dataclass(frozen=True, eq=False)
class Cavities:
    """Of each image's LV cavity: its area, and the fraction of the pixels around it that are myocardium."""

    area_pixels: NDArray[np.intp]
    myocardial_rim_fraction: NDArray[np.float64]


def measure_cavities(images: NDArray[np.uint8]) -> Cavities:
    cavity = images == Structure.LV.value
    cavity_and_rim = _dilate(cavity)
    area = count_pixels(cavity)
    rim = count_pixels(cavity_and_rim) - area
    myocardial_rim = count_pixels(cavity_and_rim & (images == Structure.MYOCARDIUM.value))
    return Cavities(area, myocardial_rim / np.maximum(rim, 1))


def is_lv_or_myocardium(labels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """These are the two highest labels, and one comparison is faster than two."""
    return labels >= Structure.MYOCARDIUM.value


def count_pixels(masks: NDArray) -> NDArray[np.intp]:
    """The non-zero pixels of each item along the first axis. NumPy's count along axes is many times slower."""
    return np.array([np.count_nonzero(mask) for mask in masks])


def as_tall_image(images: NDArray) -> NDArray:
    """A 2D view of contiguous images `(..., y, x)`, one below the other."""
    return images.reshape(-1, images.shape[-1])


def _dilate(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Grows a mask by each pixel's four neighbours."""
    return cv2.dilate(as_tall_image(mask).view(np.uint8), FOUR_NEIGHBOURS).view(bool).reshape(mask.shape)


@dataclass(eq=False)
class _Contour:
    """The outline of a connected region, or of a hole in one. `points` are `(n, 1, [x, y])` in the tall image."""

    points: NDArray
    area: float
    holes: list["_Contour"] = field(default_factory=list)

    def surrounds(self, other: "_Contour") -> bool:
        return cv2.pointPolygonTest(self.points, other.points[0, 0].tolist(), measureDist=False) >= 0


class _Regions:
    """The connected regions of a mask in each image, through which the images' labels are changed."""

    def __init__(self, images: NDArray[np.uint8], mask: NDArray[np.bool_]) -> None:
        self._labels, self._mask = as_tall_image(images), as_tall_image(mask)
        self._by_image: dict[int, list[_Contour]] = defaultdict(list)

        outlines, hierarchy = cv2.findContours(self._mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        contours = [_Contour(points, cv2.contourArea(points)) for points in outlines]
        parents = hierarchy[0, :, 3].tolist() if contours else []  # for a hole, the region around it; else -1
        for contour, parent in zip(contours, parents, strict=True):
            if parent >= 0:
                contours[parent].holes.append(contour)
            else:
                row = contour.points.item(0, 0, 1)
                self._by_image[row // images.shape[1]].append(contour)

    def relabel_islands(self, label: Structure, max_fraction: float = 1.0) -> None:
        """An island lies outside its image's largest region, and has at most `max_fraction` of that one's area."""
        for regions in self._by_image.values():
            largest, *others = sorted(regions, key=lambda region: region.area, reverse=True)
            for region in others:
                if region.area <= max_fraction * largest.area and not largest.surrounds(region):
                    window, inside = _fill_contour(region)
                    self._labels[window][inside & self._mask[window]] = label
                    regions.remove(region)

    def fill_holes(self, label: Structure, max_fraction: float) -> None:
        """Fills the holes that have at most `max_fraction` of the area of the region around them."""
        for region in chain.from_iterable(self._by_image.values()):
            for hole in region.holes:
                if hole.area <= max_fraction * region.area:
                    window, inside = _fill_contour(hole)
                    self._labels[window][inside & ~self._mask[window]] = label


def _fill_contour(contour: _Contour) -> tuple[tuple[slice, slice], NDArray[np.bool_]]:
    """A contour's bounding box in the tall image, and the pixels of that box that lie on or inside the contour."""
    x, y, width, height = cv2.boundingRect(contour.points)
    inside = np.zeros((height, width), np.uint8)
    cv2.drawContours(inside, [contour.points], contourIdx=0, color=1, thickness=cv2.FILLED, offset=(-x, -y))
    return (slice(y, y + height), slice(x, x + width)), inside.view(bool)
