import numpy as np
import pytest

from cineseg.measures import measure
from data_prep.cine import CineError


def codes(measures):
    return [(flag.code, flag.severity) for flag in measures.flags]


@pytest.mark.parametrize(("frames", "spread"), [(40, 1), (47, 1), (73, 1), (20, 20), (30, 20), (55, 20)])
def test_an_ungated_stack_gives_no_ejection_fraction(altered, frames, spread):
    starts = np.random.default_rng(frames).integers(spread, size=(1, 1, 11, 1))
    ungated = altered(lambda voxels: np.take_along_axis(voxels, (starts + np.arange(frames)) % 20, axis=3))
    for measures in (measure(ungated), measure(ungated, ed_frame=0), measure(ungated, kept_frames=(0, 7))):
        assert (measures.lv.ef_percent, measures.rv.ef_percent, measures.lv.edv_ml) == (None, None, None)
        assert ("ungated", "warning") in codes(measures)


def test_a_wall_that_beats_late_towards_the_apex_keeps_its_ejection_fraction(altered):
    delays = 2 * np.arange(11).reshape(1, 1, 11, 1)
    measures = measure(altered(lambda voxels: np.take_along_axis(voxels, (np.arange(20) - delays) % 20, axis=3)))
    assert 0 < measures.lv.ef_percent < 60
    assert ("dyssynchrony", "warning") in codes(measures)


def with_rv_of(altered, frames):
    """The healthy phantom, whose RV in each frame is that of the frame listed."""
    changed = altered()
    rv = changed.labels[..., frames] == 1
    changed.labels[changed.labels == 1] = 0
    changed.labels[rv & (changed.labels == 0)] = 1
    return changed


def test_the_rv_has_its_own_ed_and_es_unless_the_frames_are_given(altered):
    late = with_rv_of(altered, (np.arange(20) - 2) % 20)
    measures = measure(late)
    rv, curve_ml = measures.rv, measures.rv.volume_curve_ml
    assert (measures.ed_frame, measures.es_frame) == (measures.lv.ed_frame, measures.lv.es_frame) == (0, 7)
    assert rv.ed_frame != 0
    assert rv.es_frame != 7
    assert (rv.edv_ml, rv.esv_ml) == (curve_ml[rv.ed_frame], curve_ml[rv.es_frame]) == (max(curve_ml), min(curve_ml))

    def rv_frames(**options):
        found = measure(late, **options).rv
        return found.ed_frame, found.es_frame

    assert rv_frames(ed_frame=19, es_frame=6, kept_rv_frames=(1, 8)) == (19, 6)
    assert rv_frames(ed_frame=19) == (19, rv.es_frame)
    assert rv_frames(kept_frames=(0, 7), kept_rv_frames=(1, 8)) == (1, 8)
    assert rv_frames(kept_frames=(0, 7)) == (0, 7)
    assert rv_frames(kept_frames=(0, 7), kept_rv_frames=(1, 20)) == (rv.ed_frame, rv.es_frame)


def test_an_rv_that_grows_in_systole_gets_no_positive_ejection_fraction(altered):
    measures = measure(with_rv_of(altered, (np.arange(20) + 10) % 20))
    assert (measures.rv.ed_frame, measures.rv.es_frame) == (0, 7)
    assert measures.rv.ef_percent < 0


def test_a_frame_without_an_rv_is_not_its_end_systole(healthy, altered):
    missing = altered()
    missing.labels[..., 12][missing.labels[..., 12] == 1] = 0
    assert measure(missing).rv.ef_percent == measure(healthy).rv.ef_percent


def test_ed_and_es_alone_give_an_ejection_fraction_even_if_slices_disagree(altered):
    pair = altered(lambda voxels: voxels[..., [7, 0]])
    assert measure(pair).lv.ef_percent == pytest.approx(60, abs=1)
    pair.labels[:, :, [3, 6]] = pair.labels[:, :, [3, 6], ::-1]
    measures = measure(pair)
    assert (measures.ed_frame, measures.es_frame) == (1, 0)
    assert measures.lv.ef_percent > 0
    assert ("dyssynchrony", "warning") in codes(measures)


def test_slices_that_stray_about_the_trigger_give_an_ejection_fraction(altered):
    delays = np.array([0, -3, -4, -1, 2, 4, 2, 5, 4, 0, 0]).reshape(1, 1, 11, 1)

    def starting_at(start):
        return measure(altered(lambda voxels: np.take_along_axis(voxels, (start + np.arange(20) - delays) % 20, 3)))

    assert starting_at(10).lv.ef_percent is None
    measures = starting_at(0)
    assert measures.lv.ef_percent > 0
    assert ("dyssynchrony", "warning") in codes(measures)


def test_a_real_time_slice_keeps_its_area_curve(altered):
    measures = measure(altered(lambda voxels: np.tile(voxels[:, :, 4:5], 3)))
    assert len(measures.lv.area_curve_cm2) == 60
    assert ("ungated", "note") in codes(measures)


