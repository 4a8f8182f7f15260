"""Where the AHA's 16 short-axis segments lie, and the myocardium's mean thickness in each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cineseg.measures.rings import RAY_ANGLES, RAY_DIRECTIONS, Ring, mean_thickness_mm, paired_thicknesses_mm
from cineseg.measures.sections import Sections
from cineseg.measures.view import apex_direction
from data_prep.anatomy import SEPTUM_DIRECTION_RAS
from data_prep.cine import Structure

# Each level's sectors, anticlockwise as seen from the apex.
SIX_SECTORS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
FOUR_SECTORS = ("anterior", "septal", "inferior", "lateral")
LEVELS = {"basal": SIX_SECTORS, "mid": SIX_SECTORS, "apical": FOUR_SECTORS}
SEGMENT_NAMES = tuple(f"{level} {sector}" for level, sectors in LEVELS.items() for sector in sectors)
SEPTUM_ANGLE_DEG = 90.0  # from the middle of the anterior wall


class UnplacedError(Exception):
    """The segments cannot be placed, for the reason given."""


@dataclass(frozen=True, eq=False)
class Placement:
    """How the heart lies in the stack.

    Attributes:
        level_of_slice: Each slice's third of the cavity, as an index of `LEVELS`. It holds for ED and ES alike.
        ray_angles_deg: Each ray's angle from the middle of the anterior wall, towards the septum.
    """

    level_of_slice: NDArray[np.intp]
    ray_angles_deg: NDArray[np.float64]


def place_segments(
    sections: Sections,
    frame: int,
    rings: dict[int, Ring],
    *,
    max_centre_depth: float = 0.55,
    min_septum_cosine: float = 0.3,
) -> Placement:
    """The patient axes decide. The anatomy must agree, because a header can be rewritten without its voxels.

    Args:
        max_centre_depth: An LV tapers to its apex, so its centre of mass lies in the basal half (depth under 0.5).
        min_septum_cosine: How well the direction of the RV must agree with its usual direction in a patient.
    """
    cine = sections.cine
    area_mm2 = sections.area_mm2[Structure.LV, :, frame]
    if np.count_nonzero(area_mm2) < len(LEVELS):
        raise UnplacedError(f"the LV spans fewer than {len(LEVELS)} slices")
    if not cine.orientation_known:
        raise UnplacedError("the file does not say how the patient lies")
    apex_ras = apex_direction(cine)
    if apex_ras is None:
        raise UnplacedError("by the file's orientation, the slices are far from the usual short axis")

    apex_last = bool(cine.affine[:3, 2] @ apex_ras > 0)
    depths = _slice_depths(sections, frame, apex_last)
    if np.average(depths, weights=area_mm2) > max_centre_depth:
        raise UnplacedError("the LV widens towards where the file's orientation puts the apex")

    basal_and_mid_rings = [ring for index, ring in rings.items() if depths[index] < 2 / 3]
    septum_angle = _septum_angle(basal_and_mid_rings)
    x_ras, y_ras = (cine.affine[:3, :2] / sections.pixel_mm).T
    septum_ras = np.cos(septum_angle) * x_ras + np.sin(septum_angle) * y_ras
    if septum_ras @ SEPTUM_DIRECTION_RAS < min_septum_cosine:
        raise UnplacedError("the RV is not where the file's orientation puts it")

    # 1 if the rays run anticlockwise as seen from the apex, like the sectors; -1 if the image is mirrored.
    handedness = np.sign(np.cross(x_ras, y_ras) @ apex_ras)
    level_of_slice = np.floor(depths * len(LEVELS)).astype(np.intp)
    return Placement(level_of_slice, SEPTUM_ANGLE_DEG + handedness * np.degrees(RAY_ANGLES - septum_angle))


def segment_thicknesses_mm(
    ed_rings: dict[int, Ring], es_rings: dict[int, Ring], placement: Placement
) -> list[tuple[float | None, float | None]]:
    """At ED and at ES, in the order of `SEGMENT_NAMES`."""
    thicknesses_mm = []
    for level, sectors in enumerate(LEVELS.values()):
        slices = np.flatnonzero(placement.level_of_slice == level).tolist()
        at_ed, at_es = ({index: rings[index] for index in slices if index in rings} for rings in (ed_rings, es_rings))
        sector_width_deg = 360 / len(sectors)
        sector_of_ray = np.round(placement.ray_angles_deg / sector_width_deg) % len(sectors)
        thicknesses_mm += [_like_for_like_mm(at_ed, at_es, sector_of_ray == sector) for sector in range(len(sectors))]
    return thicknesses_mm


def _like_for_like_mm(
    ed_rings: dict[int, Ring], es_rings: dict[int, Ring], in_sector: NDArray[np.bool_]
) -> tuple[float | None, float | None]:
    """Over the slices and rays that have myocardium in both frames. If none has, only one frame gets a thickness."""
    ed_mm, es_mm = paired_thicknesses_mm(ed_rings, es_rings, in_sector)
    if ed_mm is not None:
        return ed_mm, es_mm
    ed_mm, es_mm = (
        mean_thickness_mm((ring, in_sector & ring.has_myocardium) for ring in rings.values())
        for rings in (ed_rings, es_rings)
    )
    return (None, es_mm) if ed_mm is None else (ed_mm, None)


def _septum_angle(rings: list[Ring]) -> float:
    """The mean direction of the septal rays, in radians. It lies midway between the RV insertion points."""
    direction = np.zeros(2)
    for ring in rings:
        direction += RAY_DIRECTIONS[ring.is_septal].sum(axis=0)
    if not direction.any():
        raise UnplacedError("the RV does not meet the myocardium")
    return float(np.arctan2(direction[1], direction[0]))


def _slice_depths(sections: Sections, frame: int, apex_last: bool) -> NDArray[np.float64]:
    """Each slice's place along the LV cavity, from 0 at the base to 1 at the apex."""
    towards_apex_mm = sections.positions_mm if apex_last else -sections.positions_mm
    has_cavity = sections.area_mm2[Structure.LV, :, frame] > 0
    half_gap_mm = sections.cine.spacing_mm[2] / 2
    base_mm = towards_apex_mm[has_cavity].min() - half_gap_mm
    apex_mm = towards_apex_mm[has_cavity].max() + half_gap_mm
    return (towards_apex_mm - base_mm) / (apex_mm - base_mm)
