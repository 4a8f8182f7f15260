"""Volumes, ranges and doubt of a phantom whose end slices are given fractions."""

from dataclasses import astuple, replace
from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from cineseg.measures import measure, study_row
from data_prep.cine import Structure
from data_prep.end_slices import LV, RV, EndSlices

VOXEL_ML = 1.6 * 1.6 * 10 / 1000
ED, ES = 0, 1
BASE, APEX = 1, 8


@pytest.fixture(scope="module")
def pair(altered):
    return altered(lambda voxels: voxels[..., [0, 7]])


def with_fractions(segmentation, chosen):
    """`chosen` maps `(ventricle, slice, frame)` to a fraction."""
    fractions = np.ones((2, *segmentation.labels.shape[2:]))
    for where, fraction in chosen.items():
        fractions[where] = fraction
    end_slices = EndSlices(fractions, segmentation.labels)
    return replace(segmentation, labels=end_slices.labels(), end_slices=end_slices)


def slices_ml(segmentation, structure):
    """`(slice, frame)`, by counting voxels."""
    return (segmentation.labels == structure).sum(axis=(0, 1)) * VOXEL_ML


def figures_of(measures):
    return {name: value for name, value in study_row("", measures.to_dict()).items() if isinstance(value, float)}


def flag_of(measures, code):
    (flag,) = [flag for flag in measures.flags if flag.code == code]
    return flag


def test_an_end_slice_counts_by_its_fraction_even_if_it_is_not_labelled(pair):
    doubtful = with_fractions(pair, {(LV, BASE, ED): 0.7, (LV, BASE, ES): 0.3, (RV, BASE, ES): 0.6})
    lv_ml, myocardium_ml, rv_ml = (slices_ml(pair, part) for part in (Structure.LV, Structure.MYOCARDIUM, Structure.RV))
    measures = measure(doubtful)
    lv = measures.lv
    assert lv.volume_curve_ml == pytest.approx(lv_ml.sum(axis=0) - lv_ml[BASE] * [0.3, 0.7])
    assert lv.mass_g == pytest.approx(1.05 * (myocardium_ml[:, ED].sum() - 0.3 * myocardium_ml[BASE, ED]))
    assert measures.rv.esv_ml == pytest.approx(rv_ml[:, ES].sum() - 0.4 * rv_ml[BASE, ES])
    assert astuple(lv.slices[0]) == pytest.approx((BASE, lv_ml[BASE, ED], 0.7, lv_ml[BASE, ES], 0.3))
    assert sum(row.es_volume_ml * row.es_fraction for row in lv.slices) == pytest.approx(lv.esv_ml)

    edv_ml, esv_ml = slices_ml(doubtful, Structure.LV).sum(axis=0)
    assert astuple(lv.whole_slices) == pytest.approx((edv_ml, esv_ml, 100 * (1 - esv_ml / edv_ml)))
    whole = measure(doubtful, whole_slices=True)
    assert (whole.lv.edv_ml, whole.lv.esv_ml, whole.lv.ef_percent) == astuple(lv.whole_slices)
    assert (whole.lv.ef_range_percent, whole.given) == (lv.ef_range_percent, {"whole_slices": True})


def test_the_ef_moves_evenly_with_a_fraction_and_stays_in_its_range(pair):
    results = [measure(with_fractions(pair, {(LV, BASE, ES): part})).lv for part in np.linspace(0, 1, 11)]
    steps = np.diff([lv.ef_percent for lv in results])
    assert steps == pytest.approx([steps.mean()] * 10)
    for lv in results:
        low, high = lv.ef_range_percent
        assert low <= min(lv.ef_percent, lv.whole_slices.ef_percent)
        assert high >= max(lv.ef_percent, lv.whole_slices.ef_percent)


