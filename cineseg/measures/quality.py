"""Flags on a segmentation that can be measured, but perhaps not trusted."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cineseg.measures import limits
from cineseg.measures.cycle import MIN_CURVE_FRAMES, Cycle
from cineseg.measures.sections import Sections
from data_prep.cine import Flag, Structure

NAMES = {Structure.LV: "LV cavity", Structure.MYOCARDIUM: "LV wall", Structure.RV: "RV cavity"}
SPECK_MM2 = 50.0  # a smaller patch beyond an empty slice is a speck at the apex, not the far side of a gap
END_AREA_SHARE = 0.25  # an end slice with less of the widest cavity than this is the tip of the apex


def quality_flags(sections: Sections, cycle: Cycle) -> Iterator[Flag]:
    yield from _gaps(sections, cycle)
    yield from _broken_wall(sections, cycle)
    if len(sections.positions_mm) > 1:
        yield from _stack(sections, int(sections.volume_ml[Structure.LV].argmax()) if cycle.ed is None else cycle.ed)
        if cycle.ed is not None and cycle.es is not None:
            yield from _balance(sections, cycle.ed, cycle.es)


def _between(present: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Of `(slice, frame)`, those with the structure somewhere above and somewhere below."""
    return (np.cumsum(present, axis=0) > present) & (np.cumsum(present[::-1], axis=0)[::-1] > present)


def _located(code: str, message: str, faults: NDArray[np.bool_], cycle: Cycle) -> Iterator[Flag]:
    """One warning for all faulty `(slice, frame)`. It points at ED or ES if it can: the figures rest on them."""
    if places := np.argwhere(faults).tolist():
        index, frame = min(places, key=lambda place: place[1] not in (cycle.ed, cycle.es))
        extent = f" ({len(places)} images)" if len(places) > 1 else ""
        yield Flag(code, "warning", f"{message}{extent}.", index, frame)


def _gaps(sections: Sections, cycle: Cycle) -> Iterator[Flag]:
    for structure, name in NAMES.items():
        area_mm2 = sections.area_mm2[structure]
        message = f"The {name} is missing between slices that have it"
        yield from _located("gap", message, _between(area_mm2 > SPECK_MM2) & (area_mm2 == 0), cycle)


def inner_open_share(sections: Sections) -> NDArray[np.float64]:
    """`open_share` without the first and last slice of a stack's cavity, where the outflow tract opens the ring."""
    if len(sections.positions_mm) == 1:
        return sections.open_share
    return sections.open_share * _between(sections.area_mm2[Structure.LV] > 0)


def _broken_wall(sections: Sections, cycle: Cycle) -> Iterator[Flag]:
    broken = inner_open_share(sections) > limits.OPEN_INNER_RING
    yield from _located("broken_wall", "The wall does not close around the LV cavity", broken, cycle)


def jump_flag(sections: Sections, structure: Structure) -> Flag | None:
    """A frame may stray from the mean of its neighbours as far as a turn at the steepest ejection would take it.

    The valve passing through the basal slice makes a step too, in experts' labels as well. So a jump is only a note
    if it neither springs back nor comes from the inner slices.
    """
    if len(sections.labelled) < MIN_CURVE_FRAMES:
        return None
    steepest = limits.LV_STEEPEST_EJECTION if structure == Structure.LV else limits.RV_STEEPEST_EJECTION
    limit = steepest / min(len(sections.labelled), limits.MAX_FRAMES)
    shares = sections.disc_ml[structure] / sections.volume_ml[structure].max()
    triples = sliding_window_view(shares, 3, axis=1) * sliding_window_view(sections.labelled, 3).min(axis=1)[:, None]
    strays, totals = triples @ [-0.5, 1, -0.5], triples.sum(axis=0)
    inner = _between(triples.any(axis=2)) | (len(shares) < 3)
    fault = np.maximum(abs(totals[:, 1] - np.median(totals, axis=1)), abs((strays * inner).sum(axis=0)))
    size = fault if fault.max() > limit else abs(strays.sum(axis=0))
    if size.max() <= limit:
        return None
    place = int(abs(strays[:, size.argmax()]).argmax()), int(size.argmax()) + 1
    if fault.max() > limit:
        message = f"The {NAMES[structure]} jumps by {size.max():.0%} of its largest size."
        return Flag("volume_jump", "warning", f"{message} Its peak rates are left out.", *place)
    message = f"The {NAMES[structure]} steps as it enters or leaves an end slice. Its peak rates are left out."
    return Flag("volume_step", "note", message, *place)


