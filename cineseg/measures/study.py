"""From a segmentation to its measures."""

from dataclasses import replace
from typing import Any

import numpy as np

from cineseg import __version__
from cineseg.measures.cycle import Cycle, check_frames, find_cycle, timing
from cineseg.measures.quality import jump_flag, quality_flags
from cineseg.measures.result import LeftVentricle, Measures, Ventricle
from cineseg.measures.sections import Sections, sections_of
from cineseg.measures.view import view_flag
from cineseg.measures.volumetry import ejection_fraction_percent, myocardial_mass_g
from cineseg.measures.wall import measure_wall
from data_prep.cine import CineError, Flag, Segmentation, Structure

HEIGHT_RANGE_CM = (30.0, 260.0)
WEIGHT_RANGE_KG = (0.5, 400.0)
INDEXED = {name: f"{name}_per_m2" for name in ("edv_ml", "esv_ml", "sv_ml", "mass_g")}
INDEXED["cardiac_output_l_per_min"] = "cardiac_index_l_per_min_per_m2"


def measure(
    segmentation: Segmentation,
    *,
    ed_frame: int | None = None,
    es_frame: int | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
) -> Measures:
    """Heart function and quality flags of a segmentation, warnings first.

    `ed_frame` and `es_frame` (from 0) fix the frames that are otherwise found from the LV's volume. `height_cm` and
    `weight_kg` take the place of the cine's own.
    """
    if not isinstance(segmentation, Segmentation):
        raise TypeError(f"measure takes the result of Segmenter.segment, not {type(segmentation).__name__}.")
    cine, sections = segmentation.cine, sections_of(segmentation)
    check_frames(cine.pixels.shape[3], ed_frame, es_frame)
    options = {"ed_frame": ed_frame, "es_frame": es_frame, "height_cm": height_cm, "weight_kg": weight_kg}
    height_cm = _body_size("height", height_cm, cine.height_cm, HEIGHT_RANGE_CM, "cm")
    weight_kg = _body_size("weight", weight_kg, cine.weight_kg, WEIGHT_RANGE_KG, "kg")
    measures = Measures(
        frame_time_ms=cine.frame_time_ms,
        height_cm=height_cm,
        weight_kg=weight_kg,
        body_surface_area_m2=(height_cm * weight_kg / 3600) ** 0.5 if height_cm and weight_kg else None,  # Mosteller
        segmentation_flags=tuple(flag.code for flag in segmentation.flags),
        given={name: value for name, value in options.items() if value is not None},
        made_by={**segmentation.made_by, "version": __version__, "series": list(cine.series)},
    )
    if refusal := view_flag(sections):
        measures = replace(measures, flags=(refusal,))
    else:
        measures = _with_function(measures, sections, find_cycle(sections, ed_frame, es_frame))
    flags = dict.fromkeys((*measures.flags, *cine.flags, *segmentation.flags))
    return replace(measures, flags=tuple(sorted(flags, key=lambda flag: flag.severity != "warning")))


def _body_size(
    name: str, given: float | None, recorded: float | None, span: tuple[float, float], unit: str
) -> float | None:
    if given is not None and not span[0] <= given <= span[1]:
        raise CineError(f"A {name} of {given:g} {unit} is not between {span[0]:g} and {span[1]:g}. Give it in {unit}.")
    return given or (recorded if recorded and span[0] <= recorded <= span[1] else None)


