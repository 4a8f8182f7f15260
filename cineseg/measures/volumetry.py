"""Volumes, ejection fraction and mass by summation of discs: the arithmetic that scoring and the measures share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Structure

MYOCARDIAL_DENSITY_G_PER_ML = 1.05


def voxel_ml(spacing_mm: Sequence[float]) -> float:
    """Volume of a voxel whose third side is the distance between slices."""
    return float(np.prod(spacing_mm[:3], dtype=np.float64)) / 1000


def ejection_fraction_percent(diastolic: float, systolic: float) -> float:
    """Share of a volume (or an area) that is gone at end-systole; NaN for a ventricle that is absent."""
    return 100 * (diastolic - systolic) / diastolic if diastolic else float("nan")


def myocardial_mass_g(wall_ml: float) -> float:
    """Mass of the LV wall; papillary muscles count as cavity, as in the training labels."""
    return wall_ml * MYOCARDIAL_DENSITY_G_PER_ML


def heart_function(ed_labels: NDArray, es_labels: NDArray, spacing_mm: Sequence[float]) -> dict[str, float]:
    """`lv_` and `rv_` `edv_ml`, `esv_ml`, `sv_ml` and `ef_percent`, and `lv_mass_g`, from two label volumes."""

    def volume_ml(labels: NDArray, structure: Structure) -> float:
        return int(np.count_nonzero(np.asarray(labels) == structure)) * voxel_ml(spacing_mm)

    figures: dict[str, float] = {}
    for name, structure in (("lv", Structure.LV), ("rv", Structure.RV)):
        edv_ml, esv_ml = volume_ml(ed_labels, structure), volume_ml(es_labels, structure)
        figures |= {
            f"{name}_edv_ml": edv_ml,
            f"{name}_esv_ml": esv_ml,
            f"{name}_sv_ml": edv_ml - esv_ml,
            f"{name}_ef_percent": ejection_fraction_percent(edv_ml, esv_ml),
        }
    return figures | {"lv_mass_g": myocardial_mass_g(volume_ml(ed_labels, Structure.MYOCARDIUM))}
