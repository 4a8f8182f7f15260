import numpy as np
import pytest

from cineseg.inference.crop import Cropper, Extent
from cineseg.inference.settings import InferenceSettings


@pytest.mark.parametrize("max_zoom", [1, 1.12])
@pytest.mark.parametrize("seed", range(20))
def test_a_crop_holds_its_box_and_margin_at_the_networks_spacing(seed, max_zoom):
    random = np.random.default_rng(seed)
    shape, native_mm = tuple(random.integers(40, 400, 2).tolist()), tuple(random.uniform(0.6, 3, 2))
    box = tuple(Extent(*sorted(random.choice(side + 1, 2, replace=False).tolist())) for side in shape)
    crop = Cropper(shape, native_mm, 16, InferenceSettings(max_zoom=max_zoom)).around(box)
    assert crop.holds(box, 9 / np.array(native_mm) - 1)
    assert all(size >= 96 and size % 16 == 0 for size in crop.size)
    zooms = np.multiply(crop.native_size, native_mm) / crop.size / 1.5
    assert 0.989 < zooms.min() <= zooms.max() < max_zoom + 0.011
    assert np.ptp(zooms) < 0.022


def test_a_heart_that_just_misses_a_size_is_seen_through_larger_pixels():
    box = (Extent(50, 125), Extent(50, 100))
    croppers = [Cropper((200, 200), (1.5, 1.5), 16, InferenceSettings(min_size=80, max_zoom=z)) for z in (1, 1.12)]
    assert [cropper.around(box).size for cropper in croppers] == [(96, 80), (80, 80)]


@pytest.mark.parametrize("shape", [(60, 300), (256, 216)])
def test_a_spot_returns_to_where_it_was(shape):
    image = np.zeros(shape, np.int16)
    image[30:42, 150:170] = 100
    crop = Cropper(shape, (1.2, 0.8), 16, InferenceSettings()).whole_image(1.5)
    box = tuple(Extent(axis.min(), axis.max() + 1) for axis in np.nonzero(crop.resample([image])[0] > 50))
    np.testing.assert_allclose(crop.to_native(box), [(30, 42), (150, 170)], atol=1)


def test_only_sides_inside_the_image_can_cut_and_a_touch_is_no_cut():
    crop = Cropper((200, 200), (1.5, 1.5), 16, InferenceSettings()).around((Extent(0, 20), Extent(90, 110)))
    labels = np.zeros((1, 96, 96), np.uint8)
    labels[0, 0, 40:50] = labels[0, -1, 40:42] = 1
    assert not crop.cuts(labels)
    labels[0, -1, 40:50] = 1
    assert crop.cuts(labels)