def _with_function(measures: Measures, sections: Sections, cycle: Cycle) -> Measures:
    heart_rate_bpm, frame_time_ms = timing(sections.cine, cycle)
    wall, strain, wall_flags = measure_wall(sections, cycle.ed, cycle.es)
    flags = [*cycle.flags, *quality_flags(sections, cycle), *wall_flags]
    stack = len(sections.positions_mm) > 1

    figures: dict[Structure, dict[str, Any]] = {Structure.LV: {}, Structure.RV: {}}
    needed = [frame for frame in (cycle.ed, cycle.es) if frame is not None]
    rv_ml = sections.volume_ml[Structure.RV]
    if rv_ml.any() and rv_ml[needed].all():
        figures[Structure.RV] = _sizes(sections, Structure.RV, cycle)
    else:
        message = "The RV is missing, at least at ED or ES, so it is not measured."
        flags.append(Flag("no_rv", "warning" if stack else "note", message))
    figures[Structure.LV] = _sizes(sections, Structure.LV, cycle)
    mass_frame = 0 if len(rv_ml) == 1 else cycle.ed
    if stack and sections.cine.spacing_known and mass_frame is not None:
        figures[Structure.LV]["mass_g"] = myocardial_mass_g(float(sections.volume_ml[Structure.MYOCARDIUM, mass_frame]))

    for structure, found in figures.items():
        jump = jump_flag(sections, structure) if found and len(needed) == 2 else None
        flags += [jump] if jump else []
        if "sv_ml" in found and heart_rate_bpm:
            found["cardiac_output_l_per_min"] = found["sv_ml"] * heart_rate_bpm / 1000
        if "sv_ml" in found and frame_time_ms and sections.labelled.all() and not jump:
            rate = np.gradient(sections.volume_ml[structure], frame_time_ms / 1000)[1:-1]
            found["peak_ejection_rate_ml_per_s"] = float(-rate.min()) if rate.min() < 0 else None
            found["peak_filling_rate_ml_per_s"] = float(rate.max()) if rate.max() > 0 else None
        if area_m2 := measures.body_surface_area_m2:
            found |= {indexed: found[name] / area_m2 for name, indexed in INDEXED.items() if name in found}

    if not stack:
        flags.append(Flag("single_slice", "note", "One slice gives areas, and no volumes, mass or ejection fraction."))
    if "sv_ml" in figures[Structure.LV] and not (heart_rate_bpm and frame_time_ms):
        message = "The timing of the beat is not fully known, which cardiac output and peak rates need."
        flags.append(Flag("no_timing", "note", message))
    if "mass_g" in figures[Structure.LV] and not measures.body_surface_area_m2:
        flags.append(Flag("no_body_size", "note", "Height or weight is unknown, so nothing is indexed to body size."))
    if not sections.cine.spacing_known and all(flag.code != "spacing_unknown" for flag in sections.cine.flags):
        flags.append(Flag("spacing_unknown", "warning", "The spacing is unknown, so there are no lengths or volumes."))
    return replace(
        measures,
        ed_frame=cycle.ed,
        es_frame=cycle.es,
        lv=LeftVentricle(**figures[Structure.LV]),
        rv=Ventricle(**figures[Structure.RV]),
        wall=wall,
        contour_strain=strain,
        heart_rate_bpm=heart_rate_bpm,
        flags=tuple(flags),
    )


def _sizes(sections: Sections, structure: Structure, cycle: Cycle) -> dict[str, Any]:
    """The volumes of a stack or the areas of a slice. Their ratio needs no spacing."""
    stack = len(sections.positions_mm) > 1
    if stack:
        sizes, names = sections.volume_ml[structure].tolist(), ("volume_curve_ml", "edv_ml", "esv_ml", "ef_percent")
    else:
        sizes = (sections.area_mm2[structure, 0] / 100).tolist()
        names = ("area_curve_cm2", "ed_area_cm2", "es_area_cm2", "area_change_percent")
    curve, at_ed, at_es, fraction = names
    found: dict[str, Any] = {}
    if sections.cine.spacing_known and cycle.in_step:
        found[curve] = tuple(size if seen else None for size, seen in zip(sizes, sections.labelled, strict=True))
        found |= {name: sizes[frame] for name, frame in ((at_ed, cycle.ed), (at_es, cycle.es)) if frame is not None}
    if cycle.ed is not None and cycle.es is not None:
        found[fraction] = ejection_fraction_percent(sizes[cycle.ed], sizes[cycle.es])
        if "edv_ml" in found:
            found["sv_ml"] = found["edv_ml"] - found["esv_ml"]
    return found