def test_a_doubtful_slice_is_named_with_both_efs_and_raises_the_score(pair):
    counted, left_out, doubtful = (measure(with_fractions(pair, {(LV, BASE, ED): part})) for part in (1, 0, 0.5))
    low, high = left_out.lv.ef_percent, counted.lv.ef_percent
    assert doubtful.lv.ef_range_percent == pytest.approx((low, high))
    flag = flag_of(doubtful, "doubtful_slice")
    assert flag.message.startswith(f"LV EF is {low:.0f}% without basal slice 1 and {high:.0f}% with it.")
    assert (flag.slice, flag.frame) == (BASE, ED)
    assert (counted.doubt_score, doubtful.doubt_score) == pytest.approx((0, (high - low) / 2))
    row = study_row("a", doubtful.to_dict())
    columns = [row[name] for name in ("lv_ef_low_percent", "lv_ef_high_percent", "doubt_score")]
    assert columns == pytest.approx([low, high, doubtful.doubt_score], abs=1e-3)


def test_only_a_range_that_matters_is_a_warning(pair):
    def severities(chosen):
        return [flag.severity for flag in measure(with_fractions(pair, chosen)).flags if flag.code == "doubtful_slice"]

    assert severities({(LV, APEX, ED): 0.5}) == []
    assert severities({(LV, BASE, ES): 0.5}) == ["note"]
    assert severities({(LV, BASE, ES): 0.5, (LV, BASE, ED): 0.5}) == ["warning"]


def test_a_study_without_a_result_is_reviewed_first(pair):
    blank = measure(replace(pair, labels=np.zeros_like(pair.labels)))
    assert blank.doubt_score > 5 * measure(with_fractions(pair, {(LV, BASE, ED): 0.5})).doubt_score


def test_the_order_of_the_voxels_changes_no_figure(pair):
    doubtful = with_fractions(pair, {(LV, BASE, ED): 0.7, (LV, BASE, ES): 0.3, (RV, BASE, ES): 0.6})
    expected = figures_of(measure(doubtful))
    for axes, *signs in product([(0, 1, 2, 3), (1, 0, 2, 3)], *[(1, -1)] * 3):
        flip = tuple(slice(None, None, sign) for sign in signs)
        arrays = (pair.cine.pixels, doubtful.labels, pair.labels)
        pixels, labels, contours = (voxels[flip].transpose(axes) for voxels in arrays)
        cine = replace(pair.cine, pixels=pixels, affine=(pair.cine.affine * [*signs, 1])[:, axes])
        end_slices = EndSlices(doubtful.end_slices.fractions[:, flip[2]], contours)
        measures = measure(replace(pair, labels=labels, cine=cine, end_slices=end_slices))
        assert figures_of(measures) == pytest.approx(expected, rel=0.005)
        assert all("basal slice" in flag.message for flag in measures.flags if flag.code == "doubtful_slice")


@pytest.mark.parametrize("edit", ["include", "exclude the next", "redraw the next", "replace all"])
def test_an_end_that_someone_has_changed_counts_as_labelled(pair, edit):
    doubtful = with_fractions(pair, {(LV, BASE, ES): 0.3})
    labels = doubtful.labels.copy()
    if edit == "include":
        labels[:, :, BASE, ES] = pair.labels[:, :, BASE, ES]
    elif edit == "exclude the next":
        labels[:, :, BASE + 1, ES] = 0
    elif edit == "redraw the next":
        labels[:, :, BASE + 1, ES] = pair.labels[:, :, BASE + 2, ES]
    else:
        labels = np.roll(labels, 1, axis=0)
    lv = measure(replace(doubtful, labels=labels)).lv
    assert lv.esv_ml == pytest.approx(np.count_nonzero(labels[..., ES] == Structure.LV) * VOXEL_ML)
    assert lv.ef_range_percent == pytest.approx((lv.ef_percent, lv.ef_percent))


def test_an_edit_elsewhere_leaves_the_fraction(pair):
    doubtful = with_fractions(pair, {(LV, BASE, ES): 0.3})
    labels = doubtful.labels.copy()
    labels[:, :, 7] = labels[:, :, 6]
    labels[:, :, BASE][labels[:, :, BASE] == Structure.RV] = 0
    assert measure(replace(doubtful, labels=labels)).lv.slices[0].es_fraction == 0.3


