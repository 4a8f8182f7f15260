"""How far a ventricle's EF depends on its doubtful end slices. Arrays are `(slice, phase)`, ED first."""

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import flag_thresholds
from cineseg.measures.phases import Phases
from cineseg.measures.sections import STRUCTURE_NAMES, Sections
from cineseg.measures.volumetry import ejection_fraction_percent
from data_prep.cine import Structure
from data_prep.flags import Flag, Severity, make_flag

PHASE_NAMES = ("ED", "ES")


def ef_range_percent(sections: Sections, structure: Structure, phases: Phases) -> tuple[float, float]:
    """The lowest and highest EF, with each doubtful slice counted or not.

    The other slices count by their fraction or as in the label file, so the range holds the EF by either rule.
    """
    contour_ml, fractions = _at_ed_and_es(sections, structure, phases)
    in_label_file = sections.fractional_discs.whole().fractions[structure][:, phases.known]
    is_doubtful = _is_doubtful(contour_ml, fractions)
    least = np.where(is_doubtful, 0, np.minimum(fractions, in_label_file))
    most = np.where(is_doubtful, 1, np.maximum(fractions, in_label_file))
    least_edv_ml, least_esv_ml = (contour_ml * least).sum(axis=0).tolist()
    most_edv_ml, most_esv_ml = (contour_ml * most).sum(axis=0).tolist()

    low = _ef_or_zero(least_edv_ml, most_esv_ml)
    high = _ef_or_zero(most_edv_ml, least_esv_ml)
    # No ventricle has an EF below 0, so the range goes there only as far as the measured EF does.
    measured = min(_ef_with(contour_ml, fractions), _ef_with(contour_ml, in_label_file))
    return min(max(low, 0.0), measured), high


def ef_deviation_points(sections: Sections, structure: Structure, phases: Phases) -> float:
    """The EF's standard deviation, if each slice's fraction were the chance that a reader counts it."""
    contour_ml, fractions = _at_ed_and_es(sections, structure, phases)
    without, with_it = _ef_without_and_with(contour_ml, fractions)
    return float(np.sqrt(np.sum(fractions * (1 - fractions) * (with_it - without) ** 2)))


def ef_range_flags(sections: Sections, structure: Structure, phases: Phases, low: float, high: float) -> list[Flag]:
    """Names the doubtful slice that moves the EF most. `low` and `high` are those of `ef_range_percent`."""
    contour_ml, fractions = _at_ed_and_es(sections, structure, phases)
    is_doubtful = _is_doubtful(contour_ml, fractions)
    severity = _severity(structure, low, high)
    if severity is None or not is_doubtful.any():
        return []

    without, with_it = _ef_without_and_with(contour_ml, fractions)
    effect = np.where(is_doubtful, abs(with_it - without), -1)
    index, phase = (int(at) for at in np.unravel_index(effect.argmax(), effect.shape))
    frame = phases.known[phase]
    middle = np.flatnonzero(contour_ml[:, phase] * fractions[:, phase]).mean()
    end = "basal" if (index < middle) == sections.base_is_first else "apical"
    found = (
        f"{STRUCTURE_NAMES[structure]} EF is {without[index, phase]:.0f}% without {end} slice {index} "
        f"and {with_it[index, phase]:.0f}% with it. "
        f"That slice is {fractions[index, phase]:.0%} within the ventricle at {PHASE_NAMES[phase]} (frame {frame})."
    )
    if np.count_nonzero(is_doubtful) > 1:
        found += f" All doubtful slices together allow {low:.0f}% to {high:.0f}%."
    return [make_flag("doubtful_slice", found, severity=severity, slice=index, frame=frame)]


def _severity(structure: Structure, low: float, high: float) -> Severity | None:
    """A range matters if it is wide, or if the patient's treatment depends on where in it the LV's EF lies."""
    width = high - low
    if structure == Structure.LV:
        is_flagged = width >= flag_thresholds.LV_EF_RANGE_NOTE_POINTS
        spans_cutoff = any(low < cutoff < high for cutoff in flag_thresholds.LV_EF_CUTOFFS_PERCENT)
        matters = spans_cutoff or width > flag_thresholds.LV_EF_RANGE_WARNING_POINTS
    else:
        is_flagged = width >= flag_thresholds.RV_EF_RANGE_NOTE_POINTS
        matters = width > flag_thresholds.RV_EF_RANGE_WARNING_POINTS
    if not is_flagged:
        return None
    return "warning" if matters else "note"


def _at_ed_and_es(sections: Sections, structure: Structure, phases: Phases) -> tuple[NDArray, NDArray]:
    discs = sections.fractional_discs
    return discs.contour_ml[structure][:, phases.known], discs.fractions[structure][:, phases.known]


def _is_doubtful(
    contour_ml: NDArray, fractions: NDArray, margin: float = flag_thresholds.SURE_FRACTION_MARGIN
) -> NDArray:
    return (contour_ml > 0) & (fractions > margin) & (fractions < 1 - margin)


def _ef_without_and_with(contour_ml: NDArray, fractions: NDArray) -> NDArray[np.float64]:
    """`(2, slice, phase)`: the EF with that one image left out or counted whole, and all others by their fractions."""
    percent = np.full((2, *fractions.shape), _ef_with(contour_ml, fractions))
    for index, phase in np.argwhere((fractions > 0) & (fractions < 1)).tolist():
        for decision in (0, 1):
            decided = fractions.copy()
            decided[index, phase] = decision
            percent[decision, index, phase] = _ef_with(contour_ml, decided)
    return percent


def _ef_with(contour_ml: NDArray, fractions: NDArray) -> float:
    return _ef_or_zero(*(contour_ml * fractions).sum(axis=0).tolist())


def _ef_or_zero(edv_ml: float, esv_ml: float) -> float:
    """A ventricle whose slices are all left out ejects nothing."""
    return ejection_fraction_percent(edv_ml, esv_ml) if edv_ml else 0.0
