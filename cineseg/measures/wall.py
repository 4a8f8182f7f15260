"""Thickness, thickening and contour strain of the LV myocardium."""

from collections.abc import Callable
from dataclasses import replace

from cineseg.measures.aha import SEGMENT_NAMES, UnplacedError, place_segments, segment_thicknesses_mm
from cineseg.measures.phases import Phases
from cineseg.measures.result import ContourStrain, Segment, Wall
from cineseg.measures.rings import Ring, mean_thickness_mm, paired_thicknesses_mm, perimeter_mm, rings_of
from cineseg.measures.sections import Sections
from data_prep.flags import Flag, make_flag

Rings = dict[int, Ring]  # by slice


def measure_wall(sections: Sections, phases: Phases) -> tuple[Wall, ContourStrain, list[Flag]]:
    if not phases.known:
        return Wall(), ContourStrain(), []
    ed_rings = {} if phases.ed is None else rings_of(sections, phases.ed)
    es_rings = {} if phases.es is None else rings_of(sections, phases.es)

    strain = contour_strain(ed_rings, es_rings)  # ratios, which need no spacing
    if not sections.cine.spacing_known:
        return Wall(), strain, []

    flags = []
    if not (ed_rings or es_rings) or (phases.complete and strain.radial_percent is None):
        frames = f"both frames {phases.ed} and {phases.es}" if phases.complete else f"frame {phases.known[0]}"
        flags.append(make_flag("wall_unmeasured", f"No slice has a closed myocardium in {frames}."))
    # The base leaves the stack in systole, so the two means need not be over the same slices. Thickening must be.
    thickening_percent = _change_percent(*paired_thicknesses_mm(ed_rings, es_rings))
    wall = Wall(_mean_thickness_mm(ed_rings), _mean_thickness_mm(es_rings), thickening_percent)

    try:
        segments = _measure_segments(sections, phases, ed_rings, es_rings)
    except UnplacedError as reason:
        return wall, strain, [*flags, make_flag("segments_unplaced", f"The AHA segments cannot be placed: {reason}.")]
    empty = [
        str(segment.number)
        for segment in segments
        if (ed_rings and segment.ed_thickness_mm is None) or (es_rings and segment.es_thickness_mm is None)
    ]
    if empty:
        when = "at both ED and ES" if ed_rings and es_rings else f"in frame {phases.ed if ed_rings else phases.es}"
        found = f"No slice has myocardium around a cavity {when} in these AHA segments: {', '.join(empty)}."
        flags.append(make_flag("segments_partial", found))
    return replace(wall, segments=segments), strain, flags


def contour_strain(ed_rings: Rings, es_rings: Rings) -> ContourStrain:
    """The change of length and thickness, summed over the slices that have a ring in both frames."""
    slices = sorted(ed_rings.keys() & es_rings.keys())

    def strain_percent(size_mm: Callable[[Ring], float]) -> float | None:
        at_ed_mm = sum(size_mm(ed_rings[index]) for index in slices)
        at_es_mm = sum(size_mm(es_rings[index]) for index in slices)
        return _change_percent(at_ed_mm, at_es_mm)

    return ContourStrain(
        circumferential_percent=strain_percent(lambda ring: perimeter_mm(ring.midwall_mm)),
        endocardial_circumferential_percent=strain_percent(lambda ring: perimeter_mm(ring.endocardium_mm)),
        radial_percent=strain_percent(lambda ring: float(ring.thickness_mm.mean())),
    )


def _measure_segments(sections: Sections, phases: Phases, ed_rings: Rings, es_rings: Rings) -> tuple[Segment, ...]:
    placement = place_segments(sections, phases.known[0], ed_rings or es_rings)
    thicknesses_mm = segment_thicknesses_mm(ed_rings, es_rings, placement)
    return tuple(
        Segment(number, name, ed_mm, es_mm, _change_percent(ed_mm, es_mm))
        for number, (name, (ed_mm, es_mm)) in enumerate(zip(SEGMENT_NAMES, thicknesses_mm, strict=True), start=1)
    )


def _mean_thickness_mm(rings: Rings) -> float | None:
    return mean_thickness_mm((ring, ring.has_myocardium) for ring in rings.values())


def _change_percent(before: float | None, after: float | None) -> float | None:
    return 100 * (after / before - 1) if before and after is not None else None
