"""The score by which to order a review: a sum of parts, each roughly in points of LV EF."""

from cineseg.measures import flag_thresholds
from cineseg.measures.cleaned import most_cleaned
from cineseg.measures.ef_range import ef_deviation_points
from cineseg.measures.phases import Phases
from cineseg.measures.result import Measures, Ventricle
from cineseg.measures.sections import Sections
from data_prep.cine import Structure

NO_RESULT_POINTS = 100.0
WARNINGS_WITH_OWN_PART = {"doubtful_slice", "much_cleaned"}


def doubt_parts(measures: Measures, sections: Sections) -> dict[str, float]:
    """For measures that have all their figures and flags."""
    warnings = {flag.code for flag in measures.flags if flag.severity == "warning"}
    lv_slices, lv_cleaned = _ventricle_points(measures.lv, sections, Structure.LV)
    rv_slices, rv_cleaned = _ventricle_points(measures.rv, sections, Structure.RV)
    ef_is_withheld = measures.lv.ef_percent is None and sections.is_stack and sections.frame_count > 1
    nothing_is_measured = bool(warnings & {"no_heart", "not_short_axis"})
    return {
        "lv_end_slices": lv_slices,
        "rv_end_slices": flag_thresholds.RV_DOUBT_WEIGHT * rv_slices,
        "cleaned": lv_cleaned + flag_thresholds.RV_DOUBT_WEIGHT * rv_cleaned,
        "warnings": flag_thresholds.DOUBT_POINTS_PER_WARNING * len(warnings - WARNINGS_WITH_OWN_PART),
        "no_result": NO_RESULT_POINTS if ef_is_withheld or nothing_is_measured else 0.0,
    }


def _ventricle_points(ventricle: Ventricle, sections: Sections, structure: Structure) -> tuple[float, float]:
    """The doubt from end slices, and from post-processing. 1% of EDV is about 1 point of EF."""
    phases = Phases(ventricle.ed_frame, ventricle.es_frame)
    end_slices = ef_deviation_points(sections, structure, phases) if ventricle.ef_percent is not None else 0.0
    cleaned_fraction, _ = most_cleaned(sections, structure, phases)
    return end_slices, 100 * cleaned_fraction
