import numpy as np
import pytest

import data_prep

APPEARANCE = "Gamma ContrastCurve Shading Saturation LowResolution Noise Sharpness"


def sample(seed):
    image = np.random.default_rng(seed).random((1, 24, 32, 3), dtype=np.float32)
    return {"image": image, "context": image.swapaxes(0, 3).copy(), "frames": np.array([1])}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", APPEARANCE.split())
def test_a_change_of_appearance_reaches_every_key_and_leaves_its_input_alone(name, seed):
    transform = getattr(data_prep, f"Rand{name}d")
    before = sample(seed)
    after = transform(["image", "context"], prob=1).set_random_state(seed)(before)
    assert np.isfinite(after["image"]).all()
    assert not np.array_equal(after["image"], before["image"])
    np.testing.assert_array_equal(before["image"], sample(seed)["image"])
    if name not in ("Noise", "LowResolution"):  # those draw new noise for each image
        np.testing.assert_allclose(after["context"].swapaxes(0, 3), after["image"], atol=1e-6)
    assert transform("image", prob=0)(before) is before


@pytest.mark.parametrize("seed", range(6))
def test_only_the_labelled_frame_is_spoilt(seed):
    after = data_prep.RandSpoiltFramed(prob=1).set_random_state(seed)(sample(seed))
    assert (after["image"] != sample(seed)["image"]).any((0, 1, 2)).tolist() == [False, True, False]


def test_the_labelled_frame_stands_in_for_missing_context():
    before = sample(0) | {"has_context": np.array([True, True, True])}
    clip = data_prep.ToClipd(3)(data_prep.RandDropContextd(prob_all=1)(before))
    np.testing.assert_array_equal(clip["context"], before["image"][..., [1]].repeat(3, axis=0))
    np.testing.assert_array_equal(data_prep.ToClipd(3)(before)["context"], before["context"])
