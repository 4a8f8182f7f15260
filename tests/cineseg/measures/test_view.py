from dataclasses import replace

import numpy as np
import pytest

from cineseg.measures import Measures, measure


def assert_unmeasured(segmentation, code):
    measures, nothing = measure(segmentation), Measures()
    assert [(flag.code, flag.severity) for flag in measures.flags] == [(code, "warning")]
    assert (measures.lv, measures.rv, measures.wall, measures.ed_frame) == (nothing.lv, nothing.rv, nothing.wall, None)


def test_a_blank_image_is_no_heart(altered):
    assert_unmeasured(altered(np.zeros_like), "no_heart")


def test_a_heart_drawn_on_noise_is_no_heart(healthy, altered):
    assert_unmeasured(altered(pixels=np.random.default_rng(0).rayleigh(size=healthy.labels.shape)), "no_heart")


def test_a_stack_along_the_long_axis_is_not_measured(healthy, altered):
    along = altered(
        lambda voxels: voxels[:, 18:42:4].swapaxes(1, 2), affine=healthy.cine.affine[:, [0, 2, 1, 3]] * [1, 1, 4, 1]
    )
    assert_unmeasured(along, "not_short_axis")


def test_a_stretched_cavity_is_not_short_axis_whatever_the_header_says(altered):
    assert_unmeasured(altered(lambda voxels: voxels.repeat(2, axis=1)), "not_short_axis")


def test_a_ring_that_closes_only_in_the_largest_frame_is_not_short_axis(altered):
    opened = altered()
    opened.labels[48:, :, :, 1:][opened.labels[48:, :, :, 1:] == 2] = 0
    assert_unmeasured(opened, "not_short_axis")


def test_labels_in_another_order_are_not_measured(healthy):
    assert_unmeasured(replace(healthy, labels=np.uint8([0, 3, 2, 1])[healthy.labels]), "not_short_axis")


def test_labels_without_images_are_measured(healthy, altered):
    assert measure(altered(pixels=np.zeros(healthy.labels.shape))).lv.ef_percent == pytest.approx(60, abs=1)


def test_a_tiny_opening_in_an_unusual_plane_is_not_called_none(altered):
    tilted = altered(affine=np.diag([1.6, 1.6, 10, 1]) + 0.01 * np.eye(4, k=1))
    row = tilted.labels[:, 30, :, 3]
    row[row == 2] = 0
    (flag,) = measure(tilted).flags
    assert flag.message.startswith("Under 1% of the border")
