"""Volumes by summation of discs, ejection fraction and mass. Both `measure` and scoring take them from here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, Structure
from data_prep.end_slices import MIN_LABELLED_FRACTION, VENTRICLES, EndSlices

MYOCARDIAL_DENSITY_G_PER_ML = 1.05
MM3_PER_ML = 1000


def slice_positions_mm(cine: Cine) -> NDArray[np.float64]:
    """Each slice's true distance from slice 0, along the normal."""
    if cine.slice_positions_mm:
        return np.array(cine.slice_positions_mm)
    return np.arange(cine.pixels.shape[2], dtype=np.float64) * cine.spacing_mm[2]


def disc_heights_mm(cine: Cine) -> NDArray[np.float64]:
    """A slice's disc reaches halfway to each neighbour. An end slice's is as high as the gap to its one neighbour."""
    positions_mm = slice_positions_mm(cine)
    if len(positions_mm) == 1:
        return np.array([cine.spacing_mm[2]])
    return np.gradient(positions_mm)


def slice_areas_mm2(labels: NDArray, cine: Cine) -> NDArray[np.float64]:
    """The areas `(structure, slice, frame)` of labels `(x, y, slice, frame)`."""
    slices, frames = labels.shape[2:]
    pixel_counts = np.zeros((len(Structure), slices, frames))
    for index in range(slices):
        images = np.ascontiguousarray(labels[:, :, index].T)
        for structure in Structure:
            # Counting image by image is many times faster than NumPy's count along axes.
            pixel_counts[structure, index] = [np.count_nonzero(mask) for mask in images == structure.value]
    x_mm, y_mm, _ = cine.spacing_mm
    return pixel_counts * x_mm * y_mm


def disc_volumes_ml(area_mm2: NDArray[np.float64], cine: Cine) -> NDArray[np.float64]:
    """The volume of each whole slice, `(structure, slice, frame)` like the areas."""
    return area_mm2 * disc_heights_mm(cine)[:, np.newaxis] / MM3_PER_ML


def by_structure(by_ventricle: NDArray) -> NDArray:
    """From `(ventricle, ...)` to `(structure, ...)`. What holds for the LV holds for its myocardium."""
    values = np.zeros((len(Structure), *by_ventricle.shape[1:]), by_ventricle.dtype)
    for ventricle, structures in enumerate(VENTRICLES):
        values[list(structures)] = by_ventricle[ventricle]
    return values


@dataclass(frozen=True, eq=False)
class Discs:
    """The volume within each slice's contour, and the fraction of it that counts, as `(structure, slice, frame)`."""

    contour_ml: NDArray[np.float64]
    fractions: NDArray[np.float64]

    @property
    def counted_ml(self) -> NDArray[np.float64]:
        return self.contour_ml * self.fractions

    @property
    def volume_ml(self) -> NDArray[np.float64]:
        """`(structure, frame)`."""
        return self.counted_ml.sum(axis=1)

    def whole(self) -> "Discs":
        """As in the label file, where a slice counts whole or not at all."""
        return Discs(self.contour_ml, (self.fractions >= MIN_LABELLED_FRACTION).astype(np.float64))


def discs_of(labels: NDArray, cine: Cine, end_slices: EndSlices | None = None) -> Discs:
    """For labels `(x, y, slice, frame)`. They count whole, except where `end_slices` still describe them."""
    if end_slices is None:
        contour_ml = disc_volumes_ml(slice_areas_mm2(labels, cine), cine)
        return Discs(contour_ml, np.ones_like(contour_ml))
    end_slices = end_slices.updated(labels)
    return Discs(disc_volumes_ml(slice_areas_mm2(end_slices.contours, cine), cine), by_structure(end_slices.fractions))


def ejection_fraction_percent(diastolic: float, systolic: float) -> float:
    """The part of a volume (or an area) that is gone at end-systole; NaN for a ventricle that is absent."""
    return 100 * (diastolic - systolic) / diastolic if diastolic else float("nan")


def myocardial_mass_g(myocardium_ml: float) -> float:
    """LV myocardial mass; papillary muscles count as cavity, as in the training labels."""
    return myocardium_ml * MYOCARDIAL_DENSITY_G_PER_ML


@dataclass(frozen=True)
class VentricleVolumes:
    """A ventricle's volumes at ED and ES, and what follows from them."""

    edv_ml: float
    esv_ml: float

    @property
    def sv_ml(self) -> float:
        return self.edv_ml - self.esv_ml

    @property
    def ef_percent(self) -> float:
        return ejection_fraction_percent(self.edv_ml, self.esv_ml)


def heart_function(ed_ml: NDArray[np.float64], es_ml: NDArray[np.float64]) -> dict[str, float]:
    """The figures that scoring compares, from each structure's volume at ED and at ES.

    They are named like the columns of `measures.csv`. Unlike `measure`, this checks nothing and withholds nothing, so
    that a bad prediction counts against the score.
    """
    figures = {}
    for name, structure in (("lv", Structure.LV), ("rv", Structure.RV)):
        ventricle = VentricleVolumes(float(ed_ml[structure]), float(es_ml[structure]))
        figures[f"{name}_edv_ml"] = ventricle.edv_ml
        figures[f"{name}_esv_ml"] = ventricle.esv_ml
        figures[f"{name}_sv_ml"] = ventricle.sv_ml
        figures[f"{name}_ef_percent"] = ventricle.ef_percent
    figures["lv_mass_g"] = myocardial_mass_g(float(ed_ml[Structure.MYOCARDIUM]))
    return figures
