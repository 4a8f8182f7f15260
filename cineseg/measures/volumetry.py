"""Volumes by summation of discs, ejection fraction and mass. Both `measure` and scoring take them from here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, Structure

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
    """What each slice adds to a volume, `(structure, slice, frame)` like the areas. Every slice counts whole."""
    return area_mm2 * disc_heights_mm(cine)[:, np.newaxis] / MM3_PER_ML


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


def heart_function(ed_labels: NDArray, es_labels: NDArray, cine: Cine) -> dict[str, float]:
    """The figures that scoring compares, from two label volumes `(x, y, slice)` on a cine's grid.

    They are named like the columns of `measures.csv`. Unlike `measure`, this checks nothing and withholds nothing, so
    that a bad prediction counts against the score.
    """
    labels = np.stack([ed_labels, es_labels], axis=-1)
    volume_ml = disc_volumes_ml(slice_areas_mm2(labels, cine), cine).sum(axis=1).tolist()

    figures = {}
    for name, structure in (("lv", Structure.LV), ("rv", Structure.RV)):
        ventricle = VentricleVolumes(*volume_ml[structure])
        figures[f"{name}_edv_ml"] = ventricle.edv_ml
        figures[f"{name}_esv_ml"] = ventricle.esv_ml
        figures[f"{name}_sv_ml"] = ventricle.sv_ml
        figures[f"{name}_ef_percent"] = ventricle.ef_percent
    myocardium_at_ed_ml, _ = volume_ml[Structure.MYOCARDIUM]
    figures["lv_mass_g"] = myocardial_mass_g(myocardium_at_ed_ml)
    return figures
