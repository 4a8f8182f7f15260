"""From a whole cine to labels on its native grid."""

import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from numpy.typing import NDArray
from torch import Tensor, nn

from cineseg.inference.crop import Box, Crop, Cropper
from cineseg.inference.locate import anchor_frame, heart_box, spread
from cineseg.inference.runtimes.graph_cache import weights_sha256
from cineseg.inference.runtimes.torch_runtime import Runtime
from data_prep.cine import CineError

FIELD_OF_VIEW_MM = (20, 1200)


class CineInferer(Inferer):
    """Locates the heart, crops, applies `transforms`, runs the network and pastes the labels back.

    Args:
        transforms: dictionary transforms for a batch of clips, `image` `(batch, 1, x, y, time)`. The network is called
            with all that they return.
        spacing_mm: the pixel size at which the network segments.
        locator_spacing_mm, locator_images: the pixel size and number of the whole images in which it finds the heart.
        margin_mm: room around the heart. A crop that the labels reach all the same is enlarged and run again.
        min_size: pixels a side in the smallest crop.
        context_frames: frames that the network needs on either side of those it labels. The cine is a loop.
        snippet_frames: a clip's length is a multiple of this.
        clip_frames: frames labelled in one call, at most.
        runtime: "openvino", "torch", or "auto": OpenVINO on a CPU and torch on a GPU.
        precision: "float32", "bfloat16", "float16", or "auto": 16 bits where the hardware has them.
        max_zoom: a large heart is seen through pixels up to this much larger, before its crop gets more of them.
    """

    def __init__(
        self,
        transforms: Callable,
        spacing_mm: float = 1.5,
        locator_spacing_mm: float = 3.0,
        locator_images: int = 6,
        margin_mm: float = 9.0,
        min_size: int = 96,
        context_frames: int = 0,
        snippet_frames: int = 1,
        clip_frames: int = 30,
        runtime: str = "auto",
        precision: str = "auto",
        max_zoom: float = 1.0,
    ) -> None:
        if runtime not in ("auto", "openvino", "torch"):
            raise ValueError(f"runtime must be auto, openvino or torch, got {runtime!r}")
        if precision not in ("auto", "float32", "bfloat16", "float16"):
            raise ValueError(f"precision must be auto, float32, bfloat16 or float16, got {precision!r}")
        self.transforms, self.runtime, self.precision = transforms, runtime, precision
        self.spacing_mm, self.locator_spacing_mm, self.locator_images = spacing_mm, locator_spacing_mm, locator_images
        self.margin_mm, self.min_size, self.max_zoom = margin_mm, min_size, max_zoom
        self.context_frames, self.snippet_frames, self.clip_frames = context_frames, snippet_frames, clip_frames
        self.bound: Runtime | None = None
        self._key: tuple = ()

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> MetaTensor:
        """Labels shaped like `inputs`, a `MetaTensor` `(1, x, y, slice[, frame])` or a batch of one such."""
        leading = 2 if inputs.shape[:2] == (1, 1) else 1
        if not isinstance(inputs, MetaTensor) or len(inputs) != 1 or inputs.ndim - leading not in (3, 4):
            raise ValueError(f"expected one MetaTensor (1, x, y, slice[, frame]), got {tuple(inputs.shape)}")
        assert isinstance(network, nn.Module)
        x_mm, y_mm = inputs.affine[..., :3, :2].reshape(3, 2).norm(dim=0).tolist()
        pixels = inputs.as_tensor().detach().cpu().numpy()[(0,) * leading]
        images = (pixels if pixels.ndim == 4 else pixels[..., None]).T
        runtime = self.bind(network)
        labels = self.segment(images, self.cropper(images.shape[2:], (y_mm, x_mm), runtime), runtime)
        # MONAI Label sends a batch, and would write a volume that keeps its lone frame's axis as channels.
        shape = inputs.shape[:5] if leading == 2 and len(images) == 1 else inputs.shape
        return MetaTensor(torch.from_numpy(labels.T.reshape(shape, order="F")), affine=inputs.affine)

    def bind(self, network: nn.Module) -> Runtime:
        """The runtime for the network's present weights. It is made anew when they change, and after a fork."""
        network = getattr(network, "module", network).eval()
        device = next(network.parameters()).device
        key = (network, device, weights_sha256(network), self.runtime, self.precision, os.getpid())
        if self.bound is None or self._key != key:
            kind = Runtime
            if self.runtime == "openvino" or (self.runtime == "auto" and device.type == "cpu"):
                from cineseg.inference.runtimes.openvino_runtime import OpenVINORuntime

                kind = OpenVINORuntime if OpenVINORuntime.is_usable() else Runtime
            self._key, self.bound = key, kind(network, self.transforms, self.precision)
        return self.bound

    def cropper(self, shape: tuple[int, ...], native_mm: tuple[float, float], runtime: Runtime) -> Cropper:
        """For images `(y, x)` of `shape` and pixel size `native_mm`."""
        height_mm, width_mm = np.multiply(shape, native_mm)
        if not all(FIELD_OF_VIEW_MM[0] <= side_mm <= FIELD_OF_VIEW_MM[1] for side_mm in (height_mm, width_mm)):
            raise CineError(
                f"The images would be {width_mm:.4g} x {height_mm:.4g} mm, but a scan of a heart is "
                f"{FIELD_OF_VIEW_MM[0]} to {FIELD_OF_VIEW_MM[1]} mm a side. Check the pixel spacing."
            )
        return Cropper((shape[0], shape[1]), native_mm, self.min_size, runtime.size_multiple, self.max_zoom)

    def locate(
        self, images: NDArray, cropper: Cropper, runtime: Runtime, spacing_mm: float, anchor: int = 0
    ) -> Box | None:
        """The heart's box in `images` `(frame, slice, y, x)`, from whole views of a few of them as stills."""
        crop = cropper.whole(spacing_mm)
        length, slices = images.shape[:2]
        places = spread(slices, length, min(self.locator_images, 2 * slices))
        chosen = [images[(anchor + frame) % length, z] for frame, z in places]

        def label(group: list[NDArray]) -> NDArray[np.uint8]:
            return runtime.label(crop.cut(group)[:, None], range(1), crop.size)

        box = heart_box(np.concatenate(runtime.map(label, filter(None, (chosen[::2], chosen[1::2])))))
        return box and crop.to_native(box)

    def segment(self, images: NDArray, cropper: Cropper, runtime: Runtime) -> NDArray[np.uint8]:
        """Labels for `images` `(frame, slice, y, x)`; all background if no heart is found."""
        length, slices = images.shape[:2]
        labels, anchor = np.zeros(images.shape, np.uint8), anchor_frame(images)
        # An apex or a child's heart can be too small for the coarse pass.
        box = self.locate(images, cropper, runtime, self.locator_spacing_mm, anchor)
        box = box or self.locate(images, cropper, runtime, self.spacing_mm, anchor)
        if box is None:
            return labels
        first_crop = cropper.around(box, self.spacing_mm, self.margin_mm)

        def label(job: tuple[int, range]) -> None:
            z, frames = job
            count, context = len(frames), self.context_frames if length > 1 else 0
            total = self._whole_snippets(count + 2 * context) if length > 1 else 1
            clip = [images[(anchor + frames.start - context + step) % length, z] for step in range(total)]
            crop, found = self.label_uncut([clip], range(context, context + count), first_crop, cropper, runtime)
            labels[np.add(frames, anchor) % length, z, *crop.in_image] = found

        runtime.map(label, self._jobs(length, slices))
        return labels

    def _whole_snippets(self, frames: float) -> int:
        return math.ceil(frames / self.snippet_frames) * self.snippet_frames

    def _jobs(self, length: int, slices: int) -> Iterator[tuple[int, range]]:
        """Each clip's slice and frames, in an order that keeps two cores busy to the end.

        The stack's ends come first, since the base is what most often needs a larger crop. An odd slice is halved.
        """
        for z in sorted(range(slices), key=lambda z: -abs(2 * z + 1 - slices)):
            stride = self._whole_snippets(min(self.clip_frames, length / 2 if 2 * z + 1 == slices else length))
            yield from ((z, range(length)[start : start + stride]) for start in range(0, length, stride))

    def label_uncut(
        self, clips: list[list[NDArray]], frames: range, crop: Crop, cropper: Cropper, runtime: Runtime
    ) -> tuple[Crop, NDArray[np.uint8]]:
        """A crop that does not cut the heart, and the labels `(clip * frame, y, x)` of the image's part inside it."""
        while True:
            resampled = crop.cut([image for clip in clips for image in clip]).reshape(len(clips), -1, *crop.size)
            labels = runtime.label(resampled, frames, crop.native_size)[:, *crop.in_crop]
            if not crop.cuts(labels):
                return crop, labels
            crop = cropper.around(crop.box, self.spacing_mm, max(self.margin_mm, *cropper.native_mm))