def test_a_single_slice_has_whole_areas(altered):
    single = altered(lambda voxels: voxels[:, :, 3:4, [0, 7]])
    assert measure(with_fractions(single, {(LV, 0, ES): 0.6})) == measure(single)


def test_a_contour_that_is_left_out_raises_no_flag_on_anatomy(pair):
    contours = pair.labels.copy()
    contours[:, :, 10] = (contours[:, :, 7] == Structure.LV) * Structure.LV.value  # open, and beyond a gap
    stray = with_fractions(replace(pair, labels=contours), {(LV, 10, ED): 0.1, (LV, 10, ES): 0.1})
    assert measure(stray).flags == measure(pair).flags


def test_what_post_processing_changed_is_given_in_ml_until_the_image_is_corrected(pair):
    pixels = np.zeros((2, len(Structure), *pair.labels.shape[2:]), np.intp)
    pixels[:, Structure.LV, 4, ES] = 700, 50
    pixels[1, Structure.RV, BASE, ED] = 100
    cleaned = replace(with_fractions(pair, {(RV, BASE, ED): 0.9}), cleaned_pixels=pixels)
    measures = measure(cleaned)
    assert astuple(measures.lv.cleaned) == pytest.approx((0, 0, 700 * VOXEL_ML, 50 * VOXEL_ML))
    assert astuple(measures.rv.cleaned) == pytest.approx((0, 90 * VOXEL_ML, 0, 0))
    assert "removed 18 mL from the LV and added 1 mL in frame 1" in flag_of(measures, "much_cleaned").message

    labels = cleaned.labels.copy()
    labels[:, :, 4, ES] = labels[:, :, 3, ES]
    assert measure(replace(cleaned, labels=labels)).lv.cleaned.es_removed_ml == 0
    assert measure(pair).lv.cleaned.es_removed_ml is None


def test_pixels_lost_to_the_other_ventricle_are_no_decision(pair):
    doubtful = with_fractions(pair, {(RV, BASE, ED): 0.55})
    labels = doubtful.labels.copy()
    image = labels[:, :, BASE, ED]
    image[ndimage.binary_dilation(image == Structure.MYOCARDIUM) & (image == Structure.RV)] = Structure.MYOCARDIUM
    widened = replace(doubtful, labels=labels)
    rv_ml = slices_ml(widened, Structure.RV)[BASE, ED]
    assert rv_ml < slices_ml(doubtful, Structure.RV)[BASE, ED]
    assert astuple(measure(widened).rv.slices[0])[:3] == pytest.approx((BASE, rv_ml, 0.55))

    image[image == Structure.RV] = Structure.MYOCARDIUM
    assert doubtful.end_slices.updated(labels).fractions[RV, BASE, ED] == 0


def test_a_note_says_which_fractions_a_correction_has_changed(pair):
    doubtful = with_fractions(pair, {(RV, BASE, ED): 0.55, (LV, BASE, ES): 0.3})
    assert "fraction_changed" not in {flag.code for flag in measure(doubtful).flags}
    labels = doubtful.labels.copy()
    x, y = np.argwhere(labels[:, :, BASE, ED] == Structure.RV)[0]
    labels[x, y, BASE, ED] = 0
    labels[:, :, BASE + 1, ES][labels[:, :, BASE + 1, ES] != Structure.RV] = 0
    flags = measure(replace(doubtful, labels=labels)).flags
    assert [flag.message.partition(".")[0] for flag in flags if flag.code == "fraction_changed"] == [
        "Slice 1 now counts 0% for the LV (was 30%) in frame 1",
        "Slice 1 now counts 100% for the RV (was 55%) in frame 0",
    ]


def test_much_cleaned_adds_to_the_score_without_ed_and_es(altered):
    single = altered(lambda voxels: voxels[..., :1])
    pixels = np.zeros((2, len(Structure), *single.labels.shape[2:]), np.intp)
    pixels[0, Structure.LV, 4] = 0.2 * np.count_nonzero(single.labels == Structure.LV)
    measures = measure(replace(single, cleaned_pixels=pixels))
    assert flag_of(measures, "much_cleaned").frame == 0
    assert measures.doubt_score == pytest.approx(20, abs=0.1)
