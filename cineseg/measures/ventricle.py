"""One ventricle's figures. Each step adds those that its inputs allow, and leaves the others None."""

from dataclasses import replace

import numpy as np

from cineseg.measures.cleaned import cleaned_flags, cleaned_volumes
from cineseg.measures.cycle import Cycle, Timing
from cineseg.measures.decided import changed_fraction_flags
from cineseg.measures.ef_range import ef_range_flags, ef_range_percent
from cineseg.measures.jumps import jump_flags
from cineseg.measures.phases import Phases, volumes_at
from cineseg.measures.result import Curve, LeftVentricle, SliceVolume, Ventricle, WholeSlices
from cineseg.measures.sections import Sections
from cineseg.measures.volumetry import ejection_fraction_percent, myocardial_mass_g
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag

MM2_PER_CM2 = 100
ML_PER_L = 1000
MS_PER_S = 1000


def measure_lv(
    sections: Sections, cycle: Cycle, timing: Timing, body_surface_area_m2: float | None
) -> tuple[LeftVentricle, list[Flag]]:
    cavity, flags = _measure_cavity(sections, Structure.LV, cycle.phases, cycle.slices_in_step, timing)
    cavity = _with_indices(cavity, body_surface_area_m2)
    mass_g = _mass_g(sections, cycle.phases)
    lv = LeftVentricle(
        **vars(cavity),
        mass_g=mass_g,
        mass_g_per_m2=_per_m2(mass_g, body_surface_area_m2),
        myocardium_cleaned=cleaned_volumes(sections, Structure.MYOCARDIUM, cycle.phases),
    )
    return lv, flags


def measure_rv(
    sections: Sections, cycle: Cycle, phases: Phases, timing: Timing, body_surface_area_m2: float | None
) -> tuple[Ventricle, list[Flag]]:
    if found := _rv_missing(sections, phases):
        return Ventricle(), [make_flag("no_rv", found, severity="warning" if sections.is_stack else "note")]
    cavity, flags = _measure_cavity(sections, Structure.RV, phases, cycle.slices_in_step, timing)
    return _with_indices(cavity, body_surface_area_m2), flags


def _rv_missing(sections: Sections, phases: Phases) -> str | None:
    has_rv = sections.area_mm2[Structure.RV].any(axis=0)
    if not has_rv.any():
        return "No RV was found in any image."
    for name, frame in (("ED", phases.ed), ("ES", phases.es)):
        if frame is not None and not has_rv[frame]:
            return f"The RV is missing at {name} (frame {frame})."
    return None


def _measure_cavity(
    sections: Sections, structure: Structure, phases: Phases, slices_in_step: bool, timing: Timing
) -> tuple[Ventricle, list[Flag]]:
    jumps = jump_flags(sections, structure) if phases.complete else []
    # A ratio of two sizes needs no spacing.
    change_percent = volumes_at(sections, structure, phases).ef_percent if phases.complete else None
    sizes_known = sections.cine.spacing_known and slices_in_step

    cavity = Ventricle(ed_frame=phases.ed, es_frame=phases.es)
    flags = [*jumps, *cleaned_flags(sections, structure, phases)]

    if not sections.is_stack:
        cavity = replace(cavity, area_change_percent=change_percent)
        return (_with_areas(cavity, sections, structure, phases) if sizes_known else cavity), flags

    cavity = replace(
        cavity,
        ef_percent=change_percent,
        whole_slices=_whole_slices(sections, structure, phases),
        cleaned=cleaned_volumes(sections, structure, phases),
    )
    flags += changed_fraction_flags(sections, structure, phases)
    if phases.complete:
        low, high = ef_range_percent(sections, structure, phases)
        cavity = replace(cavity, ef_range_percent=(low, high))
        flags += ef_range_flags(sections, structure, phases, low, high)
    if sizes_known:
        cavity = _with_volumes(cavity, sections, structure, phases)
    if cavity.sv_ml is not None and timing.heart_rate_bpm:
        cavity = replace(cavity, cardiac_output_l_per_min=cavity.sv_ml * timing.heart_rate_bpm / ML_PER_L)
    if cavity.sv_ml is not None and timing.frame_time_ms and sections.has_lv.all() and not jumps:
        cavity = _with_peak_rates(cavity, sections, structure, timing.frame_time_ms)
    return cavity, flags


