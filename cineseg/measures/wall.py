"""Thickness and thickening of the LV wall, whole and in the AHA's 16 short-axis segments."""

import numpy as np
from numpy.typing import NDArray

from cineseg.measures.result import ContourStrain, Segment, Wall
from cineseg.measures.rings import ANGLES, DIRECTIONS, Ring, change_percent, contour_strain, rings_of
from cineseg.measures.sections import Sections
from cineseg.measures.view import apex_direction
from data_prep.cine import Flag, Structure

SIX = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
LEVELS = {"basal": SIX, "mid": SIX, "apical": ("anterior", "septal", "inferior", "lateral")}
SEGMENT_NAMES = tuple(f"{level} {side}" for level, sides in LEVELS.items() for side in sides)
TYPICAL_SEPTUM_RAS = np.array([0.68, 0.73, 0.0])  # the RV lies to the right of the LV and in front of it
MIN_TAPER = 0.05  # the shift of the cavity's centre of mass from its middle, as a share of its length


class UnplacedError(Exception):
    """The segments cannot be placed, for the reason given."""


def measure_wall(sections: Sections, ed: int | None, es: int | None) -> tuple[Wall, ContourStrain, list[Flag]]:
    frames = [frame for frame in (ed, es) if frame is not None]
    if not frames:
        return Wall(), ContourStrain(), []
    ed_rings, es_rings = ({} if frame is None else rings_of(sections, frame) for frame in (ed, es))
    strain = contour_strain(ed_rings, es_rings)
    if not sections.cine.spacing_known:
        return Wall(), strain, []
    ed_mm, es_mm = (_mean([ring.thickness_mm for ring in rings.values()]) for rings in (ed_rings, es_rings))
    flags = []
    if not (ed_rings or es_rings) or (len(frames) == 2 and strain.radial_percent is None):
        flags.append(
            Flag("wall_unmeasured", "note", "No slice has a closed wall at both ED and ES, so there is no strain.")
        )
    try:
        turn, apex_last = _place(sections, frames[0], ed_rings or es_rings)
    except UnplacedError as reason:
        flags.append(Flag("segments_unplaced", "note", f"The AHA segments are left out: {reason}."))
        return Wall(ed_mm, es_mm, change_percent(ed_mm, es_mm)), strain, flags
    at_ed, at_es = (_by_segment(sections, *phase, turn, apex_last) for phase in ((ed, ed_rings), (es, es_rings)))
    segments = tuple(
        Segment(number, name, before, after, change_percent(before, after))
        for number, (name, before, after) in enumerate(zip(SEGMENT_NAMES, at_ed, at_es, strict=True), start=1)
    )
    if (ed_rings and None in at_ed) or (es_rings and None in at_es):
        flags.append(Flag("segments_partial", "note", "Some AHA segments have no slice with a closed wall."))
    return Wall(ed_mm, es_mm, change_percent(ed_mm, es_mm), segments), strain, flags


def _mean(samples: list[NDArray]) -> float | None:
    return float(np.mean(samples)) if samples else None


def _place(sections: Sections, frame: int, rings: dict[int, Ring]) -> tuple[NDArray, bool]:
    """Each ray's share of a turn from the anterior wall through the septum, and whether the apex is the last slice.

    The patient axes decide. The anatomy must agree with them, because a header can be rewritten without its voxels.
    """
    cine, area_mm2 = sections.cine, sections.area_mm2[Structure.LV, :, frame]
    if np.count_nonzero(area_mm2) < len(LEVELS):
        raise UnplacedError("the LV spans fewer than three slices")
    if not cine.orientation_known:
        raise UnplacedError("the file does not say how the patient lies")
    if (apex := apex_direction(cine)) is None:
        raise UnplacedError("by the file's orientation, the slices are far from the usual short axis")
    apex_last = bool(cine.affine[:3, 2] @ apex > 0)
    depth = _depth(sections, frame, apex_last)
    if np.average(depth, weights=area_mm2) > 0.5 + MIN_TAPER:
        raise UnplacedError("the LV widens towards where the file's orientation puts the apex")

    # The insertion points end the arc where the RV meets the wall, so its mean direction lies midway between them.
    arcs = [DIRECTIONS[ring.septal].sum(axis=0) for index, ring in rings.items() if depth[index] < 2 / 3]
    if not np.any(arcs):
        raise UnplacedError("the RV does not meet the LV wall")
    x, y = np.sum(arcs, axis=0)
    axes = cine.affine[:3, :2] / cine.spacing_mm[:2]
    if axes @ [x, y] @ TYPICAL_SEPTUM_RAS < 0.3 * np.hypot(x, y):
        raise UnplacedError("the RV is not where the file's orientation puts it")
    # Seen from the apex, anterior, septal, inferior and lateral follow each other anticlockwise.
    handedness = np.sign(np.cross(*axes.T) @ apex)
    return 0.25 + handedness * (ANGLES - np.arctan2(y, x)) / (2 * np.pi), apex_last


def _depth(sections: Sections, frame: int, apex_last: bool) -> NDArray[np.float64]:
    """Each slice's place along the cavity, from 0 at the base to 1 at the apex."""
    positions_mm = sections.positions_mm * (1 if apex_last else -1)
    spanned_mm = positions_mm[sections.area_mm2[Structure.LV, :, frame] > 0]
    gap_mm = sections.cine.spacing_mm[2]
    return (positions_mm - spanned_mm.min() + gap_mm / 2) / (np.ptp(spanned_mm) + gap_mm)


def _by_segment(
    sections: Sections, frame: int | None, rings: dict[int, Ring], turn: NDArray, apex_last: bool
) -> list[float | None]:
    """Mean thickness of each segment. Every frame has its own thirds, since the base descends as the LV shortens."""
    if frame is None:
        return [None] * len(SEGMENT_NAMES)
    level_of = (_depth(sections, frame, apex_last) * len(LEVELS)).astype(int)
    means = []
    for level, sides in enumerate(LEVELS.values()):
        samples = [ring.thickness_mm for index, ring in rings.items() if level_of[index] == level]
        side_of = np.round(turn * len(sides)) % len(sides)
        means += [_mean([sample[side_of == side] for sample in samples]) for side in range(len(sides))]
    return means
