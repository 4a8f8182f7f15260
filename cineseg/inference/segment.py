"""From a whole cine to labels on its native grid."""

import numpy as np
from numpy.typing import NDArray

from cineseg.inference.clips import Clip, label_clips, plan_clips
from cineseg.inference.crop import Cropper
from cineseg.inference.locate import anchor_frame, locate_heart
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.settings import InferenceSettings


def segment_images(
    images: NDArray, native_mm: tuple[float, float], runtime: Runtime, settings: InferenceSettings
) -> NDArray[np.uint8]:
    """Labels for `images` `(frame, slice, y, x)` of pixel size `native_mm` `(y, x)`; all background without a heart."""
    frames, slices, height, width = images.shape
    cropper = Cropper((height, width), native_mm, runtime.size_multiple, settings)
    labels = np.zeros(images.shape, np.uint8)

    anchor = anchor_frame(images)
    heart = locate_heart(images, cropper, runtime, settings.locator_spacing_mm, anchor)
    if heart is None:  # an apex or a child's heart can be too small for coarse pixels
        heart = locate_heart(images, cropper, runtime, settings.spacing_mm, anchor)
    if heart is None:
        return labels
    first_crop = cropper.around(heart)

    def label(clip: Clip) -> None:
        seen = [images[frame, clip.z] for frame in clip.frames]
        crop, found = label_clips([seen], clip.labelled, first_crop, cropper, runtime)
        labels[clip.labelled_frames, clip.z, *crop.in_image] = found

    runtime.map(label, plan_clips(frames, slices, anchor, settings))
    return labels
