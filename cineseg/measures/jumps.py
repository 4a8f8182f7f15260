"""Jumps in a ventricle's volume curve, which would make its peak rates wrong."""

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import flag_thresholds
from cineseg.measures.cycle import MIN_CURVE_FRAMES
from cineseg.measures.sections import STRUCTURE_NAMES, Sections, inner_slices
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag

MAX_EJECTION_RATE = {
    Structure.LV: flag_thresholds.MAX_LV_EJECTION_RATE,
    Structure.RV: flag_thresholds.MAX_RV_EJECTION_RATE,
}


def jump_flags(sections: Sections, structure: Structure, min_frames: int = MIN_CURVE_FRAMES) -> list[Flag]:
    """A flag for the worst jump, if there is one.

    A frame's volume may differ from the mean of its two neighbours by as much as the fastest ejection moves in one
    frame. More is a warning if it reverses in the next frame or comes from the inner slices. Otherwise it is a note,
    because the valve passing through a slice that counts whole makes such a step in experts' labels too.
    """
    frames = _frames_to_judge(sections)
    if sections.frame_count < min_frames or not frames.size:
        return []
    limit_ml = _largest_plausible_change_ml(sections, structure)
    disc_ml = sections.discs.counted_ml[structure]
    before, now, after = disc_ml[:, frames - 1], disc_ml[:, frames], disc_ml[:, frames + 1]
    deviation_ml = now - (before + after) / 2  # (slice, judged frame)

    # 1. A jump: the volume spikes, or changes in slices that no valve passes through.
    is_inner = _is_inner(has_cavity=before + now + after > 0)
    inner_deviation_ml = abs((deviation_ml * is_inner).sum(axis=0))
    jump_ml = np.maximum(_spike_ml(before, now, after), inner_deviation_ml)
    if jump_ml.max() > limit_ml:
        index, frame = _place_of_worst(jump_ml, deviation_ml, frames)
        found = f"{_describe_jump(sections, structure, frame)}, mostly in slice {index}."
        return [make_flag("volume_jump", found, slice=index, frame=frame)]

    # 2. A step: any other deviation, which comes from an end slice.
    step_ml = abs(deviation_ml.sum(axis=0))
    if step_ml.max() > limit_ml:
        index, frame = _place_of_worst(step_ml, deviation_ml, frames)
        found = f"{_describe_jump(sections, structure, frame)}, where the cavity enters or leaves end slice {index}."
        return [make_flag("volume_step", found, slice=index, frame=frame)]
    return []


def _frames_to_judge(sections: Sections) -> NDArray[np.intp]:
    """Those that have an LV, as their two neighbours do."""
    has_lv = sections.has_lv
    return 1 + np.flatnonzero(has_lv[:-2] & has_lv[1:-1] & has_lv[2:])


def _largest_plausible_change_ml(sections: Sections, structure: Structure) -> float:
    """What the fastest ejection moves in one frame."""
    largest_volume_ml = sections.volume_ml[structure].max()
    frames_per_beat = min(sections.frame_count, flag_thresholds.FRAMES_FOR_SMALLEST_JUMP)
    return float(largest_volume_ml * MAX_EJECTION_RATE[structure] / frames_per_beat)


def _is_inner(has_cavity: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`(slice, frame)`. With under 3 slices, the cine does not show the cavity's ends, so every slice counts."""
    return inner_slices(has_cavity) if len(has_cavity) >= 3 else np.ones_like(has_cavity)


def _spike_ml(before: NDArray, now: NDArray, after: NDArray) -> NDArray[np.float64]:
    """How far each frame's volume lies outside the range of its two neighbours'."""
    neighbours_ml = np.array([before.sum(axis=0), after.sum(axis=0)])
    volume_ml = now.sum(axis=0)
    return abs(volume_ml - volume_ml.clip(neighbours_ml.min(axis=0), neighbours_ml.max(axis=0)))


def _place_of_worst(size_ml: NDArray, deviation_ml: NDArray, frames: NDArray) -> tuple[int, int]:
    """The slice that deviates most in the frame of the largest size, and that frame."""
    worst = size_ml.argmax()
    return int(abs(deviation_ml[:, worst]).argmax()), int(frames[worst])


def _describe_jump(sections: Sections, structure: Structure, frame: int) -> str:
    """The larger of the changes into and out of the frame, in mL if the cine has true volumes."""
    volume_ml = sections.volume_ml[structure]
    change_ml = abs(np.diff(volume_ml[frame - 1 : frame + 2])).max()
    if sections.is_stack and sections.cine.spacing_known:
        amount = f"{change_ml:.0f} mL"
    else:
        amount = f"{change_ml / volume_ml.max():.0%} of its maximum"
    quantity = "volume" if sections.is_stack else "area"
    return f"{STRUCTURE_NAMES[structure]} {quantity} jumps by {amount} at frame {frame}"
