"""Whether the stack and the field of view cut off enough of the heart to matter: at its base, apex or side."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cineseg.measures import flag_thresholds
from cineseg.measures.phases import Phases, ed_or_largest_frame
from cineseg.measures.sections import MARGIN_PIXELS, STRUCTURE_NAMES, Sections
from data_prep.cine import Structure
from data_prep.end_slices import VENTRICLES
from data_prep.flags import Flag, Severity, make_flag


@dataclass(frozen=True)
class BaseSigns:
    """What shows whether the stack's most basal slice reaches the valves.

    Attributes:
        holds_both_ventricles: At ES. The valves descend in systole, so they leave a slice that lies just below them.
        lv_width: Its area within the epicardium at ED, over the largest. The LV narrows towards its valve.
        rv_taper: The RV's area 20 mm nearer the apex at ED, over its area here. Near its valve, the RV hardly tapers.
    """

    holds_both_ventricles: bool
    lv_width: float
    rv_taper: float


def base_signs(sections: Sections, ed: int, es: int, taper_distance_mm: float = 20.0) -> BaseSigns:
    """Labels without any RV can show only that the slice holds the LV."""
    slices = _base_to_apex(sections)
    area_mm2 = sections.area_mm2[:, slices]
    depth_mm = abs(sections.positions_mm[slices] - sections.positions_mm[slices[0]])

    has_lv, has_rv = area_mm2[[Structure.LV, Structure.RV], 0, es] > 0
    epicardium_mm2 = sections.area_mm2[[Structure.LV, Structure.MYOCARDIUM], :, ed].sum(axis=0)
    rv_mm2 = area_mm2[Structure.RV, :, ed]
    return BaseSigns(
        holds_both_ventricles=bool(has_lv and (has_rv or not area_mm2[Structure.RV].any())),
        lv_width=float(epicardium_mm2[slices[0]] / epicardium_mm2.max()),
        rv_taper=float(np.interp(taper_distance_mm, depth_mm, rv_mm2) / rv_mm2[0]) if rv_mm2[0] else np.inf,
    )


def check_base(
    sections: Sections,
    phases: Phases,
    min_lv_width: float = flag_thresholds.MIN_CUT_BASE_LV_WIDTH,
    max_rv_taper: float = flag_thresholds.MAX_CUT_BASE_RV_TAPER,
) -> Iterator[Flag]:
    """Many whole stacks begin with the LV's last slice. So it takes ES, and all 3 signs, to warn."""
    ed = ed_or_largest_frame(sections, phases)
    es = ed if phases.es is None else phases.es
    signs = base_signs(sections, ed, es)
    if not signs.holds_both_ventricles:
        return
    index = _base_to_apex(sections)[0]
    if phases.es is not None and signs.lv_width >= min_lv_width and signs.rv_taper <= max_rv_taper:
        found = (
            f"The stack cuts off the base: slice {index} is still within the ventricles at ES (frame {es}), "
            f"and the LV has {signs.lv_width:.0%} of its largest area there."
        )
        yield make_flag("stack_ends_in_ventricle", found, severity="warning", slice=index, frame=es)
    else:
        found = f"The stack may cut off the base: slice {index} is still within the ventricles in frame {es}."
        yield make_flag("stack_ends_in_ventricle", found, severity="note", slice=index, frame=es)


def check_apex(
    sections: Sections,
    frame: int,
    warning_fraction: float = flag_thresholds.MAX_APEX_AREA_FRACTION,
    note_fraction: float = 0.25,
) -> Iterator[Flag]:
    """The stack's most apical slice shows no more than the tip of the cavity."""
    index = _base_to_apex(sections)[-1]
    area_mm2 = sections.area_mm2[Structure.LV, :, frame]
    fraction = area_mm2[index] / area_mm2.max()
    if fraction > note_fraction:
        severity: Severity = "warning" if fraction > warning_fraction else "note"
        found = (
            f"The stack {'cuts' if severity == 'warning' else 'may cut'} off the apex: "
            f"slice {index} has {fraction:.0%} of the LV's largest cavity area in frame {frame}."
        )
        yield make_flag("stack_ends_in_ventricle", found, severity=severity, slice=index, frame=frame)


def check_sides(
    sections: Sections, frame: int, max_edge: float = flag_thresholds.MAX_IMAGE_EDGE_CONTACT
) -> Iterator[Flag]:
    """Neither ventricle runs along the edge of the image for long."""
    for structures in VENTRICLES:
        contact, index = image_edge_contact(sections, structures, frame)
        if contact > max_edge:
            name = STRUCTURE_NAMES[structures[0]]
            found = f"The field of view cuts off the side of the {name}, most in slice {index}, frame {frame}."
            yield make_flag("field_of_view_cut", found, slice=index, frame=frame)


def image_edge_contact(sections: Sections, structures: tuple[Structure, ...], frame: int) -> tuple[float, int]:
    """A ventricle's length along the image's edges over its diameter, both summed over slices; and the worst slice."""
    # The box has an unlabelled margin, except where the image ends. A contour may stop a pixel short of that.
    mask = np.isin(sections.labels[..., frame], structures)[_scanned_part_of_box(sections)]
    x_mm, y_mm = sections.pixel_mm
    contact_mm = np.zeros(sections.slice_count)
    for edge in (np.s_[:MARGIN_PIXELS], np.s_[-MARGIN_PIXELS:]):
        contact_mm += mask[edge].any(axis=0).sum(axis=0) * y_mm
        contact_mm += mask[:, edge].any(axis=1).sum(axis=0) * x_mm
    diameter_mm = 2 * np.sqrt(sections.area_mm2[list(structures), :, frame].sum(axis=0) / np.pi)
    return (float(contact_mm.sum() / diameter_mm.sum()) if mask.any() else 0.0), int(contact_mm.argmax())


def _scanned_part_of_box(sections: Sections) -> tuple[slice, ...]:
    """Along x and y, counted from the box's corner."""
    return tuple(
        slice(max(scanned.start - box.start, 0), max(scanned.stop - box.start, 0))
        for scanned, box in zip(sections.scanned[:2], sections.box, strict=True)
    )


def _base_to_apex(sections: Sections) -> list[int]:
    """The slices that were scanned. Blank padding does not show that the heart has ended."""
    slices = list(range(sections.slice_count))[sections.scanned[2]]
    return slices if sections.base_is_first else slices[::-1]
