"""Scans into stacks, ranked by how likely each is the short-axis cine."""

import re
from dataclasses import dataclass
from functools import cached_property
from statistics import median, median_high
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from data_prep import anatomy
from data_prep.geometry import LPS_TO_RAS
from data_prep.grouping import clustered
from data_prep.readers.dicom.header import SAME_POSITION_MM, same_grid
from data_prep.readers.dicom.scans import Scan

MIN_STACK_SLICES = 3
SAME_SLICE_THICKNESS_FRACTION = 0.7  # a repeat in a new series may have been planned this far to the side
SAME_HEART_RATE_RATIO = 1.25
MAX_REPEATED_FRACTION = 0.5  # where more of the slices were scanned again, a second stack begins
ALONG_SCANNER_AXIS_COSINE = 0.999
STRESS_OR_CONTRAST = re.compile(r"stress|dobut|adeno|exerc|post|\bgad|\bgd\b")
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

    def slice_name(self, scan: Scan) -> str:
        """For messages."""
        return f"the slice at {self.depth_mm(scan):.1f} mm (series {scan.series})"

    @property
    def series(self) -> tuple[int, ...]:
        return tuple(sorted({scan.series for scan in self.scans}))

    @property
    def has_few_slices(self) -> bool:
        return len(self.scans) < MIN_STACK_SLICES

    @property
    def faces_apex(self) -> bool:
        """Whether the slices are angled like a usual short-axis stack."""
        normal_ras = LPS_TO_RAS[:3, :3] @ self.normal
        cosine = abs(normal_ras @ anatomy.APEX_DIRECTION_RAS)
        return bool(cosine > np.cos(np.radians(anatomy.USUAL_SHORT_AXIS_TILT_DEG)))

    @property
    def is_long_axis(self) -> bool:
        """By its description, or as one or two slices that were planned on the heart in another direction."""
        description = self.scans[0].description
        if SHORT_AXIS.search(description) or (self.faces_apex and not self.has_few_slices):
            return False
        if LONG_AXIS.search(description):
            return True
        is_oblique = np.abs(self.normal).max() < ALONG_SCANNER_AXIS_COSINE
        return bool(is_oblique and self.has_few_slices and not self.faces_apex)


class State(NamedTuple):
    """How a scan differs from an original one at rest."""

    described_as_stress_or_contrast: bool
    has_contrast_agent: bool
    is_processed_copy: bool

    @classmethod
    def of(cls, scan: Scan) -> "State":
        return cls(
            described_as_stress_or_contrast=bool(STRESS_OR_CONTRAST.search(scan.description)),
            has_contrast_agent=scan.header.text("ContrastBolusAgent").upper() not in ("", "NONE"),
            is_processed_copy=scan.header.text("ImageType").startswith("DERIVED"),
        )


def series_text(series: tuple[int, ...]) -> str:
    """As `--series` takes it."""
    return ",".join(map(str, series))


def find_stacks(scans: list[Scan]) -> list[Stack]:
    """Best first: with three slices or more, facing the apex, with the most slices, at rest, and the earliest."""

    def rank(stack: Stack) -> tuple[object, ...]:
        is_altered = any(State.of(stack.scans[0]))
        start = min(scan.order for scan in stack.scans)
        return stack.has_few_slices, not stack.faces_apex, -len(stack.scans), is_altered, start

    stacks = []
    for one_protocol in clustered(scans, same_protocol):
        for sweep in _split_into_sweeps(one_protocol):
            stacks += _stacks_of(sweep)
    return sorted(stacks, key=rank)


def same_protocol(one: Scan, other: Scan) -> bool:
    same_sequence = _sequence_name(one) == _sequence_name(other)
    return same_sequence and State.of(one) == State.of(other) and same_grid(one.header, other.header)


def _sequence_name(scan: Scan) -> str:
    """Without its digits, which count the lines per heartbeat and may change from slice to slice."""
    return re.sub(r"\d", "", scan.header.text("SequenceName", "PulseSequenceName"))


def _distance_mm(one: Scan, other: Scan) -> float:
    """Along the normal."""
    return abs(float((one.position_mm - other.position_mm) @ one.normal))


def _show_same_slice(one: Scan, other: Scan) -> bool:
    same_series_uid = one.header.text("SeriesInstanceUID") == other.header.text("SeriesInstanceUID")
    if same_series_uid and one.series == other.series:
        return _distance_mm(one, other) < SAME_POSITION_MM
    return _distance_mm(one, other) < SAME_SLICE_THICKNESS_FRACTION * one.thickness_mm


