import numpy as np
import pytest
from scipy import ndimage

from cineseg.measures import measure

RV, WALL, LV = 1, 2, 3


def relabel(where, old, new):
    def plant(labels):
        labels[where][labels[where] == old] = new

    return plant


def thicken_the_wall_at_es(labels):
    grown = ndimage.maximum_filter(labels[..., 7] == WALL, (7, 7, 1))
    labels[..., 7][grown & (labels[..., 7] == 0)] = WALL


def rv_of(frame_of):
    def plant(labels):
        rv = labels[..., [frame_of(frame) for frame in range(20)]] == RV
        labels[labels == RV] = 0
        labels[rv & (labels == 0)] = RV

    return plant


def shift_a_slice(labels):
    labels[:, :, 4] = np.roll(labels[:, :, 4], 6, axis=1)


@pytest.mark.parametrize(
    ("plant", "expected"),
    [
        (lambda labels: labels[:, :, 4, 12].fill(0), ("gap", "warning", 4, 12)),
        (relabel(np.s_[:, :, 3, 7], RV, 0), ("gap", "warning", 3, 7)),
        (relabel(np.s_[50:, 29:31, 5, 3], WALL, 0), ("broken_wall", "warning", 5, 3)),
        (relabel(np.s_[:, :, 1, 15], LV, WALL), ("volume_jump", "warning", 1, 15)),
        (relabel(np.s_[:, :, 1, 15], RV, 0), ("volume_jump", "warning", 1, 15)),
        (thicken_the_wall_at_es, ("wall_volume_implausible", "warning", None, 7)),
        (rv_of(lambda frame: 7), ("stroke_volume_implausible", "warning", None, None)),
        (rv_of(lambda frame: min(frame, 2)), ("stroke_volumes_unequal", "note", None, None)),
        (relabel(np.s_[...], RV, 0), ("no_rv", "warning", None, None)),
        (shift_a_slice, ("shifted_slice", "note", 4, 0)),
    ],
)
def test_a_fault_in_the_labels_is_flagged_where_it_is(altered, plant, expected):
    faulty = altered()
    plant(faulty.labels)
    assert expected in [(flag.code, flag.severity, flag.slice, flag.frame) for flag in measure(faulty).flags]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("kept", "code", "severity", "part"),
    [
        (np.s_[:, :, 1:], "stack_ends_in_ventricle", "note", "base"),
        (np.s_[:, :, 3:], "stack_ends_in_ventricle", "warning", "base"),
        (np.s_[:, :, :8], "stack_ends_in_ventricle", "note", "apex"),
        (np.s_[:, :, :6], "stack_ends_in_ventricle", "warning", "apex"),
        (np.s_[18:], "field_of_view_cut", "warning", "side of the RV"),
    ],
)
def test_what_a_stack_cuts_off_is_named(altered, kept, code, severity, part, reverse):
    flags = measure(altered(lambda voxels: voxels[kept][:, :, :: -1 if reverse else 1])).flags
    (flag,) = [flag for flag in flags if " off the " in flag.message]
    assert (flag.code, flag.severity, f"off the {part}" in flag.message) == (code, severity, True)


def test_a_contour_that_only_touches_the_edge_is_not_cut_off(healthy, altered):
    first = np.flatnonzero(healthy.labels.any(axis=(1, 2, 3)))[0]
    assert measure(altered(lambda voxels: voxels[first + 1 :])).flags == ()


def test_sparse_slices_are_noted(healthy, altered):
    sparse = altered(lambda voxels: voxels[:, :, ::2], affine=healthy.cine.affine * [1, 1, 2, 1])
    # The one apical slice has no cavity at ES.
    assert {flag.code: flag.severity for flag in measure(sparse).flags} == {
        "sparse_slices": "note",
        "segments_partial": "note",
    }


@pytest.mark.parametrize("factor", [0.4, 2])
def test_a_wrong_pixel_size_gives_volumes_beyond_the_experts(healthy, altered, factor):
    flags = measure(altered(affine=healthy.cine.affine * [factor, factor, 1, 1])).flags
    assert {"stroke_volume_implausible", "wall_volume_implausible"} <= {flag.code for flag in flags}


def test_the_outflow_tract_may_open_the_basal_ring(altered):
    opened = altered()
    relabel(np.s_[:45, :25, 1], WALL, 0)(opened.labels)
    assert measure(opened).flags == ()


def test_the_valve_passing_through_a_thick_slice_is_only_a_note(healthy, altered):
    thick = altered(lambda voxels: voxels[:, :, 1::2], affine=healthy.cine.affine * [1, 1, 2, 1])
    relabel(np.s_[:, :, 0, 2:19], RV, 0)(thick.labels)
    flags = {flag.code: (flag.severity, flag.slice) for flag in measure(thick).flags}
    assert (flags["volume_step"], flags.get("volume_jump")) == (("note", 0), None)


def test_a_beat_that_skips_ahead_is_a_jump(altered):
    flags = measure(altered(lambda voxels: voxels[..., [0, 0, 0, 1, 1, *range(6, 20)]])).flags
    assert ("volume_jump", "warning") in [(flag.code, flag.severity) for flag in flags]


def test_a_jump_gives_no_peak_rate(altered):
    faulty = altered()
    relabel(np.s_[:, :, 1, 15], LV, WALL)(faulty.labels)
    measures = measure(faulty)
    assert measures.lv.peak_ejection_rate_ml_per_s is None
    assert measures.rv.peak_ejection_rate_ml_per_s > 0


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("kept", [np.s_[:, :, 1:], np.s_[:, :, 3:], np.s_[:, :, :6], np.s_[18:], np.s_[:]])
def test_blank_padding_does_not_hide_what_is_cut_off(altered, kept, reverse):
    def cut_off(padding):
        widths = [(padding, padding)] * 3 + [(0, 0)]
        cut = altered(lambda voxels: np.pad(voxels[kept][:, :, :: -1 if reverse else 1, [0, 7]], widths))
        flags = [flag for flag in measure(cut).flags if " off the " in flag.message]
        return [(flag.code, flag.severity, flag.slice - padding) for flag in flags]

    assert cut_off(padding=3) == cut_off(padding=0)


def test_the_empty_slices_of_labels_without_images_are_no_padding(healthy, altered):
    assert measure(altered(pixels=healthy.labels)).flags == ()
    assert measure(altered(pixels=np.full(healthy.labels.shape, 100))).flags == ()
