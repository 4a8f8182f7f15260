"""Labels live frames as they arrive."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from cineseg.inference.clips import Clips, predict_clips
from cineseg.inference.crop import Crop, Cropper
from cineseg.inference.evidence import without_evidence
from cineseg.inference.fractions import end_slices_of
from cineseg.inference.locate import heart_box, search
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.settings import InferenceSettings
from data_prep.anatomy import PIXEL_SIZE_MM
from data_prep.cine import CineError
from data_prep.end_slices import EndSlices
from data_prep.outliers import without_outliers

# In real cines, frames of one plane correlate above this even with noise, and neighbouring slices below it.
SAME_PLANE_CORRELATION = 0.93
THUMBNAIL_PIXELS = 32
# The smallest crop and the next two sizes hold nearly every heart.
WARMED_UP_SIZES = 3


class FrameStream:
    """Labels each frame of a slice or a stack from that frame and the few before it, in constant memory.

    The crop follows the heart. When the picture changes abruptly, the stream forgets earlier frames and searches anew.

    Args:
        postprocess: makes the labels `(x, y, slice)` of a frame from what the network found.
        window_frames: the frames that the network sees, the newest included.
        spacing_mm: the pixel size along x and y and, for the slices of a stack to vote on its base, their distance.

    Attributes:
        lost: True while the newest frame showed no heart; its labels are then all background.
    """

    def __init__(
        self,
        runtime: Runtime,
        settings: InferenceSettings,
        postprocess: Callable[[EndSlices], NDArray[np.uint8]],
        window_frames: int,
        spacing_mm: Sequence[float],
    ) -> None:
        if np.shape(spacing_mm) not in ((2,), (3,)) or not all(side_mm in PIXEL_SIZE_MM for side_mm in spacing_mm[:2]):
            raise CineError(f"spacing_mm must be the pixel size (x, y), each {PIXEL_SIZE_MM}, but is {spacing_mm}.")
        self._native_mm = (float(spacing_mm[1]), float(spacing_mm[0]))
        self._slice_distance_mm = float(spacing_mm[2]) if len(spacing_mm) == 3 else None
        self._runtime = runtime
        self._settings = settings
        self._postprocess = postprocess
        self._window_frames = window_frames
        self._newest = range(window_frames - 1, window_frames)
        self._window: deque[NDArray] = deque(maxlen=window_frames)
        self._thumbnail = np.zeros(0)
        self.reset()
        runtime.on_each_worker(self._warm_up)

    def reset(self) -> None:
        """Forgets earlier frames and where the heart was."""
        self._window.clear()
        self._crop: Crop | None = None
        self.lost = False

    def push(self, frame: ArrayLike) -> NDArray[np.uint8]:
        """The labels of a frame `(x, y)` or `(x, y, slice)`, in its shape."""
        pixels = np.asarray(frame)
        images = _copy_as_images(pixels)
        self._runtime = self._runtime.in_this_process()
        _, height, width = images.shape
        cropper = Cropper((height, width), self._native_mm, self._runtime.size_multiple, self._settings)
        self._add_to_window(images)

        found = self._track(cropper)
        if found is None:
            self._search(cropper)
            found = self._track(cropper)
        self.lost = found is None
        if found is None:
            return np.zeros(pixels.shape, np.uint8)
        return self._postprocess(found).reshape(pixels.shape)

    def _add_to_window(self, images: NDArray) -> None:
        """A frame of another plane or matrix starts a new window."""
        thumbnail = _thumbnail(images)
        same_shape = bool(self._window) and self._window[-1].shape == images.shape
        same_plane = same_shape and (self._thumbnail * thumbnail).sum() >= SAME_PLANE_CORRELATION
        if not same_plane:
            self.reset()
        self._thumbnail = thumbnail
        self._window.append(images)

    def _search(self, cropper: Cropper) -> None:
        """Places the crop on the heart, if the newest frame shows one."""
        single_frame = self._window[-1][np.newaxis]
        heart = search(single_frame, cropper, self._runtime).box
        self._crop = None if heart is None else cropper.around(heart)

    def _track(self, cropper: Cropper) -> EndSlices | None:
        """The newest frame's contours if the heart is in the crop. Moves the crop when the heart nears its side."""
        if self._crop is None:
            return None
        found = self._label_newest(self._crop, cropper)
        heart = heart_box(found.labels().T[0])
        if heart is None:
            self._crop = None
            return None
        half_margin_pixels = np.divide(self._settings.margin_mm / 2, self._native_mm)
        if not self._crop.holds(heart, half_margin_pixels):
            self._crop = cropper.around(heart)
        return found

    def _label_newest(self, crop: Crop, cropper: Cropper) -> EndSlices:
        """Until the window is full, its first frame stands in for earlier ones."""
        missing = self._window_frames - len(self._window)
        window = [self._window[0]] * missing + list(self._window)
        slice_count = len(window[-1])
        contours = np.zeros((1, *window[-1].shape), np.uint8)
        evidence = without_evidence(1, slice_count)

        def predict(slices: NDArray[np.intp]) -> None:
            clips = Clips(slices.tolist(), [list(range(len(window)))] * len(slices), self._newest)
            used_crop, prediction = predict_clips(window, clips, crop, cropper, self._runtime)
            contours[0, slices, *used_crop.in_image], evidence[0, slices] = prediction

        batches = min(slice_count, self._runtime.workers)
        self._runtime.map(predict, np.array_split(range(slice_count), batches))
        return end_slices_of(contours.T, evidence.T, self._settings, self._slice_distance_mm)

    def _warm_up(self) -> None:
        """A runtime prepares its kernels when it first meets a size, so it meets the usual ones now."""
        sides = [self._settings.min_size + step * self._runtime.size_multiple for step in range(WARMED_UP_SIZES)]
        for height, width in itertools.product(sides, sides):
            blank_clip = np.zeros((1, self._window_frames, height, width), np.float32)
            self._runtime.predict(blank_clip, self._newest, (height, width))


def _copy_as_images(pixels: NDArray) -> NDArray:
    """A frame as finite `(slice, y, x)`. It is a copy, since scanners' interfaces reuse their buffers."""
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "iuf":
        raise CineError(f"A frame is real numbers (x, y) or (x, y, slice), not {pixels.dtype} {pixels.shape}.")
    images = np.array(np.atleast_3d(pixels).T, order="C")
    if images.dtype.kind == "f" and not np.isfinite(images).all():
        np.nan_to_num(images, copy=False, posinf=0, neginf=0)
    return without_outliers(images)


def _thumbnail(images: NDArray) -> NDArray[np.float64]:
    """A small view of a frame `(slice, y, x)` with mean 0 and norm 1, so that a dot product is a correlation."""
    slices, _, width = images.shape
    stacked = images.reshape(-1, width).astype(np.float32, copy=False)
    small = cv2.resize(stacked, (THUMBNAIL_PIXELS, slices * THUMBNAIL_PIXELS), interpolation=cv2.INTER_AREA)
    centred = small.astype(np.float64) - small.mean()
    norm = np.sqrt((centred**2).sum())
    return centred / norm if norm else centred
