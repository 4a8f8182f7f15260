"""Which neighbouring frames a correction carries to, and how strongly."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from cineseg.inference.fractions import MAX_FRAMES_IN_A_BEAT


class Neighbour(NamedTuple):
    """`weight` falls from 1 at the corrected frame to 0 at `end`, the first frame on this side that stays as it is."""

    frame: int
    weight: float
    end: int


def neighbours(frame: int, frame_count: int, fixed: Collection[int], reach_in_beats: float) -> Iterator[Neighbour]:
    """On both sides, as far as the reach or the first of the `fixed` frames. A single beat is a closed cycle."""
    is_cycle = frame_count <= MAX_FRAMES_IN_A_BEAT
    reach = round(reach_in_beats * min(frame_count, MAX_FRAMES_IN_A_BEAT))
    has_other_fixed_frame = bool(set(fixed) - {frame})
    reach = min(reach, frame_count - 1 if has_other_fixed_frame else frame_count // 2)  # the sides must not overlap
    for direction in (1, -1):
        side = [frame + direction * distance for distance in range(1, reach + 1)]
        side = [at % frame_count for at in side if is_cycle or 0 <= at < frame_count]
        length = next((count for count, at in enumerate(side, 1) if at in fixed), len(side))
        for distance in range(1, length):
            yield Neighbour(side[distance - 1], 1 - distance / length, side[length - 1])
