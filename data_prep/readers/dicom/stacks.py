"""Scans into stacks, ranked by how likely each is the short-axis cine."""

import re
from dataclasses import dataclass
from functools import cached_property
from statistics import median, median_high

import numpy as np
from numpy.typing import NDArray

from data_prep.readers.dicom.scans import SAME_POSITION_MM, Scan, clustered, same_grid

# The LV's long axis in LPS: left, forwards and down. Axial, coronal and sagittal normals are over 49 degrees off.
USUAL_LONG_AXIS = np.array([0.6, -0.65, -0.46])
SHORT_AXIS_COSINE = 0.75
MIN_STACK_SLICES = 3
SAME_SLICE_THICKNESSES = 0.7
USUAL_THICKNESS_MM = 8.0
SAME_HEART_RATE_RATIO = 1.25
ALTERED_STATE = re.compile(r"stress|dobut|adeno|exerc|post|\bgad|\bgd\b")
LONG_AXIS = re.compile(r"(?<!\d)[234] ?ch|\blax|\b[hv]la\b|[lr]vot|long.?axis")
SHORT_AXIS = re.compile(r"\bsax?\d*\b|short")


@dataclass(eq=False)
class Stack:
    """`scans` are in order along the normal. `replaced` are other scans of the same slices."""

    scans: list[Scan]
    replaced: list[Scan]

    @property
    def normal(self) -> NDArray[np.float64]:
        return self.scans[0].normal

    def depth_mm(self, scan: Scan) -> float:
        return float(scan.position_mm @ self.normal)

    @cached_property
    def depths_mm(self) -> NDArray[np.float64]:
        return np.array([self.depth_mm(scan) for scan in self.scans])

    @property
    def series(self) -> tuple[int, ...]:
        return tuple(sorted({scan.series for scan in self.scans}))

    @property
    def faces_short_axis(self) -> bool:
        return bool(abs(self.normal @ USUAL_LONG_AXIS) > SHORT_AXIS_COSINE)

    @property
    def is_long_axis(self) -> bool:
        """By its description, or as one or two slices that were planned on the heart in another direction."""
        if self.faces_short_axis and len(self.scans) >= MIN_STACK_SLICES:
            return False
        words = self.scans[0].words
        planned = np.abs(self.normal).max() < 0.999 and len(self.scans) < MIN_STACK_SLICES
        return not SHORT_AXIS.search(words) and bool(LONG_AXIS.search(words) or (planned and not self.faces_short_axis))


def series_text(series: tuple[int, ...]) -> str:
    """As `--series` takes it."""
    return ",".join(map(str, series))


def find_stacks(scans: list[Scan]) -> list[Stack]:
    """Best first: a true stack, facing the apex, with the most slices, at rest, and the earliest of those."""
    stacks = []
    for alike in clustered(scans, same_protocol):
        for visit in _split_visits(alike):
            stacks += _stacks_of(visit)
    return sorted(
        stacks,
        key=lambda stack: (
            len(stack.scans) < MIN_STACK_SLICES,
            not stack.faces_short_axis,
            -len(stack.scans),
            any(_state(stack.scans[0])),
            min(scan.order for scan in stack.scans),
        ),
    )


def _state(scan: Scan) -> tuple[bool, bool, bool]:
    """Whether it is described as under stress or after contrast, records an agent, or is a processed copy."""
    agent = scan.header.text("ContrastBolusAgent").upper() not in ("", "NONE")
    return bool(ALTERED_STATE.search(scan.words)), agent, scan.header.text("ImageType").startswith("DERIVED")


def same_protocol(one: Scan, other: Scan) -> bool:
    # The digits of a sequence's name count the lines a heartbeat, which may change from slice to slice.
    names = {re.sub(r"\d", "", scan.header.text("SequenceName", "PulseSequenceName")) for scan in (one, other)}
    return len(names) == 1 and _state(one) == _state(other) and same_grid(one.header, other.header)


def _overlap(one: Scan, other: Scan) -> bool:
    """Whether two scans show the same slice. A repeat in a new series may have been planned a little to the side."""
    reach_mm = SAME_SLICE_THICKNESSES * (one.header.number("SliceThickness") or USUAL_THICKNESS_MM)
    one_series = len({(scan.series, scan.header.text("SeriesInstanceUID")) for scan in (one, other)}) == 1
    return bool(
        abs((one.position_mm - other.position_mm) @ one.normal) < (SAME_POSITION_MM if one_series else reach_mm)
    )


