import numpy as np
import pytest
from scipy import ndimage

from cineseg.inference.postprocess.repair import repair_chambers
from data_prep.phantom import make_phantom

SOUND = np.pad(make_phantom(shape=(96, 96, 8, 1), spacing_mm=(1.5, 1.5, 10)).labels[..., 0].T, ((0, 0), (1, 1), (1, 1)))


def test_a_sound_heart_is_left_alone():
    labels = np.ascontiguousarray(SOUND).copy()
    repair_chambers(labels)
    np.testing.assert_array_equal(labels, SOUND)


@pytest.mark.parametrize("seed", range(10))
def test_after_islands_of_any_label_each_chamber_is_one_region_without_holes(seed):
    random, labels = np.random.default_rng(seed), np.ascontiguousarray(SOUND[3:6]).copy()
    for z, y, x, label in random.integers((0, 1, 1, 0), (3, 94, 94, 4), (150, 4)):
        labels[z, y : y + 2, x : x + 2] = label
    repair_chambers(labels)
    for image in labels:
        for mask in (image == 1, image >= 2, image == 3):
            assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
            np.testing.assert_array_equal(ndimage.binary_fill_holes(mask), mask)
    assert (labels == SOUND[3:6]).mean() > 0.99


def test_an_rv_in_two_similar_regions_keeps_both():
    labels = np.zeros((1, 30, 30), np.uint8)
    labels[0, 2:12, 2:12] = labels[0, 18:26, 18:26] = 1
    repair_chambers(labels)
    assert labels.sum() == 164


def test_an_rv_that_surrounds_the_lv_does_not_swallow_it():
    distance = np.hypot(*np.ogrid[-30:30, -30:30])
    labels = np.select([distance < 12, distance < 18, distance < 24], [3, 2, 1]).astype(np.uint8)[None]
    expected = labels.copy()
    repair_chambers(labels)
    np.testing.assert_array_equal(labels, expected)
