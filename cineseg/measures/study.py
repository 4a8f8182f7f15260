"""From a segmentation to its measures."""

from collections.abc import Iterator
from dataclasses import replace

from cineseg import __version__
from cineseg.measures.cycle import Cycle, Timing, find_cycle, timing_of
from cineseg.measures.doubt import doubt_parts
from cineseg.measures.overrule import all_overruled
from cineseg.measures.phases import Phases, check_frames_exist, find_rv_phases, moved_flags
from cineseg.measures.quality import quality_flags
from cineseg.measures.result import Measures
from cineseg.measures.sections import Sections, sections_of
from cineseg.measures.ventricle import measure_lv, measure_rv
from cineseg.measures.view import view_flags
from cineseg.measures.wall import measure_wall
from data_prep.anatomy import HEIGHT_CM, WEIGHT_KG, Range
from data_prep.cine import CineError, Segmentation, Structure
from data_prep.flags import Flag, make_flag


def measure(
    segmentation: Segmentation,
    *,
    ed_frame: int | None = None,
    es_frame: int | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    trust_view: bool = False,
    whole_slices: bool = False,
    kept_frames: tuple[int | None, int | None] = (None, None),
    kept_rv_frames: tuple[int | None, int | None] = (None, None),
) -> Measures:
    """Heart function and quality flags of a segmentation, warnings first.

    Args:
        ed_frame: With `es_frame`, the user's choice of the frames (from 0) for both ventricles, in place of each one's
            largest and smallest. Giving both overrules `ungated`, `no_beat` and, if the labels allow it,
            `not_short_axis`.
        height_cm: With `weight_kg`, takes the place of the cine's own.
        trust_view: Overrules `images_out_of_order`, `no_heart`, `not_short_axis`, `ungated` and `no_beat`. Each check
            that is overruled leaves a `check_overruled` warning. Labels without any LV cavity stay `no_heart`.
        whole_slices: Counts the labels' voxels, where otherwise an end slice counts by its fraction. ED and ES are
            the same frames either way.
        kept_frames: ED and ES from before the labels were corrected, so that a correction does not move them to an
            uncorrected neighbour. `ed_frame` and `es_frame` come first. These frames are not the user's choice, so
            they overrule nothing and are not recorded in `given`.
        kept_rv_frames: The same for the RV, which otherwise keeps `kept_frames` too.
    """
    if not isinstance(segmentation, Segmentation):
        raise TypeError(f"measure takes the result of Segmenter.segment, not {type(segmentation).__name__}.")
    cine = segmentation.cine
    sections = sections_of(segmentation, whole_slices=whole_slices)
    given_phases = Phases(ed_frame, es_frame)
    check_frames_exist(given_phases, sections.frame_count)

    options = {"ed_frame": ed_frame, "es_frame": es_frame, "height_cm": height_cm, "weight_kg": weight_kg}
    given = {name: value for name, value in options.items() if value is not None}
    if trust_view:
        given["trust_view"] = True
    if whole_slices:
        given["whole_slices"] = True
    height_cm = _body_size("height", height_cm, cine.height_cm, HEIGHT_CM)
    weight_kg = _body_size("weight", weight_kg, cine.weight_kg, WEIGHT_KG)

    failed_checks = view_flags(sections, trust_view=trust_view, frames_given=given_phases.complete)
    measures = Measures(
        frame_time_ms=cine.frame_time_ms,
        height_cm=height_cm,
        weight_kg=weight_kg,
        body_surface_area_m2=_body_surface_area_m2(height_cm, weight_kg),
        flags=tuple(failed_checks),
        segmentation_flags=tuple(flag.code for flag in segmentation.flags),
        given=given,
        made_by={**segmentation.made_by, "version": __version__, "series": list(cine.series)},
    )
    if all_overruled(failed_checks):
        kept = Phases(*kept_frames)
        cycle = find_cycle(sections, given_phases, kept, trust_view=trust_view)
        kept_rv = Phases(*kept_rv_frames).filled_from(kept)
        rv_phases = find_rv_phases(sections, cycle.phases, given_phases, kept_rv)
        measures = _with_figures(measures, sections, cycle, rv_phases)
        if kept_rv.known:
            measured_rv = Phases(measures.rv.ed_frame, measures.rv.es_frame)
            rv_moved = moved_flags(Structure.RV, given_phases.filled_from(kept_rv), measured_rv)
            measures = replace(measures, flags=(*measures.flags, *rv_moved))

    distinct_flags = dict.fromkeys((*measures.flags, *cine.flags, *segmentation.flags))
    measures = replace(measures, flags=tuple(sorted(distinct_flags, key=lambda flag: flag.severity != "warning")))
    parts = doubt_parts(measures, sections)
    return replace(measures, doubt_score=sum(parts.values()), doubt_parts=parts)


def _body_size(name: str, given: float | None, recorded: float | None, plausible: Range) -> float | None:
    """The user's value, which must be plausible; else the recorded one, if that is."""
    if given is None:
        return recorded if recorded in plausible else None
    if given not in plausible:
        raise CineError(f"A {name} of {given:g} {plausible.unit} is outside {plausible}. Give it in {plausible.unit}.")
    return given


def _body_surface_area_m2(height_cm: float | None, weight_kg: float | None) -> float | None:
    """Mosteller's formula."""
    return (height_cm * weight_kg / 3600) ** 0.5 if height_cm and weight_kg else None


def _with_figures(measures: Measures, sections: Sections, cycle: Cycle, rv_phases: Phases) -> Measures:
    timing = timing_of(sections.cine, cycle)
    lv, lv_flags = measure_lv(sections, cycle, timing, measures.body_surface_area_m2)
    rv, rv_flags = measure_rv(sections, cycle, rv_phases, timing, measures.body_surface_area_m2)
    wall, strain, wall_flags = measure_wall(sections, cycle.phases)
    measures = replace(
        measures,
        ed_frame=cycle.phases.ed,
        es_frame=cycle.phases.es,
        lv=lv,
        rv=rv,
        wall=wall,
        contour_strain=strain,
        heart_rate_bpm=timing.heart_rate_bpm,
    )
    flags = (
        *measures.flags,
        *cycle.flags,
        *quality_flags(sections, cycle.phases, rv_phases),
        *wall_flags,
        *lv_flags,
        *rv_flags,
        *_missing_input_flags(measures, sections, timing),
    )
    return replace(measures, flags=flags)


def _missing_input_flags(measures: Measures, sections: Sections, timing: Timing) -> Iterator[Flag]:
    """Says why figures are None that a fuller input would have given."""
    if not sections.is_stack:
        yield make_flag("single_slice", "There is only 1 slice.")

    if measures.lv.sv_ml is not None and not (timing.heart_rate_bpm and timing.frame_time_ms):
        heart_rate = f"{timing.heart_rate_bpm:.0f} bpm" if timing.heart_rate_bpm else "unknown"
        frame_time = f"{timing.frame_time_ms:.0f} ms" if timing.frame_time_ms else "unknown or too coarse for rates"
        yield make_flag("no_timing", f"The heart rate is {heart_rate}, and the frame time is {frame_time}.")
    if measures.lv.mass_g is not None and measures.body_surface_area_m2 is None:
        yield make_flag("no_body_size", "The patient's height or weight is unknown.")

    reader_said_so = any(flag.code == "spacing_unknown" for flag in sections.cine.flags)
    if not sections.cine.spacing_known and not reader_said_so:
        yield make_flag("spacing_unknown", "The cine's spacing is unknown.")
