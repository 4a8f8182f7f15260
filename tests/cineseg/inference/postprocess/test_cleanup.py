import numpy as np
import pytest
import torch
from scipy import ndimage

from cineseg import measure
from cineseg.inference.postprocess.cleanup import clean
from cineseg.inference.postprocess.components import keep_heart
from cineseg.workflow.postprocessing import CleanLabelsd
from data_prep.phantom import make_phantom


@pytest.mark.parametrize("seed", range(10))
def test_it_keeps_what_a_3d_labelling_keeps(seed):
    random = np.random.default_rng(seed)
    blocks = random.choice(3, (3, 4, 8, 9), p=(0.85, 0.1, 0.05)).astype(np.uint8)
    blocks[:, :, 2:5, 2:5] = 2
    labels = np.pad(blocks.repeat(2, 2).repeat(2, 3), ((0, 0), (0, 0), (2, 2), (2, 2)))
    neighbours = ndimage.generate_binary_structure(3, 1)
    neighbours[1] = True
    bodies = [ndimage.label(volume, neighbours)[0] for volume in labels]
    expected = labels * np.stack([body == body[0, 8, 8] for body in bodies])
    keep_heart(labels)
    np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize("rv_above_base", [False, True])
def test_the_rv_ends_with_the_lv_unless_told_otherwise(rv_above_base):
    labels = make_phantom(shape=(96, 96, 6, 1), spacing_mm=(1.5, 1.5, 10)).labels.T.copy()
    labels[0, :] = labels[0, 3]
    labels[0, 5][labels[0, 5] > 1] = 0
    rv, before = np.count_nonzero(labels[0, 5]), np.count_nonzero(labels)
    removed = clean(labels, rv_above_base)
    assert np.count_nonzero(labels[0, 5]) == rv * rv_above_base
    assert removed == pytest.approx([0 if rv_above_base else rv / before])


def test_a_large_removal_is_flagged_with_its_frame():
    labels = torch.zeros(1, 40, 40, 2, 3, dtype=torch.uint8)
    labels[0, 2:14, 2:14] = 3
    assert CleanLabelsd("pred")({"pred": labels})["flags"] == []
    labels[0, 20:36, 20:36, :, 1] = 1
    (flag,) = CleanLabelsd("pred")({"pred": labels})["flags"]
    assert (flag.severity, flag.frame) == ("warning", 1)
    assert not (labels == 1).any()


@pytest.mark.parametrize("order", [1, -1])
def test_a_cavity_without_myocardium_goes_above_the_base_but_stays_in_the_middle_and_at_the_apex(order):
    distance = np.hypot(*np.ogrid[-20:20, -20:20])
    radii = [(14, 16), (14, 14), (14, 18), (14, 18), (13, 13), (12, 16), (5, 9), (0, 6)]
    stack = np.stack([np.select([distance < inner, distance < outer], [3, 2]) for inner, outer in radii])
    stack[0, :, 28:][stack[0, :, 28:] == 2] = 0
    labels = stack[None, ::order].astype(np.uint8)
    clean(labels)
    stack[:2] = 0
    np.testing.assert_array_equal(labels[0], stack[::order])


@pytest.mark.parametrize(("width", "sealed"), [(2, True), (16, False)])
def test_a_pinhole_is_sealed_but_an_outflow_tract_stays_open(width, sealed):
    distance = np.hypot(*np.ogrid[-20:20, -20:20])
    image = np.select([distance < 14, distance < 16], [3, 2]).astype(np.uint8)
    opening = image[20:, 20 - width // 2 : 20 + width // 2]
    opening[opening == 2] = 0
    clean(image[None, None])
    assert (image[ndimage.binary_dilation(image == 3)] >= 2).all() == sealed


@pytest.mark.parametrize("missed", range(2, 8))
def test_a_missed_slice_is_left_for_the_measures_to_flag(missed):
    phantom = make_phantom(shape=(96, 96, 11, 1), spacing_mm=(1.5, 1.5, 10))
    phantom.labels[:, :, missed] = 0
    cavity = phantom.labels == 3
    clean(phantom.labels.T)
    np.testing.assert_array_equal(phantom.labels == 3, cavity)
    assert "gap" in {flag.code for flag in measure(phantom).flags}


def test_an_image_that_drops_out_for_one_frame_is_bridged_but_a_whole_frame_is_not():
    truth = make_phantom(shape=(96, 96, 6, 20), spacing_mm=(1.5, 1.5, 10)).labels.T
    labels = truth.copy()
    labels[19, 3] = labels[5] = 0
    clean(labels)
    np.testing.assert_array_equal(labels[19, 3], labels[0, 3])
    assert (labels[19, 3] == truth[19, 3]).mean() > 0.99
    assert not labels[5].any()
