import numpy as np
import pytest

from data_prep.outliers import without_outliers
from tests.scanner import small_phantom

CLEAN = small_phantom().cine.pixels.astype(np.int32)


def test_ordinary_images_are_left_as_they_are(real_data):
    from data_prep.readers import read_cine

    for pixels in (CLEAN, np.zeros_like(CLEAN), read_cine(real_data("siemens-exam")).pixels):
        assert without_outliers(pixels) is pixels


@pytest.mark.parametrize("value", [-32768, -2000, 4095, 65535])
@pytest.mark.parametrize("where", [np.s_[20, 18], np.s_[:4], np.s_[:25]])
def test_padding_and_stuck_pixels_fall_within_the_signal_and_the_rest_stays(value, where):
    spoilt = CLEAN.copy()
    spoilt[where] = value
    repaired = without_outliers(spoilt)
    assert CLEAN.min() <= repaired.min() <= repaired.max() <= CLEAN.max()
    np.testing.assert_array_equal(repaired[spoilt != value], CLEAN[spoilt != value])
    assert (spoilt[where] == value).all()