def test_a_heart_that_does_not_move_has_no_ejection_fraction(altered):
    measures = measure(altered(lambda voxels: voxels[..., :1].repeat(12, axis=3)))
    assert (measures.lv.ef_percent, codes(measures)) == (None, [("no_beat", "warning")])


@pytest.mark.parametrize(
    ("kept", "rr_interval_ms", "expected"),
    [
        (np.s_[3:], None, ("misses_ed", "note")),
        (np.s_[:12], None, ("misses_ed", "note")),
        (np.s_[1:17], 900.0, ("misses_ed", "note")),
        ([*range(14, 20), *range(5)], None, ("misses_es", "warning")),
    ],
)
def test_gating_that_misses_part_of_the_beat_is_flagged(altered, kept, rr_interval_ms, expected):
    measures = measure(altered(lambda voxels: voxels[..., kept], rr_interval_ms=rr_interval_ms))
    assert expected in codes(measures)
    assert measures.heart_rate_bpm == (rr_interval_ms and 60_000 / rr_interval_ms)


def test_an_empty_frame_is_never_taken_for_end_systole(healthy, altered):
    only_two = altered()
    only_two.labels[..., [*range(1, 7), *range(8, 20)]] = 0
    assert measure(only_two).lv.ef_percent is None
    assert ("frames_missing", "warning") in codes(measure(only_two))
    fixed = measure(only_two, ed_frame=0, es_frame=7)
    assert fixed.lv.ef_percent == measure(healthy).lv.ef_percent
    assert (fixed.lv.volume_curve_ml[1], fixed.lv.peak_filling_rate_ml_per_s) == (None, None)
    with pytest.raises(CineError, match="Frame 6 has no LV"):
        measure(only_two, ed_frame=0, es_frame=6)


def test_given_frames_are_used(healthy):
    measures = measure(healthy, ed_frame=19, es_frame=5)
    assert (measures.lv.edv_ml, measures.rv.esv_ml) == (measures.lv.volume_curve_ml[19], measures.rv.volume_curve_ml[5])
    assert codes(measures) == [("frames_given", "note")]


def corrected_at_ed(altered):
    """A correction makes the LV a little smaller at ED, so that an uncorrected neighbour is now the largest."""
    corrected = altered()
    corrected.labels[:, :, 4, 0] = corrected.labels[:, :, 4, 3]
    return corrected


def test_kept_frames_stay_after_a_correction_and_are_not_the_users_choice(altered):
    corrected = corrected_at_ed(altered)
    assert measure(corrected).ed_frame != 0
    measures = measure(corrected, kept_frames=(0, 7))
    assert (measures.ed_frame, measures.es_frame, measures.given) == (0, 7, {})
    assert measures.lv.edv_ml == measures.lv.volume_curve_ml[0]
    assert codes(measures) == [("frames_kept", "note")]


def test_kept_frames_that_would_be_found_again_change_nothing(healthy):
    assert measure(healthy, kept_frames=(0, 7)) == measure(healthy)


def test_a_given_frame_comes_before_a_kept_one(altered):
    measures = measure(corrected_at_ed(altered), es_frame=6, kept_frames=(0, 7))
    assert (measures.ed_frame, measures.es_frame, measures.given) == (0, 6, {"es_frame": 6})


def test_kept_frames_are_enough_where_only_they_are_labelled(healthy, altered):
    only_two = altered()
    only_two.labels[..., [*range(1, 7), *range(8, 20)]] = 0
    assert measure(only_two, kept_frames=(0, 7)).lv.ef_percent == measure(healthy).lv.ef_percent


@pytest.mark.parametrize("kept", [(7, 0), (3, 3), (0, 20)])
def test_kept_frames_that_no_longer_fit_are_found_again_with_a_warning(healthy, kept):
    measures = measure(healthy, kept_frames=kept)
    assert (measures.ed_frame, measures.es_frame, codes(measures)) == (0, 7, [("frames_moved", "warning")] * 2)


@pytest.mark.parametrize("kept", [(7, 0), (1, 12)])
def test_the_rvs_kept_frames_do_not_move_in_silence(altered, kept):
    corrected = altered()
    corrected.labels[..., 12][corrected.labels[..., 12] == 1] = 0
    measures = measure(corrected, kept_frames=(0, 7), kept_rv_frames=kept)
    assert (measures.rv.ed_frame, measures.rv.es_frame) == (0, 7)
    (flag,) = [flag for flag in measures.flags if flag.code == "frames_moved"]
    assert "the RV" in flag.message


def test_one_given_frame_of_a_heart_that_hardly_beats_is_not_swapped(altered):
    weak = altered(lambda voxels: voxels[..., [0, 0]])
    weak.labels[:, :, 8, 1] = 0
    assert 0 < measure(weak, trust_view=True).lv.ef_percent < 3
    measures = measure(weak, ed_frame=0)
    assert measures.lv.ef_percent is None
    assert {("no_beat", "warning"), ("frames_given", "note")} <= set(codes(measures))