def ratio(first: float, second: float) -> float:
    """The smaller over the larger."""
    return min(first, second) / max(first, second) if first != second else 1.0


def _balance(sections: Sections, ed: int, es: int) -> Iterator[Flag]:
    """Both ventricles pump the same blood, and muscle does not compress."""
    _, rv, wall, lv = sections.volume_ml
    beyond = "beyond anything in the experts' labels"
    if rv[ed] and rv[es]:
        share = ratio(lv[ed] - lv[es], rv[ed] - rv[es])
        found = f"The stroke volumes of LV and RV differ by {1 - share:.0%} of the larger"
        if share < limits.MIN_SV_RATIO:
            yield Flag("stroke_volume_implausible", "warning", f"{found}, {beyond}.")
        elif share < limits.MIN_SV_RATIO_NOTE:
            yield Flag("stroke_volumes_unequal", "note", f"{found}: a leaking valve, a shunt or a misjudged base.")
    if (change := 1 - ratio(wall[ed], wall[es])) > limits.WALL_CHANGE:
        message = f"The wall's volume differs by {change:.0%} between ED and ES, {beyond}."
        yield Flag("wall_volume_implausible", "warning", message, frame=es)
    if sections.cine.spacing_known:
        if not limits.MIN_SV_ML <= (stroke_ml := lv[ed] - lv[es]) <= limits.MAX_SV_ML:
            yield Flag(
                "stroke_volume_implausible", "warning", f"An LV stroke volume of {stroke_ml:.0f} mL is {beyond}."
            )
        if not limits.MIN_WALL_ML <= wall[ed] <= limits.MAX_WALL_ML:
            yield Flag("wall_volume_implausible", "warning", f"A wall of {wall[ed]:.0f} mL is {beyond}.", frame=ed)


def slice_shifts_mm(sections: Sections, frame: int) -> NDArray[np.float64]:
    """How far each slice's LV lies from the line between its neighbours' (0 at the ends)."""
    indices = np.flatnonzero(sections.area_mm2[Structure.LV, :, frame])
    centres_mm = np.array([sections.cavity_shape(index, frame)[0] for index in indices.tolist()])
    depth_mm = sections.positions_mm[indices, None]
    along = (depth_mm[1:-1] - depth_mm[:-2]) / (depth_mm[2:] - depth_mm[:-2])
    shifts_mm = np.zeros(len(sections.positions_mm))
    shifts_mm[indices[1:-1]] = np.hypot(*(centres_mm[1:-1] - (1 - along) * centres_mm[:-2] - along * centres_mm[2:]).T)
    return shifts_mm


def _stack(sections: Sections, frame: int) -> Iterator[Flag]:
    area_mm2 = sections.area_mm2[Structure.LV, :, frame]
    for index in (0, len(area_mm2) - 1):
        if area_mm2[index] > END_AREA_SHARE * area_mm2.max():
            message = "The stack ends inside the LV. If the ventricle goes on, volumes and mass are too low."
            yield Flag("stack_ends_in_ventricle", "note", message, index, frame)
    if not sections.cine.spacing_known:
        return
    if (gap_mm := round(np.diff(sections.positions_mm).max(), 1)) > limits.SLICE_GAP_NOTE_MM:
        yield Flag("sparse_slices", "note", f"Slices lie up to {gap_mm} mm apart, so the volumes are coarse.")
    if (shifts_mm := slice_shifts_mm(sections, frame)).max() > limits.SHIFT_NOTE_MM:
        message = f"A slice lies {shifts_mm.max():.0f} mm off its neighbours, as after a different breath-hold."
        yield Flag("shifted_slice", "note", message, int(shifts_mm.argmax()), frame)