def _with_areas(cavity: Ventricle, sections: Sections, structure: Structure, phases: Phases) -> Ventricle:
    area_cm2 = (sections.area_mm2[structure, 0] / MM2_PER_CM2).tolist()
    return replace(
        cavity,
        area_curve_cm2=_curve(area_cm2, sections),
        ed_area_cm2=_at(area_cm2, phases.ed),
        es_area_cm2=_at(area_cm2, phases.es),
    )


def _with_volumes(cavity: Ventricle, sections: Sections, structure: Structure, phases: Phases) -> Ventricle:
    volume_ml = sections.volume_ml[structure].tolist()
    edv_ml, esv_ml = _at(volume_ml, phases.ed), _at(volume_ml, phases.es)
    sv_ml = volumes_at(sections, structure, phases).sv_ml if phases.complete else None
    cavity = replace(cavity, volume_curve_ml=_curve(volume_ml, sections), edv_ml=edv_ml, esv_ml=esv_ml, sv_ml=sv_ml)
    return replace(cavity, slices=_slice_volumes(sections, structure, phases)) if phases.known else cavity


def _slice_volumes(sections: Sections, structure: Structure, phases: Phases) -> tuple[SliceVolume, ...]:
    """Of the slices that have a contour at ED or ES."""
    contour_ml = sections.discs.contour_ml[structure]
    fractions = sections.discs.fractions[structure] * (contour_ml > 0)
    slices = []
    for index in np.flatnonzero(contour_ml[:, phases.known].any(axis=1)).tolist():
        volume_ml, fraction = contour_ml[index].tolist(), fractions[index].tolist()
        at_ed = _at(volume_ml, phases.ed), _at(fraction, phases.ed)
        at_es = _at(volume_ml, phases.es), _at(fraction, phases.es)
        slices.append(SliceVolume(index, *at_ed, *at_es))
    return tuple(slices)


def _whole_slices(sections: Sections, structure: Structure, phases: Phases) -> WholeSlices:
    volume_ml = sections.discs.whole().volume_ml[structure].tolist()
    edv_ml, esv_ml = _at(volume_ml, phases.ed), _at(volume_ml, phases.es)
    percent = None if edv_ml is None or esv_ml is None else ejection_fraction_percent(edv_ml, esv_ml)
    return WholeSlices(edv_ml, esv_ml, percent) if sections.cine.spacing_known else WholeSlices(ef_percent=percent)


def _with_peak_rates(cavity: Ventricle, sections: Sections, structure: Structure, frame_time_ms: float) -> Ventricle:
    """By central differences, which the first and last frame do not have. Both rates are positive."""
    rate_ml_per_s = np.gradient(sections.volume_ml[structure], frame_time_ms / MS_PER_S)[1:-1]
    ejection, filling = -float(rate_ml_per_s.min()), float(rate_ml_per_s.max())
    return replace(
        cavity,
        peak_ejection_rate_ml_per_s=ejection if ejection > 0 else None,
        peak_filling_rate_ml_per_s=filling if filling > 0 else None,
    )


def _with_indices(cavity: Ventricle, body_surface_area_m2: float | None) -> Ventricle:
    return replace(
        cavity,
        edv_ml_per_m2=_per_m2(cavity.edv_ml, body_surface_area_m2),
        esv_ml_per_m2=_per_m2(cavity.esv_ml, body_surface_area_m2),
        sv_ml_per_m2=_per_m2(cavity.sv_ml, body_surface_area_m2),
        cardiac_index_l_per_min_per_m2=_per_m2(cavity.cardiac_output_l_per_min, body_surface_area_m2),
    )


def _mass_g(sections: Sections, phases: Phases) -> float | None:
    """At ED, or in a single frame of any phase."""
    frame = 0 if sections.frame_count == 1 else phases.ed
    if frame is None or not sections.is_stack or not sections.cine.spacing_known:
        return None
    return myocardial_mass_g(float(sections.volume_ml[Structure.MYOCARDIUM, frame]))


def _curve(sizes: list[float], sections: Sections) -> Curve:
    """A frame without an LV was not labelled, so its size is unknown and not 0."""
    return tuple(size if has_lv else None for size, has_lv in zip(sizes, sections.has_lv, strict=True))


def _at(sizes: list[float], frame: int | None) -> float | None:
    return None if frame is None else sizes[frame]


def _per_m2(value: float | None, body_surface_area_m2: float | None) -> float | None:
    return None if value is None or body_surface_area_m2 is None else value / body_surface_area_m2
