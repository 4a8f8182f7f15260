import math

import numpy as np
import pytest

from cineseg.measures import measure, study_row
from cineseg.measures.volumetry import discs_of, heart_function
from data_prep.cine import Cine


def function_of(ed_labels, es_labels, spacing_mm, **fields):
    cine = Cine(np.zeros((*ed_labels.shape, 1)), np.diag([*spacing_mm, 1.0]), **fields)
    return heart_function(*discs_of(np.stack([ed_labels, es_labels], axis=-1), cine).volume_ml.T)


def test_figures_are_voxel_counts_times_the_voxel():
    ed = np.repeat([1, 2, 3], [80, 60, 100]).reshape(10, 6, 4)
    es = np.repeat([0, 1, 2, 3], [100, 40, 70, 30]).reshape(10, 6, 4)
    lv = {"lv_edv_ml": 100, "lv_esv_ml": 30, "lv_sv_ml": 70, "lv_ef_percent": 70, "lv_mass_g": 63}
    rv = {"rv_edv_ml": 80, "rv_esv_ml": 40, "rv_sv_ml": 40, "rv_ef_percent": 50}
    assert function_of(ed, es, (10, 5, 20)) == pytest.approx(lv | rv)


def test_a_slice_reaches_halfway_to_its_true_neighbours():
    ed, es = np.array([[[0, 3, 3, 0]]]), np.array([[[0, 3, 0, 0]]])
    figures = function_of(ed, es, (10, 100, 20), slice_positions_mm=(0, 10, 20, 60))
    assert (figures["lv_edv_ml"], figures["lv_esv_ml"]) == (10 + 25, 10)


def test_a_ventricle_that_is_absent_has_no_ejection_fraction():
    assert math.isnan(function_of(np.array([[[3, 3]]]), np.array([[[3, 1]]]), (1, 1, 1))["rv_ef_percent"])


def test_scoring_and_measure_give_the_same_figures(altered):
    kept = [0, 1, 2, 3, 5, 6, 7, 8, 9, 10]
    uneven = altered(lambda voxels: voxels[:, :, kept], slice_positions_mm=tuple(10.0 * index for index in kept))
    scored = heart_function(*discs_of(uneven.labels, uneven.cine).volume_ml.T[[0, 7]])
    row = study_row("", measure(uneven).to_dict())
    assert scored == pytest.approx({name: row[name] for name in scored}, abs=1e-4)
