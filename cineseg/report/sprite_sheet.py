"""The cine and its labels as one sprite sheet of frames a slice, cropped to the heart and small enough to embed."""

import base64
import math
from collections.abc import Collection
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.measures.sections import label_box
from data_prep.cine import Segmentation
from data_prep.end_slices import VENTRICLES, EndSlices, clear_ventricles
from data_prep.outliers import without_outliers

MAX_CHARACTERS = 3_800_000  # leaves the page under 5 MB
MAX_PIXELS = 12_000_000
MIN_SIDE_PIXELS = 96  # below this, frames are skipped instead
MIN_VIEW_MM = 150.0
VIEW_MARGIN = 1.25
JPEG = (".jpg", "jpeg", (cv2.IMWRITE_JPEG_QUALITY, 88))
PNG = (".png", "png", ())
# The player knows both. A contour that counts by less than half is not in the labels, and is drawn dotted.
GREY_PER_LABEL = 32
LEFT_OUT = 4


def sprite_sheets(segmentation: Segmentation, keep: Collection[int]) -> dict[str, Any]:
    """What the page's player needs. A long cine loses resolution, then frames, but never those in `keep`."""
    box = _view(segmentation)
    pixels, labels = segmentation.cine.pixels[box], segmentation.labels[box]
    drawn, fractions = _with_contours_left_out(segmentation, box)
    width, height, slices, frames = pixels.shape
    low, high = _window(pixels, labels)
    gain = 255 / (high - low) if high > low else 0.0
    budget = MAX_PIXELS
    while True:
        step = max(1, min(math.ceil(math.sqrt(pixels.size / budget)), min(width, height) // MIN_SIDE_PIXELS))
        shown = sorted({*range(0, frames, math.ceil(pixels.size / step**2 / budget)), *keep})
        if len(shown) <= len(keep) + 1:  # there are no frames left to skip
            step = math.ceil(math.sqrt(width * height * slices * len(shown) / budget))
        columns = math.ceil(math.sqrt(len(shown)))
        images, masks = [], []
        for index in range(slices):
            grey = (pixels[::step, ::step, index].T[shown].astype(np.float32) - np.float32(low)) * np.float32(gain)
            images.append(_sheet(grey.clip(0, 255), columns, *JPEG))
            masks.append(_sheet(drawn[::step, ::step, index].T[shown] * GREY_PER_LABEL, columns, *PNG))
        if sum(map(len, images + masks)) <= MAX_CHARACTERS:
            break
        budget //= 2
    x_mm, y_mm, _ = segmentation.cine.spacing_mm
    return {
        "images": images,
        "labels": masks,
        "frames": shown,
        "fractions": fractions[..., shown].round(2).tolist(),
        "columns": columns,
        "width": math.ceil(width / step),
        "height": math.ceil(height / step),
        "pixel_mm": [x_mm * step, y_mm * step],
    }


def _with_contours_left_out(segmentation: Segmentation, box: tuple[slice, ...]) -> tuple[NDArray, NDArray]:
    """The labels in the box, with `LEFT_OUT` added to those of such contours, and the fractions."""
    labels, found = segmentation.labels[box], segmentation.end_slices
    if found is None:
        return labels, np.ones((len(VENTRICLES), *labels.shape[2:]))
    end_slices = EndSlices(found.fractions, found.contours[box]).updated(labels)
    contours = end_slices.contours.copy(order="F")
    clear_ventricles(contours, end_slices.fractions == 0)
    return contours + (contours != labels) * np.uint8(LEFT_OUT), end_slices.fractions


def _window(pixels: NDArray, labels: NDArray) -> tuple[float, float]:
    """White lies just above the blood, since fat near a surface coil can be several times brighter."""
    sample = np.s_[::3, ::3, :, :: math.ceil(pixels.shape[3] / 4)]
    signal = without_outliers(pixels[sample])
    heart = signal[labels[sample] > 0]
    low, high = np.percentile(signal, 0.5), np.percentile(heart if heart.size else signal, 99.5)
    return float(low), float(high + 0.1 * (high - low))


def _view(segmentation: Segmentation) -> tuple[slice, ...]:
    """A square around every label, as far as the image reaches."""
    shape, pixel_mm = segmentation.labels.shape[:2], segmentation.cine.spacing_mm[:2]
    box = label_box(segmentation.labels, (0, 0))
    side_mm = VIEW_MARGIN * max((span.stop - span.start) * step for span, step in zip(box, pixel_mm, strict=True))
    view = []
    for span, step, length in zip(box, pixel_mm, shape, strict=True):
        side = min(round(max(side_mm, MIN_VIEW_MM) / step), length)
        start = min(max((span.start + span.stop - side) // 2, 0), length - side)
        view.append(slice(start, start + side))
    return tuple(view)


def _sheet(images: NDArray, columns: int, suffix: str, kind: str, options: tuple[int, ...]) -> str:
    """Images `(frame, y, x)` in rows of `columns`, as a data URL."""
    count, height, width = images.shape
    tiles = np.pad(images.astype(np.uint8), ((0, -count % columns), (0, 0), (0, 0)))
    sheet = tiles.reshape(-1, columns, height, width).swapaxes(1, 2).reshape(-1, columns * width)
    return f"data:image/{kind};base64,{base64.b64encode(cv2.imencode(suffix, sheet, options)[1].tobytes()).decode()}"
