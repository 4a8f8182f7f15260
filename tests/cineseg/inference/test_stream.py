import gc
import tracemalloc

import numpy as np
import pytest

from cineseg import CineError, Segmenter
from cineseg.models import SHIPPED
from data_prep.phantom import make_phantom
from tests.datasets import dice

SPACING_MM = (1.8, 1.6, 18)


@pytest.fixture(scope="module", params=SHIPPED)
def warmed(request, segmenters):
    return segmenters(request.param).stream(spacing_mm=SPACING_MM[:2])


@pytest.fixture
def stream(warmed):
    warmed.reset()
    return warmed


def beat(slices=3, **changes):
    phantom = make_phantom(seed=12, shape=(190, 220, slices, 12), spacing_mm=SPACING_MM, **changes)
    return np.moveaxis(phantom.cine.pixels, 3, 0), np.moveaxis(phantom.labels, 3, 0)


@pytest.mark.parametrize("chosen", [1, slice(None)], ids=["slice", "stack"])
def test_each_push_gives_the_labels_of_that_very_frame(stream, chosen):
    frames, truth = (values[..., chosen] for values in beat())
    labels = np.stack([stream.push(frame) for frame in frames])
    assert (labels.dtype, labels.shape, stream.lost) == (np.uint8, frames.shape, False)
    assert dice(labels, truth) > max(0.88, dice(labels[1:], truth[:-1]) + 0.02)


def test_a_heart_that_is_too_small_for_coarse_pixels_is_found():
    frames, truth = (values[0, ..., 1] for values in beat())
    stream = Segmenter(overrides={"locator_spacing_mm": 30.0}).stream(SPACING_MM[:2])
    assert dice(stream.push(frames), truth) > 0.8


def test_it_follows_a_heart_that_drifts_out_of_the_first_crop(stream):
    frames, truth = (values[..., 1] for values in beat())
    for step in range(50):
        labels = stream.push(np.roll(frames[step % 12], step, axis=1))
        assert dice(labels, np.roll(truth[step % 12], step, axis=1)) > 0.8


def test_after_a_change_of_plane_the_very_next_frame_is_right(stream):
    for frame in beat()[0][:6, ..., 1]:
        stream.push(frame)
    frames, truth = beat(offset_mm=(80, -90), rotation_deg=100)
    assert dice(stream.push(frames[4, ..., 1]), truth[4, ..., 1]) > 0.85


@pytest.mark.parametrize("noise", [0, 50])
def test_it_says_when_the_heart_is_gone_and_finds_it_again(stream, noise):
    frames, truth = (values[..., 1] for values in beat())
    stream.push(frames[0])
    assert not stream.push(np.random.default_rng(0).random(frames[0].shape) * noise).any()
    assert stream.lost
    assert dice(stream.push(frames[1]), truth[1]) > 0.85
    assert not stream.lost


def test_reset_forgets_and_a_reused_buffer_does_no_harm(stream):
    frames, buffer = beat()[0][..., 1], np.empty((190, 220), np.float32, order="F")
    first = [stream.push(frame) for frame in frames[:6]]
    stream.reset()
    for frame, expected in zip(frames, first, strict=False):
        buffer[:] = frame
        np.testing.assert_array_equal(stream.push(buffer), expected)


def test_memory_does_not_grow(stream):
    frames, held = beat()[0][..., 1], []
    tracemalloc.start()
    for _ in range(2):
        for index in range(36):
            stream.push(frames[index % 12])
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < frames[0].nbytes


def test_bad_input_is_named(stream, segmenters):
    with pytest.raises(CineError, match=r"\(x, y\) or \(x, y, slice\)"):
        stream.push(np.zeros((64, 64, 2, 5)))
    with pytest.raises(CineError, match="spacing_mm"):
        segmenters("msunet").stream(spacing_mm=(0.0014, 0.0014))
