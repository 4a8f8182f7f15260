"""Recognises an image that a model was trained on, without keeping the image.

A fingerprint is a few marks, each taken around a bright point in the heart. A mark is the signs of the finest detail
there, mostly that scan's noise, after summing the 8 pixels that flips and transposes exchange. So it survives another
file format, data type, voxel order or intensity scale, a crop, and the loss of other slices and frames, and no picture
can be made from it. It does not survive resampling, and another scan of the same person has other marks.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine
from data_prep.training.datasets.truth import Annotation

# Stored fingerprints depend on these three.
SMOOTHING_PIXELS = 2.0
PEAK_WINDOW_PIXELS = 11
RADIUS_PIXELS = 18

# Which marks are kept, counted from the heart's centre. A tight crop holds the near ones, and one that is off centre
# some of the others. Only the first labelled frames have them all; any other frame has the nearest.
KEPT_RANKS = (0, 1, 3, 6, 10, 15, 21, 28, 36, 45)
FRAMES_WITH_ALL_RANKS = 2
# Rounding a dark heart to 8 bits changes up to about 24. The nearest marks of two patients differ in over 40.
MAX_DIFFERENT_BITS = 32
SEARCH_MARGIN_PIXELS = 10  # around the labels, which another reader draws otherwise

_LARGER, _SMALLER = np.tril_indices(RADIUS_PIXELS + 1)
BITS = len(_LARGER)
# (8, bit): the offsets that flips and transposes exchange.
_OFFSETS_X = np.stack([sign * offset for offset in (_LARGER, _SMALLER) for sign in (1, 1, -1, -1)])
_OFFSETS_Y = np.stack([sign * offset for offset in (_SMALLER, _LARGER) for sign in (1, -1, 1, -1)])

Marks = NDArray[np.bool_]  # (mark, bit)


def fingerprint(cine: Cine, annotations: Sequence[Annotation]) -> str:
    """Text of 32 characters a mark, with some from every frame. It is empty without labels."""
    if not annotations:
        return ""
    labelled_voxels = _labelled_voxels(annotations)
    centre = labelled_voxels.mean(axis=0)
    main_frames = [annotation.frame for annotation in annotations[:FRAMES_WITH_ALL_RANKS]]
    chosen = []
    for frame, (points, marks) in enumerate(_marks_by_frame(cine, labelled_voxels)):
        distances_mm = np.linalg.norm((points - centre) * cine.spacing_mm, axis=1)
        ranks = KEPT_RANKS if frame in main_frames else KEPT_RANKS[:1]
        chosen.append(marks[np.argsort(distances_mm)][np.isin(np.arange(len(marks)), ranks)])
    return base64.b64encode(np.packbits(np.concatenate(chosen), axis=1).tobytes()).decode()


class SeenImages:
    """The images that some fingerprints stand for."""

    def __init__(self, fingerprints: Iterable[str]) -> None:
        packed = np.frombuffer(b"".join(base64.b64decode(text, validate=True) for text in fingerprints), np.uint8)
        self._signs = _signs(np.unpackbits(packed.reshape(-1, -(-BITS // 8)), axis=1, count=BITS).astype(bool))

    def __bool__(self) -> bool:
        return len(self._signs) > 0

    def include(self, cine: Cine, annotations: Sequence[Annotation]) -> bool:
        """Whether any frame of the cine, labelled or not, is one of them."""
        if not annotations or not self:
            return False
        for _, marks in _marks_by_frame(cine, _labelled_voxels(annotations)):
            different_bits = (BITS - (_signs(marks) @ self._signs.T).max(initial=0)) / 2
            if different_bits <= MAX_DIFFERENT_BITS:
                return True
        return False


def _signs(marks: Marks) -> NDArray[np.float32]:
    """As 1 and -1, so that one matrix product compares all pairs."""
    return marks.astype(np.float32) * 2 - 1


def _labelled_voxels(annotations: Sequence[Annotation]) -> NDArray[np.intp]:
    return np.argwhere(np.any([annotation.labels for annotation in annotations], axis=0))


def _marks_by_frame(cine: Cine, labelled_voxels: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Marks]]:
    """For each frame, the points `(x, y, slice)` in the box around the labels, and their marks."""
    reach = SEARCH_MARGIN_PIXELS + RADIUS_PIXELS
    start = np.maximum(labelled_voxels[:, :2].min(axis=0) - reach, 0)
    stop = labelled_voxels[:, :2].max(axis=0) + reach + 1
    box = cine.pixels[start[0] : stop[0], start[1] : stop[1]]
    for frame in range(box.shape[3]):
        points, marks = [], []
        for z in range(box.shape[2]):
            x, y, image_marks = _marks_of(np.ascontiguousarray(box[:, :, z, frame], np.float32))
            points.append(np.column_stack([x + start[0], y + start[1], np.full_like(x, z)]))
            marks.append(image_marks)
        yield np.concatenate(points), np.concatenate(marks)


def _marks_of(image: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp], Marks]:
    """The x, y and mark of each bright point that lies far enough from the edge."""
    smooth = cv2.GaussianBlur(image, (0, 0), SMOOTHING_PIXELS)
    is_peak = smooth == cv2.dilate(smooth, np.ones((PEAK_WINDOW_PIXELS, PEAK_WINDOW_PIXELS), np.uint8))
    detail = cv2.Sobel(image, cv2.CV_32F, 2, 2, ksize=3)  # straight edges, which hearts share, give none
    inside = slice(RADIUS_PIXELS, -RADIUS_PIXELS)
    x, y = (indices + RADIUS_PIXELS for indices in np.nonzero((is_peak & (detail != 0))[inside, inside]))
    sums = detail[x[:, None, None] + _OFFSETS_X, y[:, None, None] + _OFFSETS_Y].sum(axis=1)
    # Flat surroundings, such as padding, look the same in every image.
    has_detail = np.count_nonzero(sums, axis=1) > 0.75 * BITS
    return x[has_detail], y[has_detail], sums[has_detail] > 0
