"""The myocardium of one image as a ring in polar form: its contours, thickness and lengths."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.measures import flag_thresholds
from cineseg.measures.sections import Sections
from data_prep.cine import Structure

RAY_COUNT = 120
RAY_ANGLES = (np.arange(RAY_COUNT) + 0.5) * 2 * np.pi / RAY_COUNT  # from the x axis towards the y axis
RAY_DIRECTIONS = np.column_stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)])
ALL_RAYS = np.ones(RAY_COUNT, bool)


@dataclass(frozen=True, eq=False)
class Ring:
    """One value for each ray from the LV cavity's centre: both contours' radii, and whether the RV lies behind.

    Where the ring is open, `has_myocardium` is False, and the epicardium only bridges the opening.
    """

    endocardium_mm: NDArray[np.float64]
    epicardium_mm: NDArray[np.float64]
    is_septal: NDArray[np.bool_]
    has_myocardium: NDArray[np.bool_]

    @property
    def midwall_mm(self) -> NDArray[np.float64]:
        return (self.endocardium_mm + self.epicardium_mm) / 2

    @cached_property
    def thickness_mm(self) -> NDArray[np.float64]:
        """In the slice's plane, at right angles to the ring. A ray crosses a ring that is not round at a slant."""
        radius_mm, slope_mm = _smooth_contour(self.midwall_mm)
        slant_cosine = radius_mm / np.hypot(radius_mm, slope_mm)
        return (self.epicardium_mm - self.endocardium_mm) * slant_cosine


def mean_thickness_mm(samples: Iterable[tuple[Ring, NDArray[np.bool_]]]) -> float | None:
    """Over the chosen rays of each ring; None if there are none."""
    thickness_mm = [value for ring, rays in samples for value in ring.thickness_mm[rays].tolist()]
    return fmean(thickness_mm) if thickness_mm else None


def paired_thicknesses_mm(
    ed_rings: dict[int, Ring], es_rings: dict[int, Ring], chosen_rays: NDArray[np.bool_] = ALL_RAYS
) -> tuple[float | None, float | None]:
    """At ED and at ES, over the slices and chosen rays that have myocardium in both frames."""
    rays = {
        index: chosen_rays & ed_rings[index].has_myocardium & es_rings[index].has_myocardium
        for index in sorted(ed_rings.keys() & es_rings.keys())
    }
    ed_mm = mean_thickness_mm((ed_rings[index], rays[index]) for index in rays)
    es_mm = mean_thickness_mm((es_rings[index], rays[index]) for index in rays)
    return ed_mm, es_mm


def perimeter_mm(contour_mm: NDArray[np.float64]) -> float:
    """The length of a contour that is given by its radius on each ray: the integral of sqrt(r² + (dr/dθ)²)."""
    radius_mm, slope_mm = _smooth_contour(contour_mm)
    return 2 * np.pi * float(np.hypot(radius_mm, slope_mm).mean())


def rings_of(
    sections: Sections,
    frame: int,
    min_cavity_mm2: float = 30.0,
    max_open_edge_fraction: float = flag_thresholds.MAX_OPEN_EDGE_FRACTION,
) -> dict[int, Ring]:
    """The rings by slice, for the slices whose myocardium closes around a cavity."""
    has_cavity = sections.area_mm2[Structure.LV, :, frame] >= min_cavity_mm2
    is_closed = sections.open_edge_fraction[:, frame] <= max_open_edge_fraction
    rings = {index: _trace_ring(sections, index, frame) for index in np.flatnonzero(has_cavity & is_closed).tolist()}
    return {index: ring for index, ring in rings.items() if ring.has_myocardium.any()}


def _trace_ring(sections: Sections, index: int, frame: int, rv_reach_mm: float = 4.0) -> Ring:
    """A ray is septal if it meets the RV within `rv_reach_mm` of the epicardium."""
    labels = sections.labels[:, :, index, frame]
    cavity = labels == Structure.LV.value
    myocardium = labels == Structure.MYOCARDIUM.value
    rv = labels == Structure.RV.value

    # Points every half pixel along each ray, to just beyond the LV's farthest pixel.
    centre_mm = sections.cavity_centre_mm(index, frame)
    farthest_mm = np.linalg.norm(np.argwhere(cavity | myocardium) * sections.pixel_mm - centre_mm, axis=1).max()
    step_mm = sections.pixel_mm.min() / 2
    radii_mm = np.arange(step_mm / 2, farthest_mm + rv_reach_mm, step_mm)
    x = (centre_mm[0] + np.outer(RAY_DIRECTIONS[:, 0], radii_mm)) / sections.pixel_mm[0]  # (ray, radius)
    y = (centre_mm[1] + np.outer(RAY_DIRECTIONS[:, 1], radii_mm)) / sections.pixel_mm[1]

    # Summing an interpolated mask along a ray gives the length inside it, to a fraction of a pixel.
    endocardium_mm = _interpolate(cavity, x, y).sum(axis=1) * step_mm
    myocardium_mm = _interpolate(myocardium, x, y).sum(axis=1) * step_mm

    # A ray through an opening says nothing about thickness, and nor do its neighbours, which graze the ends.
    is_open = myocardium_mm < step_mm
    has_myocardium = ~(is_open | np.roll(is_open, 1) | np.roll(is_open, -1))
    if has_myocardium.any():
        myocardium_mm = np.interp(
            RAY_ANGLES, RAY_ANGLES[has_myocardium], myocardium_mm[has_myocardium], period=2 * np.pi
        )
    epicardium_mm = endocardium_mm + myocardium_mm

    in_rv = _interpolate(rv, x, y) > 0.5
    within_reach = radii_mm < epicardium_mm[:, np.newaxis] + rv_reach_mm
    return Ring(endocardium_mm, epicardium_mm, (in_rv & within_reach).any(axis=1), has_myocardium)


def _interpolate(mask: NDArray[np.bool_], x: NDArray, y: NDArray) -> NDArray[np.float64]:
    """A mask `(x, y)` at points between its pixels, bilinearly; 0 outside it."""
    # OpenCV, because SciPy's map_coordinates makes all of `measure` up to 1.5 times slower.
    values = cv2.remap(mask.astype(np.float32), y.astype(np.float32), x.astype(np.float32), cv2.INTER_LINEAR)
    return values.astype(np.float64)


def _smooth_contour(radius_mm: NDArray, harmonics: int = 6) -> tuple[NDArray, NDArray]:
    """A contour's radius r and its derivative dr/dθ, from its lowest Fourier harmonics.

    6 harmonics are enough for a flattened septum, and too few for the pixels' staircase.
    """
    spectrum = np.fft.rfft(radius_mm)[: harmonics + 1]
    derivative_spectrum = 1j * np.arange(harmonics + 1) * spectrum
    return np.fft.irfft(spectrum, RAY_COUNT), np.fft.irfft(derivative_spectrum, RAY_COUNT)
