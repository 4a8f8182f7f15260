"""Labels live frames as they arrive."""

from collections import deque
from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from cineseg.inference.crop import Crop, Cropper
from cineseg.inference.locate import heart_box
from cineseg.workflow.inferer import CineInferer
from data_prep.cine import CineError

# In real cines, frames of one plane correlate above this even with noise, and neighbouring slices below it.
SAME_PLANE_CORRELATION = 0.93
THUMBNAIL_PIXELS = 32


class Stream:
    """Labels each frame of a slice or a stack from that frame and the few before it, in constant memory.

    The crop follows the heart. When the picture changes abruptly, the stream forgets earlier frames and searches anew.

    Attributes:
        lost: True while the newest frame showed no heart; its labels are then all background.
    """

    def __init__(
        self,
        inferer: CineInferer,
        network: nn.Module,
        postprocessing: Callable,
        window_frames: int,
        spacing_mm: Sequence[float],
    ) -> None:
        if np.shape(spacing_mm) not in ((2,), (3,)) or not all(0.1 <= side_mm <= 10 for side_mm in spacing_mm[:2]):
            raise CineError(f"spacing_mm must be the pixel size (x, y), each 0.1 to 10 mm, but is {spacing_mm}.")
        self._inferer, self._runtime, self._postprocessing = inferer, inferer.bind(network), postprocessing
        self._native_mm = (float(spacing_mm[1]), float(spacing_mm[0]))
        self._window_frames = window_frames
        self._window: deque[NDArray] = deque(maxlen=window_frames)
        self._thumbnail = np.zeros(0)
        self.reset()
        self._runtime.on_each_worker(self._warm_up)

    def reset(self) -> None:
        """Forgets earlier frames and where the heart was."""
        self._window.clear()
        self._crop: Crop | None = None
        self.lost = False

    def push(self, frame: ArrayLike) -> NDArray[np.uint8]:
        """The labels of a frame `(x, y)` or `(x, y, slice)`, in its shape."""
        pixels = np.asarray(frame)
        if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "iuf":
            raise CineError(f"A frame is real numbers (x, y) or (x, y, slice), not {pixels.dtype} {pixels.shape}.")
        # A copy, since scanners' interfaces reuse their buffers.
        images = np.array(np.atleast_3d(pixels).T, order="C")
        if images.dtype.kind == "f" and not np.isfinite(images).all():
            np.nan_to_num(images, copy=False, posinf=0, neginf=0)
        cropper = self._inferer.cropper(images.shape[1:], self._native_mm, self._runtime)
        before, self._thumbnail = self._thumbnail, _thumbnail(images)
        same_shape = self._window and self._window[-1].shape == images.shape
        if not (same_shape and (before * self._thumbnail).sum() >= SAME_PLANE_CORRELATION):
            self.reset()
        self._window.append(images)
        labels = np.zeros(images.shape, np.uint8)
        self.lost = not (self._track(labels, cropper) or (self._search(cropper) and self._track(labels, cropper)))
        volume = self._postprocessing({"pred": torch.from_numpy(labels.T)[None]})["pred"]
        return np.asarray(volume[0]).astype(np.uint8, copy=False).reshape(pixels.shape)

    def _search(self, cropper: Cropper) -> bool:
        inferer = self._inferer
        box = inferer.locate(self._window[-1][None], cropper, self._runtime, inferer.locator_spacing_mm)
        self._crop = box and cropper.around(box, inferer.spacing_mm, inferer.margin_mm)
        return box is not None

    def _track(self, labels: NDArray[np.uint8], cropper: Cropper) -> bool:
        """Fills in the newest frame's labels if the heart is in the crop, and moves the crop after the heart."""
        crop, inferer, length = self._crop, self._inferer, self._window_frames
        if crop is None:
            return False
        window = [self._window[0]] * (length - len(self._window)) + list(self._window)

        def label(slices: NDArray) -> None:
            clips = [[images[z] for images in window] for z in slices]
            used, found = inferer.label_uncut(clips, range(length - 1, length), crop, cropper, self._runtime)
            labels[slices, *used.in_image] = found

        self._runtime.map(label, np.array_split(range(len(labels)), min(len(labels), self._runtime.workers)))
        box = heart_box(labels)
        if box is None:
            labels[:], self._crop = 0, None
        elif not crop.holds(box, np.divide(inferer.margin_mm / 2, self._native_mm)):
            self._crop = cropper.around(box, inferer.spacing_mm, inferer.margin_mm)
        return box is not None

    def _warm_up(self) -> None:
        """A runtime prepares its kernels when it first meets a size, so it meets the usual ones now."""
        length, inferer = self._window_frames, self._inferer
        sides = [inferer.min_size + step * self._runtime.size_multiple for step in range(3)]
        for size in ((height, width) for height in sides for width in sides):
            self._runtime.label(np.zeros((1, length, *size), np.float32), range(length - 1, length), size)


def _thumbnail(images: NDArray) -> NDArray[np.float64]:
    """A small view of a frame `(slice, y, x)`, scaled so that the sum of two's product is their correlation."""
    tall = images.reshape(-1, images.shape[2]).astype(np.float32, copy=False)
    small = cv2.resize(tall, (THUMBNAIL_PIXELS, len(images) * THUMBNAIL_PIXELS), interpolation=cv2.INTER_AREA)
    centred = small.astype(np.float64) - small.mean()
    return centred / (np.sqrt((centred**2).sum()) or 1)
