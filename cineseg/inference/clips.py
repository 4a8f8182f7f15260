"""Cuts a cine into clips, each one slice over time, and labels clips inside a crop."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cineseg.inference.crop import Crop, Cropper
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.settings import InferenceSettings


class Clip(NamedTuple):
    """One call of the network: it sees `frames` of slice `z`, and labels those at the positions `labelled`."""

    z: int
    frames: list[int]
    labelled: range

    @property
    def labelled_frames(self) -> list[int]:
        return [self.frames[position] for position in self.labelled]


def plan_clips(frames: int, slices: int, anchor: int, settings: InferenceSettings) -> Iterator[Clip]:
    """Clips that label each image of a cine once. They start at the `anchor` frame and wrap around the cycle.

    Their order keeps two cores busy to the end: the stack's ends come first, since the base is what most often needs a
    larger crop, and the middle slice of an odd number is split in two.
    """
    middle = (slices - 1) / 2
    for z in sorted(range(slices), key=lambda z: abs(z - middle), reverse=True):
        if frames == 1:
            yield Clip(z, frames=[0], labelled=range(1))
            continue
        longest = min(settings.clip_frames, frames / 2 if z == middle else frames)
        stride = _round_up(longest, settings.snippet_frames)
        context = settings.context_frames
        for start in range(0, frames, stride):
            count = min(stride, frames - start)
            length = _round_up(count + 2 * context, settings.snippet_frames)
            seen = [(anchor + start - context + step) % frames for step in range(length)]
            yield Clip(z, frames=seen, labelled=range(context, context + count))


def _round_up(number: float, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def label_clips(
    clips: Sequence[Sequence[NDArray]], labelled: range, crop: Crop, cropper: Cropper, runtime: Runtime
) -> tuple[Crop, NDArray[np.uint8]]:
    """Labels clips of images `(y, x)`, enlarging the crop until it does not cut the heart.

    Returns that crop, and the labels `(clip * labelled frame, y, x)` of the part of the image that it covers.
    """
    images = [image for clip in clips for image in clip]
    while True:
        resampled = crop.resample(images).reshape(len(clips), -1, *crop.size)
        labels = runtime.label(resampled, labelled, crop.native_size)[:, *crop.in_crop]
        if not crop.cuts(labels):
            return crop, labels
        crop = cropper.enlarged(crop)
