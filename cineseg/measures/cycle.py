"""The heartbeat: whether ED and ES can be given, which frames they are, and how long the beat takes."""

from dataclasses import dataclass

import numpy as np

from cineseg.measures.gating import dyssynchrony_flags, incomplete_beat_flags, rhythm_of, why_ungated
from cineseg.measures.overrule import overruled
from cineseg.measures.phases import (
    MIN_EF_PERCENT,
    Phases,
    can_be_phases,
    check_frames_have_lv,
    find_phases,
    moved_flags,
    volumes_at,
)
from cineseg.measures.sections import Sections
from data_prep.anatomy import HEARTBEAT_MS
from data_prep.cine import Cine, CineError, Structure
from data_prep.flags import Flag, Severity, make_flag

MIN_CURVE_FRAMES = 10  # fewer cannot follow ejection, which takes about a third of the beat
MS_PER_MINUTE = 60_000


@dataclass(frozen=True)
class Cycle:
    """What is known of the heartbeat.

    Attributes:
        phases: The LV's ED and ES. Both are unknown if a flag withholds them.
        spans_one_beat: Whether the frames cover one beat closely enough to take the heart rate from their duration.
        slices_in_step: Whether a frame shows the same phase in all slices, without which it has no volume.
    """

    phases: Phases
    flags: list[Flag]
    spans_one_beat: bool = False
    slices_in_step: bool = True


def find_cycle(sections: Sections, given: Phases, kept: Phases, *, trust_view: bool = False) -> Cycle:
    """ED and ES are the frames that the user has `given`, else those `kept` from before a correction, else found.

    `trust_view`, or giving both frames, overrules `ungated` and `no_beat`.
    """
    check_frames_have_lv(given, sections)
    if sections.frame_count == 1:
        return Cycle(given, [make_flag("single_frame", "There is only 1 frame, which shows no motion.")])
    overrule = trust_view or given.complete
    flags = []

    # 1. Do the frames hold one gated heartbeat?
    rhythm = rhythm_of(sections)
    is_ed_and_es = sections.frame_count == 2  # someone has picked them, so they are never refused as ungated
    ungated_reason = None if is_ed_and_es else why_ungated(rhythm)
    if ungated_reason is None:
        flags += dyssynchrony_flags(rhythm)
    elif overrule:
        flags.append(overruled("ungated", ungated_reason))
    else:
        ungated = make_flag("ungated", ungated_reason, severity="warning" if sections.is_stack else "note")
        return Cycle(Phases(), [ungated], slices_in_step=rhythm.slices_in_step)

    # 2. Which frames are ED and ES?
    phases, phase_flags = _choose_phases(sections, given, kept)
    flags += phase_flags
    if not phases.complete:
        return Cycle(Phases(), flags)

    # 3. Does the LV contract between them?
    lv_ef_percent = volumes_at(sections, Structure.LV, phases).ef_percent
    if lv_ef_percent < MIN_EF_PERCENT:
        found = f"The LV hardly contracts: it shrinks by only {lv_ef_percent:.1f}%."
        if overrule and lv_ef_percent > 0:
            flags.append(overruled("no_beat", found))
        elif given.known and lv_ef_percent <= 0:
            raise CineError(
                f"The LV does not shrink from frame {phases.ed} (ED) to frame {phases.es} (ES). Are the two swapped?"
            )
        else:
            return Cycle(Phases(), [*flags, make_flag("no_beat", found)])

    # 4. Do the frames cover the whole beat?
    if sections.frame_count < MIN_CURVE_FRAMES:
        return Cycle(phases, [*flags, make_flag("few_frames", f"There are only {sections.frame_count} frames.")])
    incomplete = incomplete_beat_flags(sections) if sections.has_lv.all() else []
    return Cycle(phases, flags + incomplete, spans_one_beat=rhythm.beats == 1 and not incomplete)


def _choose_phases(sections: Sections, given: Phases, kept: Phases) -> tuple[Phases, list[Flag]]:
    """The frames, and flags on how they were chosen. They stay unknown if they may be among frames without an LV."""
    fixed = given.filled_from(kept)
    kept_frames_fail = fixed != given and not can_be_phases(sections, Structure.LV, fixed)
    if kept_frames_fail:
        fixed = given

    flags = []
    if not sections.has_lv.all():
        missing = np.flatnonzero(~sections.has_lv).tolist()
        found = f"The LV is missing from {len(missing)} of {sections.frame_count} frames, first in frame {missing[0]}."
        severity: Severity = "note" if fixed.complete else "warning"
        flags.append(make_flag("frames_missing", found, severity=severity, frame=missing[0]))
        if not fixed.complete:
            return Phases(), flags

    extremes = find_phases(sections, Structure.LV)
    phases = fixed.filled_from(extremes)
    without_kept = given.filled_from(extremes)
    if given.known:
        flags.append(make_flag("frames_given", f"The user chose {given}."))
    if kept_frames_fail:
        flags += moved_flags(Structure.LV, given.filled_from(kept), phases)
    elif sections.has_lv.all() and phases != without_kept:
        flags.append(make_flag("frames_kept", f"The corrected labels alone would give {without_kept}, not {phases}."))
    return phases, flags


@dataclass(frozen=True)
class Timing:
    """Either is None if it is unknown or implausible. The frame time is None too if there are too few frames."""

    heart_rate_bpm: float | None
    frame_time_ms: float | None


def timing_of(cine: Cine, cycle: Cycle, min_frames: int = MIN_CURVE_FRAMES) -> Timing:
    """A beat lasts the recorded R-R interval, or else as long as frames that span one beat."""
    frame_count = cine.pixels.shape[3]
    duration_ms = frame_count * cine.frame_time_ms if cine.frame_time_ms else None
    beat_ms = cine.rr_interval_ms or (duration_ms if cycle.spans_one_beat else None)
    return Timing(
        heart_rate_bpm=MS_PER_MINUTE / beat_ms if beat_ms and beat_ms in HEARTBEAT_MS else None,
        frame_time_ms=cine.frame_time_ms if frame_count >= min_frames and duration_ms in HEARTBEAT_MS else None,
    )
