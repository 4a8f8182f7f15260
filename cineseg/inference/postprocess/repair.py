"""Mends what no slice of a heart has: holes, several pieces of one chamber, pinholes in the wall.

Images `(image, y, x)` have a blank border, so that OpenCV can treat them as one tall image.
"""

from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Structure

SEALED_WALL_SHARE = 0.9
# At the base, the RV's inflow and outflow can be two pieces of like size.
RV_CRUMB_SHARE = 0.3
# A larger hole may be another chamber, or a missed one that the measures must see.
HOLE_SHARE = 0.25
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _areas(masks: NDArray[np.bool_]) -> NDArray[np.intp]:
    """NumPy's sum along axes is many times slower."""
    return np.array([np.count_nonzero(mask) for mask in masks])


def wall_shares(labels: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each image, the LV cavity's area and the share of its border that is wall."""
    cavity = labels == Structure.LV.value
    grown = cv2.dilate(cavity.view(np.uint8).reshape(-1, labels.shape[2]), CROSS).view(bool).reshape(labels.shape)
    areas, walled = _areas(cavity), _areas(grown & (labels == Structure.MYOCARDIUM.value))
    return areas, walled / np.maximum(_areas(grown) - areas, 1)


def _make_whole(
    labels: NDArray[np.uint8], mask: NDArray[np.bool_], filling: Structure, rest: Structure, kept_share: float = 1.0
) -> None:
    """Gives holes in `mask` the label `filling`, and pieces below a share of their image's largest the label `rest`."""
    tall, inside = labels.reshape(-1, labels.shape[2]), mask.reshape(-1, labels.shape[2])
    contours, hierarchy = cv2.findContours(inside.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)

    def paint(contour: NDArray, label: Structure, in_mask: bool) -> None:
        x, y, width, height = cv2.boundingRect(contour)
        window = np.s_[y : y + height, x : x + width]
        enclosed = cv2.drawContours(np.zeros((height, width), np.uint8), [contour], 0, 1, cv2.FILLED, offset=(-x, -y))
        tall[window][enclosed.view(bool) & (inside[window] == in_mask)] = label

    areas = [cv2.contourArea(contour) for contour in contours]
    parents = hierarchy[0, :, 3].tolist() if contours else []
    pieces, dropped = defaultdict(list), set()
    for index in (index for index, parent in enumerate(parents) if parent < 0):
        pieces[contours[index].item(1) // labels.shape[1]].append(index)
    for found in pieces.values():
        largest, *others = sorted(found, key=areas.__getitem__, reverse=True)
        for index in (index for index in others if areas[index] <= kept_share * areas[largest]):
            if cv2.pointPolygonTest(contours[largest], contours[index][0, 0].tolist(), False) < 0:
                paint(contours[index], rest, in_mask=True)
                dropped.add(index)
    for index, parent in enumerate(parents):
        if parent >= 0 and parent not in dropped and areas[index] <= HOLE_SHARE * areas[parent]:
            paint(contours[index], filling, in_mask=False)


def seal_pinholes(labels: NDArray[np.uint8]) -> None:
    """Where a wall is all but closed, the cavity's outermost pixels in the opening become wall."""
    _, shares = wall_shares(labels)
    for index in np.flatnonzero((shares >= SEALED_WALL_SHARE) & (shares < 1)):
        image = labels[index]
        image[(image == Structure.LV.value) & (cv2.erode(image, CROSS) <= Structure.RV.value)] = Structure.MYOCARDIUM


def make_chambers_whole(labels: NDArray[np.uint8]) -> None:
    """Leaves each image one LV with one cavity, an RV without crumbs, and no holes."""
    _make_whole(labels, labels == Structure.RV.value, Structure.RV, Structure.BACKGROUND, RV_CRUMB_SHARE)
    _make_whole(labels, labels >= Structure.MYOCARDIUM.value, Structure.MYOCARDIUM, Structure.BACKGROUND)
    _make_whole(labels, labels == Structure.LV.value, Structure.LV, Structure.MYOCARDIUM)
