"""Finds the heart, by segmenting a few whole images."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.inference.crop import Box, Crop, Cropper, Extent
from cineseg.inference.runtimes.runtime import Prediction, Runtime
from data_prep.cine import Structure
from data_prep.end_slices import LV

# Multiples of this, modulo 1, spread evenly however many are taken.
GOLDEN_FRACTION = (5**0.5 - 1) / 2
# A presence logit of 5 is a probability of 99%.
SURE_LOGIT = 5.0
MIN_SLICES_FOR_A_TAPER = 3
# How much a pixel of each label speaks for the heart. A full stomach can pass for a large LV cavity, but has no wall.
VOTES = np.array([0, 0.5, 1, 0.3])


class Sighting(NamedTuple):
    """Where the heart is, if one was seen, and the highest logit of any image that it shows an LV."""

    box: Box | None
    lv_logit: float
    slice_boxes: list[Box]
    """The part of `box` that holds the heart in each slice."""
    apical_slices: range


def anchor_frame(images: NDArray) -> int:
    """The brightest frame of `(frame, slice, y, x)` in mid-stack, from which all others are counted.

    It is the same picture wherever a cine starts, so the labels are too.
    """
    slices = images.shape[1]
    middle_slices = slice((slices - 1) // 2, slices // 2 + 1)
    brightness = images[:, middle_slices].sum((1, 2, 3), dtype=np.float64)
    return int(brightness.argmax())


def locate_heart(images: NDArray, cropper: Cropper, runtime: Runtime, anchor: int = 0) -> list[Crop]:
    """The crop for each slice of `images` `(frame, slice, y, x)`; none if there is no heart."""
    found = search(images, cropper, runtime, anchor)
    return [cropper.around(box, is_apical=z in found.apical_slices) for z, box in enumerate(found.slice_boxes)]


def search(images: NDArray, cropper: Cropper, runtime: Runtime, anchor: int = 0) -> Sighting:
    """An apex or a child's heart can be too small for coarse pixels, so an unsure search is repeated with fine ones."""
    coarse = _search_at(images, cropper, runtime, cropper.settings.locator_spacing_mm, anchor)
    if coarse.lv_logit >= SURE_LOGIT:
        return coarse
    fine = _search_at(images, cropper, runtime, cropper.settings.spacing_mm, anchor)
    return max(coarse, fine, key=lambda sighting: sighting.lv_logit)


def _search_at(images: NDArray, cropper: Cropper, runtime: Runtime, spacing_mm: float, anchor: int) -> Sighting:
    """Segments a few of the images, each whole and as a single frame."""
    frames, slices = images.shape[:2]
    count = min(cropper.settings.locator_images, 2 * slices)
    places = _spread(frames, slices, count)
    crop = cropper.whole_image(spacing_mm)

    def predict(batch: NDArray[np.intp]) -> Prediction:
        chosen = [images[(anchor + frame) % frames, z] for frame, z in batch]
        single_frame_clips = crop.resample(chosen)[:, np.newaxis]
        return runtime.predict(single_frame_clips, range(1), crop.size)

    predictions = runtime.map(predict, np.array_split(places, min(len(places), runtime.workers)))
    labels = np.concatenate([prediction.labels() for prediction in predictions])
    box = heart_box(labels)
    if box is None:
        return Sighting(None, -np.inf, [], range(0))
    lv_logit = max(prediction.presence[:, LV].max() for prediction in predictions)
    rows, columns = box
    in_box, seen_slices = labels[:, slice(*rows), slice(*columns)], np.array([z for _, z in places])
    slice_boxes = [crop.to_native(each) for each in _slice_boxes(in_box, seen_slices, box, slices)]
    return Sighting(crop.to_native(box), lv_logit, slice_boxes, _apical_slices(in_box, seen_slices, slices))


def _apical_slices(labels: NDArray[np.uint8], seen_slices: NDArray[np.intp], slices: int) -> range:
    """The slices beyond the heart's centre of mass, on the side towards which it tapers. None if that is unclear."""
    areas = np.count_nonzero(labels, axis=(1, 2))
    with_heart = np.unique(seen_slices[areas > 0])
    if len(with_heart) < MIN_SLICES_FOR_A_TAPER:
        return range(0)
    centre = float(np.average(seen_slices, weights=areas))
    apex_comes_first = centre > with_heart.mean()
    return range(math.ceil(centre)) if apex_comes_first else range(math.floor(centre) + 1, slices)


def _slice_boxes(in_box: NDArray[np.uint8], seen_slices: NDArray[np.intp], box: Box, slices: int) -> list[Box]:
    """For each slice, the part of `box` that the labels of the `seen_slices` around it fill.

    Those are of different frames, so together they are about as large as the heart at end-diastole.
    """
    rows, columns = box
    shows_heart = in_box.any(axis=(1, 2))
    between_seen = slices / len(seen_slices)
    boxes = []
    for z in range(slices):
        distances = np.where(shows_heart, abs(seen_slices - z), np.inf)
        is_around = distances <= max(between_seen, distances.min())
        x, y, width, height = cv2.boundingRect(in_box[is_around].max(axis=0))
        top, left = rows.start + y, columns.start + x
        boxes.append((Extent(top, top + height), Extent(left, left + width)))
    return boxes


def _spread(frames: int, slices: int, count: int) -> list[tuple[int, int]]:
    """Up to `count` pairs `(frame, slice)` that cover the stack and the cycle, since end-diastole may be any frame."""
    count = min(count, frames * slices)
    pairs = []
    for index in range(count):
        frame = int(index * GOLDEN_FRACTION % 1 * frames)
        z = int((index + 0.5) * slices / count)
        pairs.append((frame, z))
    return list(dict.fromkeys(pairs))


def heart_box(labels: NDArray[np.uint8]) -> Box | None:
    """The box of the connected region of labels `(image, y, x)` that is most like a heart, if any holds an LV."""
    footprint = labels.max(axis=0)
    # Only the labelled part is searched, because this runs on every live frame.
    x, y, width, height = cv2.boundingRect(footprint)
    labelled = np.s_[..., y : y + height, x : x + width]
    is_lv = (labels[labelled] == Structure.MYOCARDIUM.value) | (labels[labelled] == Structure.LV.value)
    if not is_lv.any():
        return None

    _, regions, region_boxes, _ = cv2.connectedComponentsWithStats(footprint[labelled])
    votes = np.bincount(regions.ravel(), weights=VOTES.take(labels[labelled]).sum(axis=0).ravel())
    with_lv = np.flatnonzero(np.bincount(regions[is_lv.any(axis=0)]))
    heart = with_lv[votes[with_lv].argmax()]
    left, top, width, height, _ = region_boxes[heart].tolist()
    return Extent(y + top, y + top + height), Extent(x + left, x + left + width)
