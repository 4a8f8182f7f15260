"""The LV wall as rings in polar form, and the strain of those rings."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cineseg.measures import limits
from cineseg.measures.result import ContourStrain
from cineseg.measures.sections import Sections
from data_prep.cine import Structure

ANGLES = (np.arange(120) + 0.5) * np.pi / 60  # from the x axis towards the y axis
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
CONTOUR_HARMONICS = 6  # enough for a flattened septum, too few for the pixels' staircase
MIN_RING_CAVITY_MM2 = 30.0
RV_REACH_MM = 4.0


@dataclass(frozen=True, eq=False)
class Ring:
    """Along each of `ANGLES` from the cavity's centre: the radii of both contours, and whether the RV lies behind."""

    endocardium_mm: NDArray[np.float64]
    epicardium_mm: NDArray[np.float64]
    septal: NDArray[np.bool_]

    @property
    def midwall_mm(self) -> NDArray[np.float64]:
        return (self.endocardium_mm + self.epicardium_mm) / 2

    @property
    def thickness_mm(self) -> NDArray[np.float64]:
        """In the slice's plane, at right angles to the wall: a ray crosses a wall that is not round at a slant."""
        radius, slope = _smooth(self.midwall_mm)
        return (self.epicardium_mm - self.endocardium_mm) * radius / np.hypot(radius, slope)


def _smooth(radius_mm: NDArray) -> tuple[NDArray, NDArray]:
    """A contour's radius and its derivative by the angle."""
    harmonics = np.fft.rfft(radius_mm)[: CONTOUR_HARMONICS + 1]
    return np.fft.irfft(harmonics, len(ANGLES)), np.fft.irfft(1j * np.arange(len(harmonics)) * harmonics, len(ANGLES))


def _perimeter_mm(radius_mm: NDArray) -> float:
    return 2 * np.pi * float(np.hypot(*_smooth(radius_mm)).mean())


def rings_of(sections: Sections, frame: int) -> dict[int, Ring]:
    """By slice, for those whose wall closes around a cavity."""
    usable = sections.area_mm2[Structure.LV, :, frame] >= MIN_RING_CAVITY_MM2
    usable &= sections.open_share[:, frame] <= limits.OPEN_RING
    return {index: _ring(sections, index, frame) for index in np.flatnonzero(usable).tolist()}


def _ring(sections: Sections, index: int, frame: int) -> Ring:
    labels, pixel_mm = sections.labels[:, :, index, frame], np.array(sections.cine.spacing_mm[:2])
    centre_mm, step_mm = sections.cavity_shape(index, frame)[0], pixel_mm.min() / 2
    farthest_mm = np.hypot(*(np.argwhere(labels >= Structure.MYOCARDIUM) * pixel_mm - centre_mm).T).max()
    radii_mm = np.arange(step_mm / 2, farthest_mm + RV_REACH_MM, step_mm)
    x, y = np.moveaxis((centre_mm + radii_mm[:, None] * DIRECTIONS[:, None]) / pixel_mm, -1, 0).astype(np.float32)
    # Summing interpolated masks along a ray finds each border to a fraction of a pixel.
    rv, wall, cavity = (
        cv2.remap((labels == structure).astype(np.float32), y, x, cv2.INTER_LINEAR)
        for structure in (Structure.RV, Structure.MYOCARDIUM, Structure.LV)
    )
    endocardium_mm = cavity.sum(axis=1, dtype=np.float64) * step_mm
    epicardium_mm = endocardium_mm + wall.sum(axis=1, dtype=np.float64) * step_mm
    septal = ((rv > 0.5) & (radii_mm < epicardium_mm[:, None] + RV_REACH_MM)).any(axis=1)
    return Ring(endocardium_mm, epicardium_mm, septal)


def change_percent(before: float | None, after: float | None) -> float | None:
    return 100 * (after / before - 1) if before and after is not None else None


def contour_strain(ed: dict[int, Ring], es: dict[int, Ring]) -> ContourStrain:
    """Change of summed length and thickness over the slices that have a ring in both frames."""
    shared = sorted(ed.keys() & es.keys())
    sizes = (
        lambda ring: _perimeter_mm(ring.midwall_mm),
        lambda ring: _perimeter_mm(ring.endocardium_mm),
        lambda ring: float(ring.thickness_mm.mean()),
    )
    return ContourStrain(
        *(change_percent(*(sum(size(rings[index]) for index in shared) for rings in (ed, es))) for size in sizes)
    )
