"""The steps of post-processing, in order. Labels are `(frame, slice, y, x)`, and each step changes them in place."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.inference.postprocess.components import keep_heart
from cineseg.inference.postprocess.repair import (
    Cavities,
    count_pixels,
    is_lv_or_myocardium,
    measure_cavities,
    repair_chambers,
    seal_pinholes,
)
from cineseg.inference.postprocess.valve_plane import LEAST_FRAMES_FOR_FLICKER, above_base
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag

FRAMES_PER_BATCH = 32  # bounds the memory that a long cine takes


def clean(labels: NDArray[np.uint8], rv_above_base: bool = False) -> NDArray[np.float64]:
    """Cleans the labels, and returns the fraction that it removed from each frame.

    That is the fraction of all labelled pixels, or of the LV cavity if that is larger, since the EF depends on it.

    Args:
        rv_above_base: Keep the RV in slices above the LV's base.
    """
    # Only the box around the labels is worked on, in a contiguous copy with a blank border.
    x, y, width, height = cv2.boundingRect(labels.max(axis=(0, 1)))
    if not width:
        return np.zeros(len(labels))
    box = labels[..., y : y + height, x : x + width]
    heart = np.zeros((*labels.shape[:2], height + 2, width + 2), np.uint8)
    heart[..., 1:-1, 1:-1] = box

    cavities = _measure_cavities(heart)
    labelled_before = count_pixels(heart)
    cavity_before = cavities.area_pixels.sum(axis=1)

    bridge_dropouts(heart, cavities)
    clear_above_base(heart, cavities, keep_rv=rv_above_base)
    for batch in _batches(heart):
        keep_heart(batch)
        repair_chambers(_as_images(batch))
        seal_pinholes(_as_images(batch))
    box[:] = heart[..., 1:-1, 1:-1]

    cavity_after = np.array([np.count_nonzero(volume == Structure.LV.value) for volume in heart])
    return np.maximum(_fraction_lost(labelled_before, count_pixels(heart)), _fraction_lost(cavity_before, cavity_after))


def removal_flags(removed: NDArray[np.float64], max_fraction: float = 0.15) -> list[Flag]:
    """A warning for the worst frame if `clean` removed much."""
    frame = int(removed.argmax())
    if removed[frame] <= max_fraction:
        return []
    found = f"Post-processing removed {removed[frame]:.0%} of the LV cavity or of all labels in frame {frame}."
    return [make_flag("much_cleaned", found, frame=frame)]


def bridge_dropouts(
    labels: NDArray[np.uint8],
    cavities: Cavities,
    min_area_fraction: float = 0.75,
    min_frames: int = LEAST_FRAMES_FOR_FLICKER,
) -> None:
    """An image that loses much of its LV cavity for one frame, as under an artefact, takes the next frame's labels.

    With `min_frames` to a beat, no true cavity falls below `min_area_fraction` of its area in both neighbouring frames.
    A frame that has lost it in every slice stays as it is, for the measures to flag. `cavities` is updated too.
    """
    if len(labels) < min_frames:
        return
    area = cavities.area_pixels
    previous_area, next_area = np.roll(area, 1, axis=0), np.roll(area, -1, axis=0)
    is_dropout = area < min_area_fraction * np.minimum(previous_area, next_area)
    frame_has_sound_slice = (~is_dropout & (area > 0)).any(axis=1, keepdims=True)

    frames, slices = np.nonzero(is_dropout & frame_has_sound_slice)
    next_frames = (frames + 1) % len(labels)
    for values in (labels, cavities.area_pixels, cavities.closed_fraction):
        values[frames, slices] = values[next_frames, slices]


def clear_above_base(labels: NDArray[np.uint8], cavities: Cavities, keep_rv: bool = False) -> None:
    """Clears the images that lie above the LV's base, where the network has labelled the atria."""
    is_above = above_base(cavities.area_pixels, cavities.closed_fraction)
    if keep_rv:
        images = labels[is_above]
        images[is_lv_or_myocardium(images)] = Structure.BACKGROUND
        labels[is_above] = images
    else:
        labels[is_above] = Structure.BACKGROUND


def _measure_cavities(labels: NDArray[np.uint8]) -> Cavities:
    """With arrays `(frame, slice)`."""
    parts = [measure_cavities(_as_images(batch)) for batch in _batches(labels)]
    return Cavities(
        area_pixels=np.concatenate([part.area_pixels for part in parts]).reshape(labels.shape[:2]),
        closed_fraction=np.concatenate([part.closed_fraction for part in parts]).reshape(labels.shape[:2]),
    )


def _batches(labels: NDArray[np.uint8]) -> list[NDArray[np.uint8]]:
    return [labels[start : start + FRAMES_PER_BATCH] for start in range(0, len(labels), FRAMES_PER_BATCH)]


def _as_images(labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A view `(image, y, x)`."""
    return labels.reshape(-1, *labels.shape[2:])


def _fraction_lost(before: NDArray, after: NDArray) -> NDArray[np.float64]:
    return (before - after) / np.maximum(before, 1)
