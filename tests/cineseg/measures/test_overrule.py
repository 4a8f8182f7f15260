from dataclasses import replace

import numpy as np
import pytest

from cineseg.measures import measure
from data_prep.phantom import Heart, make_phantom

BOTH_FRAMES = {"ed_frame": 0, "es_frame": 7}
AXIAL = np.array([[1.6, 0, 0, 0], [0, 1.6, 0.1, 0], [0, -0.016, 10, 0], [0, 0, 0, 1]])  # nearly; exactly means unknown


def flattened(voxels):
    return voxels.repeat(2, axis=1)


def out_of_step(voxels):
    """Every other slice runs half a beat late, except in frames 0 and 7."""
    others = [frame for frame in range(20) if frame not in (0, 7)]
    voxels[:, :, ::2, others] = np.roll(voxels, 10, axis=3)[:, :, ::2, others]
    return voxels


@pytest.fixture(scope="module")
def cases(healthy, altered):
    """Segmentations whose labels give the healthy phantom's EF in frames 0 and 7, and which fail one check."""
    open_ring = altered()
    open_ring.labels[48:][open_ring.labels[48:] == 2] = 0
    return {
        "flattened": altered(flattened),
        "unusual plane": altered(affine=AXIAL * [1, 1.3, 1, 1]),
        "flattened in an unusual plane": altered(flattened, affine=AXIAL),
        "open ring": open_ring,
        "low contrast": altered(pixels=np.random.default_rng(0).rayleigh(size=healthy.labels.shape)),
        "tiny": altered(affine=healthy.cine.affine * [0.1, 0.1, 1, 1]),
        "two beats": altered(lambda voxels: np.tile(voxels, 2)),
        "out of step": altered(out_of_step),
    }


def codes(measures):
    return {flag.code for flag in measures.flags}


def assert_overruled(measures, code):
    (flag,) = [flag for flag in measures.flags if flag.code == "check_overruled"]
    assert (flag.severity, f"({code})" in flag.message) == ("warning", True)
    assert code not in codes(measures)


@pytest.mark.parametrize(
    ("name", "code", "frames_are_enough"),
    [
        ("flattened", "not_short_axis", True),
        ("unusual plane", "not_short_axis", True),
        ("flattened in an unusual plane", "not_short_axis", False),
        ("open ring", "not_short_axis", False),
        ("low contrast", "no_heart", False),
        ("tiny", "no_heart", False),
        ("two beats", "ungated", True),
        ("out of step", "ungated", True),
    ],
)
def test_a_false_check_can_be_overruled_and_a_warning_says_so(healthy, cases, name, code, frames_are_enough):
    case, ef_percent = cases[name], pytest.approx(measure(healthy).lv.ef_percent)
    assert (measure(case).lv.ef_percent, code in codes(measure(case))) == (None, True)

    trusted = measure(case, trust_view=True)
    assert trusted.lv.ef_percent > 0
    assert trusted.given == {"trust_view": True}
    assert_overruled(trusted, code)
    assert measure(case, trust_view=True, **BOTH_FRAMES).lv.ef_percent == ef_percent

    with_frames = measure(case, **BOTH_FRAMES)
    if frames_are_enough:
        assert with_frames.lv.ef_percent == ef_percent
        assert_overruled(with_frames, code)
    else:
        assert (with_frames.lv.ef_percent, codes(with_frames)) == (None, {code})


def test_giving_the_frames_does_not_measure_the_rv_as_the_lv(healthy):
    numbered_as_in_mnms = replace(healthy, labels=np.uint8([0, 3, 2, 1])[healthy.labels])
    assert codes(measure(numbered_as_in_mnms, **BOTH_FRAMES)) == {"not_short_axis"}


def test_several_beats_are_not_timed_as_one(cases):
    measures = measure(cases["two beats"], **BOTH_FRAMES)
    assert (measures.heart_rate_bpm, measures.lv.cardiac_output_l_per_min) == (None, None)


@pytest.mark.parametrize("options", [{"trust_view": True}, {"ed_frame": 0, "es_frame": 1}])
def test_a_heart_that_hardly_contracts_can_be_measured(options):
    weak = make_phantom(shape=(96, 96, 11, 2), spacing_mm=(1, 1, 10), heart=Heart(ef_percent=2), beats=0.7)
    assert "no_beat" in codes(measure(weak))
    assert measure(weak, **options).lv.ef_percent == pytest.approx(2, abs=1)
    assert_overruled(measure(weak, **options), "no_beat")


def test_trust_cannot_make_figures_that_the_labels_do_not_hold(altered):
    assert codes(measure(altered(np.zeros_like), trust_view=True)) == {"no_heart"}
    motionless = altered(lambda voxels: voxels[..., :1].repeat(12, axis=3))
    assert codes(measure(motionless, trust_view=True)) == {"no_beat"}


def test_trust_changes_nothing_where_the_checks_pass(healthy):
    assert replace(measure(healthy, trust_view=True), given={}) == measure(healthy)
