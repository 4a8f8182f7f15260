import subprocess
import sys

import numpy as np

from data_prep import anatomy


def test_a_range_holds_its_ends_but_no_missing_value():
    assert all(height in anatomy.HEIGHT_CM for height in (30, 260, np.float32(172)))
    assert not any(height in anatomy.HEIGHT_CM for height in (1.72, None, np.nan, np.inf))
    assert str(anatomy.WEIGHT_KG) == "0.5 to 400 kg"


def test_no_plane_of_the_scanner_is_a_usual_short_axis():
    tilts_deg = np.degrees(np.arccos(np.abs(anatomy.APEX_DIRECTION_RAS)))
    assert tilts_deg.min() > anatomy.USUAL_SHORT_AXIS_TILT_DEG


def test_checking_an_argument_does_not_wait_for_numpy():
    subprocess.run(
        [sys.executable, "-c", "import sys, data_prep.anatomy; sys.exit('numpy' in sys.modules)"], check=True
    )
