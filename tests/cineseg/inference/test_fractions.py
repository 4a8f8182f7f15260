import itertools

import numpy as np
import pytest

from cineseg.inference.fractions import slice_fractions
from cineseg.inference.settings import InferenceSettings

SETTINGS = InferenceSettings()


def fractions(logits):
    return slice_fractions(np.array(logits, float).reshape(1, -1, 1), SETTINGS).ravel()


@pytest.mark.parametrize("seed", range(5))
def test_a_fraction_is_the_probability_over_all_unbroken_runs(seed):
    logits = np.random.default_rng(seed).uniform(-6, 6, 7)
    runs = [np.isin(range(7), range(start, stop)) for start, stop in itertools.combinations(range(8), 2)]
    runs = np.array([np.zeros(7), *runs])
    odds = np.exp(runs @ logits)
    plain = InferenceSettings(presence_temperature=1, presence_margin=0)
    np.testing.assert_allclose(slice_fractions(logits[None, :, None], plain).ravel(), odds @ runs / odds.sum())


@pytest.mark.parametrize("seed", range(20))
def test_fractions_move_little_with_the_logits_and_not_at_all_with_the_order_of_slices(seed):
    random = np.random.default_rng(seed)
    logits = random.uniform(-9, 9, (2, 12, 20))
    found = slice_fractions(logits, SETTINGS)
    np.testing.assert_allclose(slice_fractions(logits[:, ::-1], SETTINGS)[:, ::-1], found, atol=1e-9)
    assert abs(slice_fractions(logits + random.uniform(-0.01, 0.01, logits.shape), SETTINGS) - found).max() < 0.02


def test_sure_slices_count_whole_or_not_at_all_and_a_doubtful_one_by_half():
    np.testing.assert_allclose(fractions([-9, 0, 9, 9, 9, -9]), [0, 0.5, 1, 1, 1, 0], atol=0.01)
    assert not fractions([-9, -np.inf, -9]).any()
    assert fractions([np.inf]) == 1


def test_a_spoilt_slice_inside_counts_and_a_false_one_beyond_the_atria_does_not():
    np.testing.assert_array_equal(fractions([4, -6, -6, 9, 9, -np.inf, 9, 9, 9]), [0, 0, 0, 1, 1, 1, 1, 1, 1])