def _last_of_each_slice(scans: list[Scan]) -> list[Scan]:
    kept: list[Scan] = []
    for scan in reversed(scans):
        if not any(_show_same_slice(scan, later) for later in kept):
            kept.append(scan)
    return kept


def _count_slices(scans: list[Scan]) -> int:
    return len(_last_of_each_slice(scans))


def _split_into_sweeps(scans: list[Scan]) -> list[list[Scan]]:
    """Cuts scans, which are in order of time, wherever the heart was covered anew."""
    slices = _count_slices(scans)
    if slices in (1, len(scans)):
        return _split_interleaved(scans)
    by_number = sorted(scans, key=lambda scan: scan.number)  # two series may share their clock times
    for ordered in (scans, by_number):
        if cut := _start_of_second_sweep(ordered, slices):
            before = sorted(ordered[:cut], key=lambda scan: scan.order)
            after = sorted(ordered[cut:], key=lambda scan: scan.order)
            return _split_into_sweeps(before) + _split_into_sweeps(after)
    return [scans]


def _start_of_second_sweep(scans: list[Scan], slices: int) -> int | None:
    """The cut with the most slices on both sides of it; None if those are too few for a second stack."""
    repeated = {cut: _count_slices(scans[:cut]) + _count_slices(scans[cut:]) - slices for cut in range(1, len(scans))}
    most_repeated = max(repeated.values())
    if most_repeated <= MAX_REPEATED_FRACTION * slices:
        return None
    cuts = [cut for cut, count in repeated.items() if count == most_repeated]
    pause_s = {cut: abs(scans[cut].clock_s - scans[cut - 1].clock_s) for cut in cuts}

    def evidence(cut: int) -> tuple[bool, bool, int]:
        """A new series, a pause far longer than the others, and the jump back to the other end of the heart."""
        before, after = scans[cut - 1], scans[cut]
        has_long_pause = all(pause_s[cut] > 2 * pause_s[other] for other in cuts if other != cut)
        return before.series != after.series, has_long_pause, round(_distance_mm(after, before))

    return max(cuts, key=evidence)


def _split_interleaved(scans: list[Scan]) -> list[list[Scan]]:
    """Two stacks with wide gaps can lie between each other's slices: each is evenly spaced, but not both together."""
    depths_mm = [float(scan.position_mm @ scans[0].normal) for scan in scans]
    if len(scans) < 2 * MIN_STACK_SLICES or _are_evenly_spaced(depths_mm):
        return [scans]
    for cut in range(MIN_STACK_SLICES, len(scans) - MIN_STACK_SLICES + 1):
        first, second = sorted(depths_mm[:cut]), sorted(depths_mm[cut:])
        overlap_by_two_slices = first[1] < second[-1] and second[1] < first[-1]
        if overlap_by_two_slices and _are_evenly_spaced(first) and _are_evenly_spaced(second):
            return [scans[:cut], scans[cut:]]
    return [scans]


def _are_evenly_spaced(depths_mm: list[float]) -> bool:
    gaps_mm = np.diff(sorted(depths_mm))
    return bool(np.ptp(gaps_mm) < SAME_POSITION_MM)


def _stacks_of(sweep: list[Scan]) -> list[Stack]:
    """One stack, unless some slices were scanned again at a much higher heart rate: that is stress, not a repeat."""
    frames = median_high(len(scan.images) for scan in sweep)
    under_stress = _repeats_under_stress(sweep, frames)
    at_rest = [scan for scan in sweep if scan not in under_stress]
    complete_last = sorted(at_rest, key=lambda scan: len(scan.images) == frames)  # an aborted repeat replaces nothing
    kept = _last_of_each_slice(complete_last)
    kept.sort(key=lambda scan: float(scan.position_mm @ at_rest[0].normal))
    stack = Stack(kept, replaced=[scan for scan in at_rest if scan not in kept])
    return [stack, *_stacks_of(under_stress)] if under_stress else [stack]


def _repeats_under_stress(sweep: list[Scan], frames: int) -> list[Scan]:
    usual_ms = median(scan.heartbeat_ms for scan in sweep)
    under_stress = []
    for index, scan in enumerate(sweep):
        first = next((earlier for earlier in sweep[:index] if _show_same_slice(scan, earlier)), None)
        if first is None or len(scan.images) < frames:
            continue
        at_rest_ms = min(usual_ms, first.heartbeat_ms)
        if 0 < scan.heartbeat_ms < at_rest_ms / SAME_HEART_RATE_RATIO:
            under_stress.append(scan)
    return under_stress
