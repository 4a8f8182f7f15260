import itertools

import numpy as np
import pytest

from cineseg.inference.orientation import standard_orientation


def in_standard_order(volume, spacing_mm):
    orientation = standard_orientation(volume, spacing_mm)
    return orientation.view(volume), orientation.spacing_mm(spacing_mm)


@pytest.mark.parametrize("seed", range(5))
def test_all_16_orders_of_the_voxels_become_one(seed):
    volume = np.random.default_rng(seed).random((5, 12, 9)) ** 4
    expected, expected_mm = in_standard_order(volume, (1.2, 1.6))
    for *steps, transposed in itertools.product((1, -1), (1, -1), (1, -1), (False, True)):
        other = volume[tuple(slice(None, None, step) for step in steps)]
        arguments = (other.swapaxes(1, 2), (1.6, 1.2)) if transposed else (other, (1.2, 1.6))
        found, found_mm = in_standard_order(*arguments)
        np.testing.assert_array_equal(found, expected)
        assert found_mm == expected_mm


@pytest.mark.parametrize("seed", range(5))
def test_padding_changes_nothing(seed):
    volume = np.pad(np.random.default_rng(seed).random((5, 12, 9)) ** 4, 1)
    padded = np.pad(volume, ((0, 3), (20, 0), (0, 40)))
    assert standard_orientation(padded, (1, 1)) == standard_orientation(volume, (1, 1))
