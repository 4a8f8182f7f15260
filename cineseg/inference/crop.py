"""Windows on the native grid, and their resampling to a network's. Images are `(..., y, x)`, as they lie in memory."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

# Plain interpolation skips pixels when it shrinks by more than this.
ALIASING_FACTOR = 2.3
RIM_MM = 10.0
# A contour that lies along a side for so few pixels only touches it.
GRAZING_PIXELS = 3


class Extent(NamedTuple):
    """A range of native pixels along one axis. It may reach beyond the image."""

    start: int
    stop: int


Box = tuple[Extent, Extent]


@dataclass(frozen=True)
class Crop:
    """The `box` of an image of `shape`, which a network sees at `size` pixels."""

    box: Box
    size: tuple[int, int]
    shape: tuple[int, int]

    @property
    def native_size(self) -> tuple[int, int]:
        rows, columns = self.box
        return rows.stop - rows.start, columns.stop - columns.start

    @property
    def in_image(self) -> tuple[slice, slice]:
        """The part of the image that the crop covers."""
        rows, columns = (
            slice(max(start, 0), min(stop, n)) for (start, stop), n in zip(self.box, self.shape, strict=True)
        )
        return rows, columns

    @property
    def in_crop(self) -> tuple[slice, slice]:
        """The same part, counted from the box's corner."""
        pairs = zip(self.in_image, self.box, strict=True)
        rows, columns = (slice(part.start - start, part.stop - start) for part, (start, _) in pairs)
        return rows, columns

    def cut(self, images: list[NDArray]) -> NDArray[np.float32]:
        """Resamples images `(y, x)` to `(image, *size)`. The image's edge stands in for what lies beyond it."""
        inside = self.in_image
        padding = [(part.start, n - part.stop) for part, n in zip(self.in_crop, self.native_size, strict=True)]
        method = cv2.INTER_AREA if self.native_size[0] > ALIASING_FACTOR * self.size[0] else cv2.INTER_LINEAR
        window = np.array([image[inside] for image in images], dtype=np.float32)
        if window.shape[1:] != self.native_size:
            window = np.pad(window, [(0, 0), *padding], mode="edge")
        resampled = np.empty((len(images), *self.size), np.float32)
        for image, target in zip(window, resampled, strict=True):
            cv2.resize(image, self.size[::-1], target, interpolation=method)
        return resampled

    def to_native(self, box: Box) -> Box:
        """A box in the network's pixels, on the native grid."""
        zooms = np.divide(self.native_size, self.size)
        rows, columns = (
            Extent(origin + math.floor(start * zoom), origin + math.ceil(stop * zoom))
            for (start, stop), (origin, _), zoom in zip(box, self.box, zooms, strict=True)
        )
        return rows, columns

    def holds(self, box: Box, margins: Iterable[float]) -> bool:
        """Whether the crop covers a native box and margins in pixels, as far as the image has them."""
        return all(
            own.start <= max(start - margin, 0) and min(stop + margin, length) <= own.stop
            for own, (start, stop), margin, length in zip(self.box, box, margins, self.shape, strict=True)
        )

    def cuts(self, labels: NDArray[np.uint8]) -> bool:
        """Whether labels `(..., y, x)` of `in_image` cross a side of the crop beyond which the image goes on."""
        rows, columns = self.box
        sides = (
            (rows.start > 0, labels[..., 0, :]),
            (rows.stop < self.shape[0], labels[..., -1, :]),
            (columns.start > 0, labels[..., 0]),
            (columns.stop < self.shape[1], labels[..., -1]),
        )
        return any(is_open and side.any() and (side > 0).sum(-1).max() > GRAZING_PIXELS for is_open, side in sides)


@dataclass(frozen=True)
class Cropper:
    """Makes crops of images of `shape` and `native_mm`, for a network that takes multiples of `size_multiple`."""

    shape: tuple[int, int]
    native_mm: tuple[float, float]
    min_size: int
    size_multiple: int
    max_zoom: float = 1.0

    def around(self, box: Box, spacing_mm: float, margin_mm: float = 0.0) -> Crop:
        """The smallest crop that holds `box` and a margin, kept inside the image where it fits.

        Its pixels measure `spacing_mm`, or up to `max_zoom` times that where this saves a step in size or gives up to
        twice the margin.
        """
        lengths = np.array([stop - start for start, stop in box])
        needed_mm, wanted_mm = (
            np.minimum(lengths * self.native_mm + 2 * room_mm, np.multiply(self.shape, self.native_mm))
            for room_mm in (margin_mm, max(margin_mm, 2 * margin_mm))
        )
        least = np.maximum(needed_mm / (spacing_mm * self.max_zoom), self.min_size)
        sizes = [math.ceil(side / self.size_multiple) * self.size_multiple for side in least]
        spacing_mm = float(np.clip((wanted_mm / sizes).max(), spacing_mm, spacing_mm * self.max_zoom))
        extents = []
        for (start, stop), size, length, native_mm in zip(box, sizes, self.shape, self.native_mm, strict=True):
            native = round(size * spacing_mm / native_mm)
            spare = length - native
            first = spare // 2 if spare < 0 else min(max((start + stop - native) // 2, 0), spare)
            extents.append(Extent(first, first + native))
        return Crop((extents[0], extents[1]), (sizes[0], sizes[1]), self.shape)

    def whole(self, spacing_mm: float) -> Crop:
        """A view of the image that may leave out a thin rim, where that saves a step in size."""
        return self.around((Extent(0, self.shape[0]), Extent(0, self.shape[1])), spacing_mm, -RIM_MM)
