"""Flags on a segmentation that can be measured, but perhaps not trusted. Each check is one function."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import flag_thresholds
from cineseg.measures.coverage import check_apex, check_base, check_sides
from cineseg.measures.phases import Phases, ed_or_largest_frame, volumes_at
from cineseg.measures.sections import STRUCTURE_NAMES, Sections, inner_slices
from cineseg.measures.volumetry import VentricleVolumes
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag


def quality_flags(sections: Sections, phases: Phases, rv_phases: Phases) -> Iterator[Flag]:
    """Runs the checks that the input allows. `phases` are the LV's."""
    fullest_frame = ed_or_largest_frame(sections, phases)
    yield from check_gaps(sections, phases)
    yield from check_myocardium_closed(sections, phases)
    yield from check_sides(sections, fullest_frame)
    if not sections.is_stack:
        return

    yield from check_base(sections, phases)
    yield from check_apex(sections, fullest_frame)
    if sections.cine.spacing_known:
        yield from check_slice_gaps(sections)
        yield from check_slice_shifts(sections, fullest_frame)
        yield from check_cavity_size(sections, fullest_frame)
        yield from check_myocardial_volume(sections, fullest_frame)
    if phases.ed is None or phases.es is None:
        return

    lv = volumes_at(sections, Structure.LV, phases)
    rv = volumes_at(sections, Structure.RV, rv_phases)
    if sections.area_mm2[Structure.RV].any(axis=0)[rv_phases.known].all():
        yield from check_stroke_volumes_agree(lv, rv)
    yield from check_myocardium_conserved(sections, phases.ed, phases.es)
    if sections.cine.spacing_known:
        yield from check_stroke_volume(lv)


# Checks of single images.


def check_gaps(sections: Sections, phases: Phases, min_area_mm2: float = 50.0) -> Iterator[Flag]:
    """No structure skips a slice. Under `min_area_mm2`, what lies beyond an empty slice is an island at the apex."""
    for structure, name in STRUCTURE_NAMES.items():
        area_mm2 = sections.area_mm2[structure]
        is_gap = (area_mm2 == 0) & inner_slices(area_mm2 > min_area_mm2)
        if is_gap.any():
            index, frame = _image_to_show(is_gap, phases)
            found = f"The {name} is missing from slice {index} in frame {frame}, between slices that have it"
            yield make_flag("gap", f"{found}{_count_if_several(is_gap)}.", slice=index, frame=frame)


def check_myocardium_closed(
    sections: Sections, phases: Phases, max_open_edge_fraction: float = flag_thresholds.MAX_OPEN_EDGE_FRACTION_INNER
) -> Iterator[Flag]:
    """The myocardium surrounds the LV cavity, except at the cavity's ends."""
    is_open = inner_open_edge_fraction(sections) > max_open_edge_fraction
    if is_open.any():
        index, frame = _image_to_show(is_open, phases)
        found = f"The myocardium does not close around the LV cavity in slice {index}, frame {frame}"
        yield make_flag("broken_wall", f"{found}{_count_if_several(is_open)}.", slice=index, frame=frame)


def inner_open_edge_fraction(sections: Sections) -> NDArray[np.float64]:
    """`open_edge_fraction`, but 0 from a stack's first and last sure slice on, where the outflow tract opens it."""
    if not sections.is_stack:
        return sections.open_edge_fraction
    is_sure = sections.fractional_discs.fractions[Structure.LV] >= 1 - flag_thresholds.SURE_FRACTION_MARGIN
    return np.where(inner_slices(is_sure & (sections.area_mm2[Structure.LV] > 0)), sections.open_edge_fraction, 0.0)


def _image_to_show(is_faulty: NDArray[np.bool_], phases: Phases) -> tuple[int, int]:
    """One of the faulty `(slice, frame)`: at ED or ES if there is one, because the figures depend on those."""
    images = [(index, frame) for index, frame in np.argwhere(is_faulty).tolist()]
    at_ed_or_es = [(index, frame) for index, frame in images if frame in phases.known]
    return (at_ed_or_es or images)[0]


def _count_if_several(is_faulty: NDArray[np.bool_]) -> str:
    count = np.count_nonzero(is_faulty)
    return f" ({count} images in all)" if count > 1 else ""


# Checks of the stack.


def check_slice_gaps(sections: Sections, max_gap_mm: float = flag_thresholds.MAX_SLICE_GAP_NOTE_MM) -> Iterator[Flag]:
    gap_mm = round(np.diff(sections.positions_mm).max(), 1)
    if gap_mm > max_gap_mm:
        yield make_flag("sparse_slices", f"Slices lie up to {gap_mm} mm apart.")


