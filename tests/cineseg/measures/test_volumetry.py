import math

import numpy as np
import pytest

from cineseg.measures.volumetry import heart_function


def test_figures_are_voxel_counts_times_the_voxel():
    figures = heart_function(np.repeat([1, 2, 3], [80, 60, 100]), np.repeat([1, 2, 3], [40, 70, 30]), (10, 5, 20))
    lv = {"lv_edv_ml": 100, "lv_esv_ml": 30, "lv_sv_ml": 70, "lv_ef_percent": 70, "lv_mass_g": 63}
    assert figures == pytest.approx(lv | {"rv_edv_ml": 80, "rv_esv_ml": 40, "rv_sv_ml": 40, "rv_ef_percent": 50})


def test_a_ventricle_that_is_absent_has_no_ejection_fraction():
    assert math.isnan(heart_function(np.array([3, 3]), np.array([3, 1]), (1, 1, 1))["rv_ef_percent"])
