import numpy as np
import pytest

from data_prep.cine import Structure
from data_prep.phantom import Heart, make_phantom

SMALL = {"shape": (80, 72, 3, 4), "spacing_mm": (2.0, 2.0, 10.0)}


def test_the_seed_changes_the_images_and_not_the_labels():
    first, again, other = (make_phantom(seed=seed, **SMALL) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.cine.pixels, again.cine.pixels)
    np.testing.assert_array_equal(first.labels, other.labels)
    assert not np.array_equal(first.cine.pixels, other.cine.pixels)


def test_blood_is_bright_and_the_myocardium_is_dark():
    phantom = make_phantom(**SMALL)
    rv, myocardium, lv = (np.median(phantom.cine.pixels[phantom.labels == label]) for label in (1, 2, 3))
    assert min(rv, lv) > 2.5 * myocardium


def test_the_myocardium_keeps_its_volume_through_the_beat():
    labels = make_phantom(shape=(64, 64, 20, 6), spacing_mm=(1.3, 1.3, 5.0)).labels
    myocardium_ml = (labels == Structure.MYOCARDIUM).sum(axis=(0, 1, 2)) * 1.3 * 1.3 * 5 / 1000
    assert myocardium_ml == pytest.approx(Heart().myocardium_ml, rel=0.02)


@pytest.mark.parametrize(("rotation_deg", "offset_mm"), [(0, (0, 0)), (70, (6, -4)), (200, (-5, 3))])
def test_the_affine_follows_the_anatomy(rotation_deg, offset_mm):
    phantom = make_phantom(rotation_deg=rotation_deg, offset_mm=offset_mm, **SMALL)
    lv, rv = (phantom.cine.affine @ [*np.argwhere(phantom.labels[:, :, 0, 0] == k).mean(axis=0), 0, 1] for k in (3, 1))
    assert lv[:3] == pytest.approx(0, abs=0.5)
    assert ((rv - lv)[:2] > 15).all()  # right and anterior