def _latest(scans: list[Scan]) -> list[Scan]:
    """The last scan of each slice."""
    kept: list[Scan] = []
    for scan in reversed(scans):
        if not any(_overlap(scan, other) for other in kept):
            kept.append(scan)
    return kept


def _split_visits(scans: list[Scan]) -> list[list[Scan]]:
    """Cuts scans, which are in order of time, wherever the heart was covered anew."""
    slices = len(_latest(scans))
    if slices in (1, len(scans)):
        return _split_interleaved(scans)
    for ordered in (scans, sorted(scans, key=lambda scan: scan.order[1:])):  # two series may share their clock times
        if cut := _best_cut(ordered, slices):
            parts = (sorted(part, key=lambda scan: scan.order) for part in (ordered[:cut], ordered[cut:]))
            return [visit for part in parts for visit in _split_visits(part)]
    return [scans]


def _best_cut(scans: list[Scan], slices: int) -> int:
    """Where a second stack begins, or 0 if no more than half of the slices are on both sides of any cut."""
    covered = {cut: len(_latest(scans[:cut])) + len(_latest(scans[cut:])) for cut in range(1, len(scans))}
    if max(covered.values()) <= 1.5 * slices:
        return 0
    cuts = [cut for cut, count in covered.items() if count == max(covered.values())]
    pause_s = {cut: abs(scans[cut].order[0] - scans[cut - 1].order[0]) for cut in cuts}

    def evidence(cut: int) -> tuple[bool, bool, int]:
        """A new series, a pause far longer than the others, and the jump back to the other end of the heart."""
        before, after = scans[cut - 1 : cut + 1]
        paused = all(pause_s[cut] > 2 * pause_s[other] for other in cuts if other != cut)
        jump_mm = abs(float((after.position_mm - before.position_mm) @ after.normal))
        return before.series != after.series, paused, round(jump_mm)

    return max(cuts, key=evidence)


def _split_interleaved(scans: list[Scan]) -> list[list[Scan]]:
    """Two stacks with wide gaps can lie between each other's slices: each is evenly spaced, but not both together."""

    def even(part: list[Scan]) -> bool:
        gaps = np.diff(sorted(scan.position_mm @ scans[0].normal for scan in part))
        return bool(np.ptp(gaps) < SAME_POSITION_MM)

    if len(scans) >= 2 * MIN_STACK_SLICES and not even(scans):
        for cut in range(MIN_STACK_SLICES, len(scans) - MIN_STACK_SLICES + 1):
            first, second = scans[:cut], scans[cut:]
            depths = [sorted(scan.position_mm @ scans[0].normal for scan in part) for part in (first, second)]
            if depths[0][1] < depths[1][-1] and depths[1][1] < depths[0][-1] and even(first) and even(second):
                return [first, second]
    return [scans]


def beat_ms(scan: Scan) -> float:
    """The length of the heartbeat, or 0 if nothing tells."""
    return scan.rr_interval_ms or (scan.frame_time_ms or 0) * len(scan.images)


def _stacks_of(visit: list[Scan]) -> list[Stack]:
    """One stack, unless some slices were scanned again at quite another heart rate: that is stress, not a repeat."""
    frames = median_high(len(scan.images) for scan in visit)
    usual_ms = median(beat_ms(scan) for scan in visit)

    def stressed(index: int, scan: Scan) -> bool:
        earlier = [other for other in visit[:index] if _overlap(scan, other)]
        faster_than_ms = min([usual_ms, *map(beat_ms, earlier[:1])]) / SAME_HEART_RATE_RATIO
        return bool(earlier) and len(scan.images) >= frames and 0 < beat_ms(scan) < faster_than_ms

    others = [scan for index, scan in enumerate(visit) if stressed(index, scan)]
    visit = [scan for scan in visit if scan not in others]
    kept = _latest(sorted(visit, key=lambda scan: len(scan.images) == frames))  # an aborted repeat replaces nothing
    kept.sort(key=lambda scan: float(scan.position_mm @ visit[0].normal))
    return [Stack(kept, [scan for scan in visit if scan not in kept]), *(_stacks_of(others) if others else [])]
