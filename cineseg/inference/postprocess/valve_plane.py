"""Decides which slices lie above the base of the ventricles. Arrays are `(frame, slice)`."""

import numpy as np
from numpy.typing import NDArray

# The usual reading rule: a basal slice belongs to the LV if muscle surrounds at least half of the cavity.
# The limit lies a little lower, because the open side of a predicted cavity is ragged and so counts for more.
LEAST_WALL_SHARE = 0.4
# An end of the LV whose cavity has this share of the widest slice's area is the base.
BASAL_AREA_SHARE = 0.5
# With this many frames to a beat, no slice belongs to the LV for one frame alone.
LEAST_FRAMES_FOR_FLICKER = 15


def _beyond_last_walled(areas: NDArray[np.intp], wall_shares: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Each frame's own verdict on the slices at the stack's end.

    A lone slice whose wall does not quite close is the atrium. Open slices between runs of walled ones stay, so
    that a thin wall never opens a gap.
    """
    walled = wall_shares > LEAST_WALL_SHARE
    in_company = np.zeros_like(walled)
    in_company[:, 1:] = walled[:, :-1]
    in_company[:, :-1] |= walled[:, 1:]
    inside = walled & (in_company | (wall_shares == 1))
    last = inside.shape[1] - 1 - inside[:, ::-1].argmax(1)[:, None]
    is_base = np.take_along_axis(areas, last, 1) >= BASAL_AREA_SHARE * (areas * inside).max(1, keepdims=True)
    return is_base & (np.arange(inside.shape[1]) > last)


def _follow_contraction(above: NDArray[np.bool_], areas: NDArray[np.intp]) -> None:
    """Mends verdicts that flicker: the base descends as the LV empties, so a slice leaves it below some volume.

    That volume is the one that agrees with the most frames. A frame is given back only if it has a cavity to give.
    """
    order = np.argsort(areas[:, ~above.any(0)].sum(1), kind="stable")
    for z in np.flatnonzero(above.any(0) & ~above.all(0)):
        verdicts, cavity = above[order, z], areas[order, z]
        agreement = np.cumsum([0, *np.where(verdicts, 1, -1)])
        has_cavity = ~verdicts | (cavity >= BASAL_AREA_SHARE * np.median(cavity[~verdicts]))
        above[order, z] = (np.arange(len(order)) < agreement.argmax()) | ~has_cavity
    if len(above) >= LEAST_FRAMES_FOR_FLICKER:
        above |= np.roll(above, 1, axis=0) & np.roll(above, -1, axis=0)
    np.logical_or.accumulate(above, axis=1, out=above)


def above_base(areas: NDArray[np.intp], wall_shares: NDArray[np.float64]) -> NDArray[np.bool_]:
    """From the LV cavity's area in each image, and the share of its border that is wall. Either end may be the base."""
    result = np.zeros(areas.shape, bool)
    for step in (1, -1):
        above = _beyond_last_walled(areas[:, ::step], wall_shares[:, ::step])
        if len(above) > 1:
            _follow_contraction(above, areas[:, ::step])
        result |= above[:, ::step]
    return result