def check_slice_shifts(
    sections: Sections, frame: int, max_shift_mm: float = flag_thresholds.MAX_SLICE_SHIFT_NOTE_MM
) -> Iterator[Flag]:
    shifts_mm = slice_shifts_mm(sections, frame)
    index = int(shifts_mm.argmax())
    if shifts_mm[index] > max_shift_mm:
        found = f"The LV in slice {index} lies {shifts_mm[index]:.0f} mm off its neighbours in frame {frame}."
        yield make_flag("shifted_slice", found, slice=index, frame=frame)


def slice_shifts_mm(sections: Sections, frame: int) -> NDArray[np.float64]:
    """How far each slice's LV centre lies from the line between its neighbours' centres; 0 at the cavity's ends."""
    slices = np.flatnonzero(sections.area_mm2[Structure.LV, :, frame]).tolist()
    centre_mm = {index: sections.cavity_centre_mm(index, frame) for index in slices}
    position_mm = sections.positions_mm

    shifts_mm = np.zeros(sections.slice_count)
    for before, index, after in zip(slices, slices[1:], slices[2:], strict=False):
        weight = (position_mm[index] - position_mm[before]) / (position_mm[after] - position_mm[before])
        expected_mm = (1 - weight) * centre_mm[before] + weight * centre_mm[after]
        shifts_mm[index] = np.linalg.norm(centre_mm[index] - expected_mm)
    return shifts_mm


# Checks of volumes at ED and ES.


def check_stroke_volumes_agree(
    lv: VentricleVolumes,
    rv: VentricleVolumes,
    warning_ratio: float = flag_thresholds.MIN_SV_RATIO,
    note_ratio: float = flag_thresholds.MIN_SV_RATIO_NOTE,
) -> Iterator[Flag]:
    """Both ventricles pump the same blood."""
    ratio = smaller_over_larger(lv.sv_ml, rv.sv_ml)
    smaller, larger = ("LV", "RV") if lv.sv_ml < rv.sv_ml else ("RV", "LV")
    if rv.sv_ml > 0:
        found = f"The {smaller}'s stroke volume is only {ratio:.0%} of the {larger}'s."
    else:
        found = "The RV does not shrink from ED to ES, though the LV does."
    if ratio < warning_ratio:
        yield make_flag("stroke_volume_implausible", found)
    elif ratio < note_ratio:
        yield make_flag("stroke_volumes_unequal", found)


def check_myocardium_conserved(
    sections: Sections, ed: int, es: int, max_change: float = flag_thresholds.MAX_MYOCARDIUM_CHANGE
) -> Iterator[Flag]:
    """Muscle does not compress."""
    myocardium_ml = sections.volume_ml[Structure.MYOCARDIUM]
    change = 1 - smaller_over_larger(myocardium_ml[ed], myocardium_ml[es])
    if change > max_change:
        found = f"Myocardial volume differs by {change:.0%} between ED (frame {ed}) and ES (frame {es})."
        yield make_flag("wall_volume_implausible", found, frame=es)


def check_stroke_volume(
    lv: VentricleVolumes, min_ml: float = flag_thresholds.MIN_SV_ML, max_ml: float = flag_thresholds.MAX_SV_ML
) -> Iterator[Flag]:
    if not min_ml <= lv.sv_ml <= max_ml:
        found = f"LV stroke volume is {lv.sv_ml:.1f} mL, outside the expected {min_ml:g} to {max_ml:g} mL."
        yield make_flag("stroke_volume_implausible", found)


def check_cavity_size(
    sections: Sections,
    frame: int,
    max_length_mm: float = flag_thresholds.MAX_LV_LENGTH_MM,
    max_ml: float = flag_thresholds.MAX_LV_ML,
) -> Iterator[Flag]:
    positions_mm = sections.positions_mm[sections.area_mm2[Structure.LV, :, frame] > 0]
    length_mm = np.ptp(positions_mm) if positions_mm.size else 0
    volume_ml = sections.volume_ml[Structure.LV, frame]
    if length_mm > max_length_mm or volume_ml > max_ml:
        found = f"The LV cavity is {length_mm:.0f} mm long and holds {volume_ml:.0f} mL in frame {frame}."
        yield make_flag("volume_implausible", found, frame=frame)


def check_myocardial_volume(
    sections: Sections,
    frame: int,
    min_ml: float = flag_thresholds.MIN_MYOCARDIUM_ML,
    max_ml: float = flag_thresholds.MAX_MYOCARDIUM_ML,
) -> Iterator[Flag]:
    volume_ml = sections.volume_ml[Structure.MYOCARDIUM, frame]
    if not min_ml <= volume_ml <= max_ml:
        found = f"Myocardial volume is {volume_ml:.1f} mL in frame {frame}"
        expected = f"outside the expected {min_ml:g} to {max_ml:g} mL"
        yield make_flag("wall_volume_implausible", f"{found}, {expected}.", frame=frame)


def smaller_over_larger(first: float, second: float) -> float:
    """1 for equal values, even if both are 0."""
    return 1.0 if first == second else min(first, second) / max(first, second)
