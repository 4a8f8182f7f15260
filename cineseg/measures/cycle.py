"""The heartbeat: whether the frames hold exactly one, where it turns, and how long it takes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import limits
from cineseg.measures.sections import Sections
from cineseg.measures.volumetry import ejection_fraction_percent
from data_prep.cine import Cine, CineError, Flag, Structure

MIN_CURVE_FRAMES = 10  # fewer cannot follow ejection, which takes about a third of the beat
MANY_SLICES = 6
BEAT_RANGE_MS = (250.0, 2000.0)
MIN_EF_PERCENT = 3.0  # less is the noise of labels on a still image
MIN_COVERAGE = 0.9
MAX_SEAM_SHARE = 0.25  # of the stroke volume, between the last frame and the first


@dataclass(frozen=True)
class Cycle:
    """`whole` says that the frames span one beat closely enough to time it; `in_step` that the slices share it."""

    ed: int | None = None
    es: int | None = None
    flags: tuple[Flag, ...] = ()
    whole: bool = False
    in_step: bool = True


def rhythm(sections: Sections) -> tuple[int, float, float]:
    """The number of beats in the frames, how far all slices beat together, and how far neighbours do (at most 1).

    All come from the strongest harmonic of the slices' LV areas. Slices that the cavity enters and leaves, at the
    valve and the apex, would drown the rest and are left out.
    """
    area_mm2 = sections.area_mm2[Structure.LV][:, sections.labelled]
    presence = (area_mm2 > 0).mean(axis=1)
    harmonics = np.fft.rfft(area_mm2[presence >= 0.9 * presence.max()])[:, 1:]
    if not harmonics.size or abs(harmonics).max() < 1e-6:
        return 1, 1.0, 1.0
    strongest = int(abs(harmonics).sum(axis=0).argmax())
    waves = harmonics[:, strongest]
    pairs = waves[1:] * waves[:-1].conj()
    neighbours = pairs.real.sum() / abs(pairs).sum() if pairs.any() else 1
    return strongest + 1, float(abs(waves.sum()) / abs(waves).sum()), float(neighbours)


def _extremes(sections: Sections) -> tuple[int, int]:
    """The frames of the largest and smallest LV, judged by the slices that hold it throughout if they show the beat.

    Whether the basal slice counts can flip from frame to frame, and that outweighs the flat top of the curve. The
    first and last of those slices are the least sure, and are left out too where there are enough.
    """
    discs_ml = sections.disc_ml[Structure.LV]
    steady = discs_ml[discs_ml.all(axis=1)]
    volume_ml, steady_ml = discs_ml.sum(axis=0), (steady[1:-1] if len(steady) >= MANY_SLICES else steady).sum(axis=0)
    ed, es = int(steady_ml.argmax()), int(steady_ml.argmin())
    if volume_ml[ed] and ejection_fraction_percent(volume_ml[ed], volume_ml[es]) >= MIN_EF_PERCENT:
        return ed, es
    return int(volume_ml.argmax()), int(volume_ml.argmin())


def check_frames(frames: int, ed: int | None, es: int | None) -> None:
    for name, frame in (("ED", ed), ("ES", es)):
        if frame is not None and not 0 <= frame < frames:
            raise CineError(f"{name} frame {frame} does not exist. The frames count from 0 to {frames - 1}.")
    if ed is not None and ed == es:
        raise CineError(f"Frame {ed} cannot be both ED and ES.")


def find_cycle(sections: Sections, ed: int | None, es: int | None) -> Cycle:
    """ED and ES are the frames of the largest and smallest LV, unless they are given."""
    volume_ml, labelled = sections.volume_ml[Structure.LV], sections.labelled
    for frame in (ed, es):
        if frame is not None and not labelled[frame]:
            raise CineError(f"Frame {frame} has no LV cavity, so it cannot be ED or ES. Choose a labelled frame.")
    if len(volume_ml) == 1:
        message = "One frame shows no motion, so there is no ejection fraction, and its phase is unknown unless given."
        return Cycle(ed, es, (Flag("single_frame", "note", message),))

    beats, synchrony, neighbours = rhythm(sections)
    # An aneurysm bulges while the base contracts, but only a lack of gating parts each slice from the next.
    in_step = max(synchrony, neighbours) >= limits.MIN_SYNCHRONY
    if beats > 1 or not in_step:
        found = f"The frames hold about {beats} beats" if beats > 1 else "The slices do not beat together"
        message = f"{found}. This is not one gated heartbeat, so there is no ED, ES or ejection fraction."
        stack = len(sections.positions_mm) > 1
        return Cycle(flags=(Flag("ungated", "warning" if stack else "note", message),), in_step=in_step)

    flags = []
    if synchrony < limits.MIN_SYNCHRONY:
        message = "Base and apex beat out of step: either the wall is dyskinetic, or the gating failed."
        flags.append(Flag("dyssynchrony", "warning", message))
    if not labelled.all():
        fixed = ed is not None and es is not None
        message = f"The LV is missing from {np.sum(~labelled)} of {len(labelled)} frames."
        message += "" if fixed else " ED or ES may be among them: correct the labels, or give both frames."
        flags.append(Flag("frames_missing", "note" if fixed else "warning", message, frame=int(labelled.argmin())))
        if not fixed:
            return Cycle(flags=tuple(flags))
    given = " and ".join(name for name, frame in (("ED", ed), ("ES", es)) if frame is not None)
    if given:
        flags.append(Flag("frames_given", "note", f"The user chose the frame of {given}."))
    largest, smallest = _extremes(sections)
    ed, es = largest if ed is None else ed, smallest if es is None else es
    if ejection_fraction_percent(volume_ml[ed], volume_ml[es]) < MIN_EF_PERCENT:
        if given:
            raise CineError(f"The LV does not shrink from frame {ed} (ED) to frame {es} (ES). Are the two swapped?")
        return Cycle(flags=(Flag("no_beat", "warning", "The LV hardly changes, so there is no ejection fraction."),))
    if len(volume_ml) < MIN_CURVE_FRAMES:
        message = f"{len(volume_ml)} frames may miss ED and ES, and give no rates."
        return Cycle(ed, es, (*flags, Flag("few_frames", "note", message)))
    coverage = _coverage_flag(volume_ml, sections.cine) if labelled.all() else None
    return Cycle(ed, es, (*flags, coverage) if coverage else tuple(flags), whole=coverage is None)


def _coverage_flag(volume_ml: NDArray, cine: Cine) -> Flag | None:
    """Prospective gating starts after the R wave and stops before the next, so the curve does not close."""
    last, falls = len(volume_ml) - 1, -np.diff(volume_ml)
    largest, smallest = int(volume_ml.argmax()), int(volume_ml.argmin())
    seam = abs(volume_ml[0] - volume_ml[-1])
    unclosed = seam > max(MAX_SEAM_SHARE * np.ptp(volume_ml), abs(falls).max())
    if unclosed and smallest in (0, last):
        message = "The LV is smallest where the frames end, so they may miss ES and the EF may be too low."
        return Flag("misses_es", "warning", message, frame=smallest)
    covered_ms = len(volume_ml) * (cine.frame_time_ms or np.inf)
    if unclosed or (largest == 0 and falls.argmax() == 0) or covered_ms < MIN_COVERAGE * (cine.rr_interval_ms or 0):
        message = "The frames do not span the whole beat, as with prospective gating. EDV and EF may be too low."
        return Flag("misses_ed", "note", message, frame=largest)
    return None


def timing(cine: Cine, cycle: Cycle) -> tuple[float | None, float | None]:
    """Heart rate, and the frame time if it is fit to take rates from."""
    frames = cine.pixels.shape[3]
    spanned_ms = frames * (cine.frame_time_ms or 0)
    beat_ms = cine.rr_interval_ms or (spanned_ms if cycle.whole else 0)
    shortest, longest = BEAT_RANGE_MS
    return (
        60_000 / beat_ms if shortest <= beat_ms <= longest else None,
        cine.frame_time_ms if frames >= MIN_CURVE_FRAMES and shortest <= spanned_ms <= longest else None,
    )
