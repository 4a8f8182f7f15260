"""Whether the frames hold one heartbeat that all slices share, and whether they cover all of it."""

from dataclasses import dataclass

import numpy as np

from cineseg.measures import flag_thresholds
from cineseg.measures.sections import Sections
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag

USUAL_ES_IN_BEATS = 0.4  # after the R wave


@dataclass(frozen=True)
class Rhythm:
    """How the slices' LV areas rise and fall, judged by their strongest Fourier harmonic.

    Attributes:
        beats: The number of heartbeats in the frames.
        synchrony: 1 if all slices beat together, near 0 if their phases are random.
        neighbour_synchrony: The same for each slice and the next; negative if they beat against each other.
        trigger_synchrony: The same for the slices and a beat that starts in frame 0, as gating makes it.
    """

    beats: int = 1
    synchrony: float = 1.0
    neighbour_synchrony: float = 1.0
    trigger_synchrony: float = 1.0

    @property
    def slices_in_step(self) -> bool:
        """An aneurysm bulges while the base contracts, but only a lack of gating parts each slice from the next.

        Slices of a weak heart may agree less. Chance seldom makes them agree with both neighbour and trigger.
        """
        agree = max(self.synchrony, self.neighbour_synchrony) >= flag_thresholds.MIN_SYNCHRONY
        return agree or min(self.trigger_synchrony, self.neighbour_synchrony) >= flag_thresholds.MIN_TRIGGER_SYNCHRONY


def rhythm_of(sections: Sections, min_presence: float = 0.9) -> Rhythm:
    """Slices that the cavity enters and leaves, at the valve and the apex, would drown the rest.

    So a slice counts only if it holds the cavity in `min_presence` times as many frames as the best slice does.
    """
    area_mm2 = sections.area_mm2[Structure.LV][:, sections.has_lv]
    presence = (area_mm2 > 0).mean(axis=1)
    area_mm2 = area_mm2[presence >= min_presence * presence.max()]

    harmonics = np.fft.rfft(area_mm2)[:, 1:]  # (slice, beats - 1), without the mean
    nothing_moves = not harmonics.size or abs(harmonics).max() < 1e-6
    if nothing_moves:
        return Rhythm()
    strongest = int(abs(harmonics).sum(axis=0).argmax())

    # One complex number a slice: the amplitude and phase of its beat. In step, they add up without cancelling.
    waves = harmonics[:, strongest]
    synchrony = abs(waves.sum()) / abs(waves).sum()
    # The mean cosine of the phase difference between neighbours, weighted by their amplitudes.
    pairs = waves[1:] * waves[:-1].conj()
    neighbour_synchrony = pairs.real.sum() / abs(pairs).sum() if pairs.any() else 1.0
    # The part of their sum that is smallest at the usual time of ES.
    triggered_wave = -np.exp(-2j * np.pi * USUAL_ES_IN_BEATS)
    trigger_synchrony = (waves.sum() / triggered_wave).real / abs(waves).sum()
    return Rhythm(strongest + 1, float(synchrony), float(neighbour_synchrony), float(trigger_synchrony))


def why_ungated(rhythm: Rhythm) -> str | None:
    """What shows that this is not one gated heartbeat, if anything does."""
    if rhythm.beats > 1:
        return f"The frames hold about {rhythm.beats} beats, not one gated heartbeat."
    if not rhythm.slices_in_step:
        return f"The slices do not beat together (synchrony {rhythm.synchrony:.2f} of 1), as without gating."
    return None


def dyssynchrony_flags(rhythm: Rhythm, min_synchrony: float = flag_thresholds.MIN_SYNCHRONY) -> list[Flag]:
    if rhythm.synchrony >= min_synchrony:
        return []
    return [make_flag("dyssynchrony", f"Base and apex beat out of step (synchrony {rhythm.synchrony:.2f} of 1).")]


def incomplete_beat_flags(sections: Sections, *, max_end_gap: float = 0.25, min_span: float = 0.9) -> list[Flag]:
    """Prospective gating starts after the R wave and stops before the next, so the LV volume curve does not close.

    Args:
        max_end_gap: How far the last frame's volume may lie from the first's, as a fraction of the curve's range. A
            gap no larger than the curve's own steps is allowed too.
        min_span: The fraction of a recorded R-R interval that the frames must span.
    """
    volume_ml = sections.volume_ml[Structure.LV]
    largest, smallest = int(volume_ml.argmax()), int(volume_ml.argmin())
    steps_ml = np.diff(volume_ml)
    end_gap_ml = abs(volume_ml[-1] - volume_ml[0])
    is_unclosed = end_gap_ml > max(max_end_gap * np.ptp(volume_ml), abs(steps_ml).max())

    if is_unclosed and smallest in (0, sections.frame_count - 1):
        found = f"The LV is smallest in frame {smallest}, at one end of a volume curve that does not close."
        return [make_flag("misses_es", found, frame=smallest)]

    frame_time_ms, rr_interval_ms = sections.cine.frame_time_ms, sections.cine.rr_interval_ms
    span = sections.frame_count * frame_time_ms / rr_interval_ms if frame_time_ms and rr_interval_ms else 1.0
    starts_in_full_ejection = largest == 0 and steps_ml.argmin() == 0
    if is_unclosed:
        found = f"The first and last frame differ by {end_gap_ml / np.ptp(volume_ml):.0%} of the LV's stroke volume."
    elif starts_in_full_ejection:
        found = "The LV is already emptying at its fastest in frame 0."
    elif span < min_span:
        found = f"The frames span only {span:.0%} of the R-R interval."
    else:
        return []
    return [make_flag("misses_ed", found, frame=largest)]
