import json
import subprocess
import sys
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cineseg.measures import measure
from data_prep.cine import CineError
from data_prep.flags import Flag
from data_prep.phantom import Heart, make_phantom


@pytest.mark.parametrize(
    ("spacing_mm", "rotation_deg", "heart"),
    [
        ((1.0, 1.0, 5.0), 0, Heart()),
        ((1.4, 1.4, 10.0), 35, Heart()),
        ((1.2, 1.8, 8.0), 140, Heart(radius_mm=34, wall_mm=7, ef_percent=25)),
        ((1.9, 1.9, 8.0), 250, Heart(radius_mm=25, wall_mm=13, ef_percent=70)),
    ],
)
def test_a_phantom_gives_its_analytic_figures(spacing_mm, rotation_deg, heart):
    shape = (*(round(side / step) for side, step in zip((96, 96, 110), spacing_mm, strict=True)), 2)
    place = {"rotation_deg": rotation_deg, "offset_mm": (0.3, -0.4)}
    measures = measure(make_phantom(shape=shape, spacing_mm=spacing_mm, heart=heart, beats=0.7, **place))
    assert measures.lv.edv_ml == pytest.approx(heart.lv_ml(0), rel=0.02)
    assert measures.lv.esv_ml == pytest.approx(heart.lv_ml(1), rel=0.02)
    assert measures.lv.mass_g == pytest.approx(1.05 * heart.myocardium_ml, rel=0.02)
    assert measures.lv.ef_percent == pytest.approx(heart.ef_percent, abs=1)
    for contraction, found_mm in enumerate((measures.wall.ed_thickness_mm, measures.wall.es_thickness_mm)):
        radii = [heart.radii_mm((index + 0.5) * spacing_mm[2], contraction) for index in range(shape[2])]
        assert found_mm == pytest.approx(np.mean([outer - inner for inner, outer in radii if inner]), abs=0.5)


def test_output_rates_and_indices_follow_from_timing_and_body_size(healthy):
    measures = measure(healthy)
    stroke_ml = Heart().lv_ml(0) - Heart().lv_ml(1)
    assert (measures.ed_frame, measures.es_frame, measures.flags) == (0, 7, ())
    assert measures.lv.cardiac_output_l_per_min == pytest.approx(stroke_ml * 60 / 0.9 / 1000, rel=0.02)
    # Ejection and early filling are half cosines, of 0.35 and 0.3 beats.
    assert measures.lv.peak_ejection_rate_ml_per_s == pytest.approx(stroke_ml * np.pi / 2 / 0.315, rel=0.07)
    assert measures.lv.peak_filling_rate_ml_per_s == pytest.approx(0.8 * stroke_ml * np.pi / 2 / 0.27, rel=0.07)
    assert measures.body_surface_area_m2 == 2
    assert measures.lv.mass_g_per_m2 == measures.lv.mass_g / 2
    assert measure(healthy, height_cm=90, weight_kg=40).rv.edv_ml_per_m2 == measures.rv.edv_ml


def test_a_recorded_beat_sets_the_heart_rate(altered):
    assert measure(altered(rr_interval_ms=937.5)).heart_rate_bpm == 64


@pytest.mark.parametrize(
    ("fields", "code", "missing"),
    [
        ({"frame_time_ms": None}, "no_timing", ["cardiac_output_l_per_min", "peak_filling_rate_ml_per_s"]),
        ({"frame_time_ms": 400.0}, "no_timing", ["cardiac_output_l_per_min", "peak_ejection_rate_ml_per_s"]),
        ({"height_cm": 1.8}, "no_body_size", ["edv_ml_per_m2", "cardiac_index_l_per_min_per_m2"]),
        ({"spacing_known": False}, "spacing_unknown", ["edv_ml", "sv_ml", "mass_g", "volume_curve_ml"]),
    ],
)
def test_what_is_unknown_is_null_with_a_reason(altered, fields, code, missing):
    measures = measure(altered(**fields))
    assert [flag.code for flag in measures.flags] == [code]
    assert all(getattr(measures.lv, name) is None for name in missing)
    assert measures.lv.ef_percent == pytest.approx(60, abs=1)


def test_a_single_frame_gives_volumes_that_have_a_phase_only_if_told(altered):
    frame = altered(lambda voxels: voxels[..., 7:8])
    lv = measure(frame).lv
    assert lv.volume_curve_ml == pytest.approx([Heart().lv_ml(1)], rel=0.02)
    assert lv.mass_g == pytest.approx(1.05 * Heart().myocardium_ml, rel=0.02)
    assert (lv.ef_percent, lv.edv_ml, lv.esv_ml) == (None, None, None)
    assert measure(frame, es_frame=0).lv.esv_ml == lv.volume_curve_ml[0]


def test_a_single_slice_gives_areas_and_no_volumes(altered):
    lv = measure(altered(lambda voxels: voxels[:, :, 3:4])).lv
    areas_cm2 = [np.pi * Heart().radii_mm(25, contraction)[0] ** 2 / 100 for contraction in (0, 1)]
    assert [lv.ed_area_cm2, lv.es_area_cm2] == pytest.approx(areas_cm2, rel=0.03)
    assert (lv.ef_percent, lv.edv_ml, lv.mass_g, lv.volume_curve_ml) == (None,) * 4


def test_a_missing_slice_is_bridged_by_its_neighbours(healthy, altered):
    kept = [0, 1, 2, 3, 5, 6, 7, 8, 9, 10]
    uneven = altered(lambda voxels: voxels[:, :, kept], slice_positions_mm=tuple(10.0 * index for index in kept))
    assert measure(uneven).lv.edv_ml == pytest.approx(measure(healthy).lv.edv_ml, rel=0.01)


def test_the_flags_of_reader_and_network_come_along_with_warnings_first(altered):
    note, warning = Flag("retaken", "note", "A."), Flag("cleaned", "warning", "B.", 1, 2)
    assert measure(replace(altered(flags=(note,)), flags=(warning, note))).flags == (warning, note)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ed_frame": 20}, "from 0 to 19"),
        ({"es_frame": -1}, "from 0 to 19"),
        ({"ed_frame": 3, "es_frame": 3}, "both"),
        ({"ed_frame": 7, "es_frame": 0}, "swapped"),
        ({"height_cm": 1.8}, "in cm"),
        ({"weight_kg": float("nan")}, "in kg"),
    ],
)
def test_impossible_options_are_refused(healthy, options, message):
    with pytest.raises(CineError, match=message):
        measure(healthy, **options)


def test_labels_that_are_not_ours_are_refused(healthy):
    with pytest.raises(CineError, match="hold 85"):
        measure(replace(healthy, labels=healthy.labels * 85))
    with pytest.raises(CineError, match="shaped"):
        measure(replace(healthy, labels=healthy.labels[..., 0]))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32 - 1))
def test_any_damage_gives_valid_json_and_a_reason_for_a_missing_ef(altered, seed):
    rng = np.random.default_rng(seed)
    slices, frames = (slice(start, start + rng.integers(1, 20), rng.integers(1, 3)) for start in rng.integers(0, 8, 2))
    damaged = altered(lambda voxels: voxels[:, :, slices, frames])
    for _ in range(rng.integers(4)):
        box = tuple(slice(start, start + rng.integers(1, 60)) for start in rng.integers(damaged.labels.shape))
        damaged.labels[box] = rng.integers(4)
    measures = measure(damaged)
    assert json.loads(json.dumps(measures.to_dict(), allow_nan=False)) == measures.to_dict()
    assert measures.flags if measures.lv.ef_percent is None else 0 < measures.lv.ef_percent < 100


@pytest.mark.parametrize("shift", [1, 6, 13, 19])
def test_the_beat_may_start_at_any_frame(healthy, altered, shift):
    expected, rolled = measure(healthy), measure(altered(lambda voxels: np.roll(voxels, shift, axis=3)))
    assert (rolled.ed_frame, rolled.es_frame, rolled.flags) == (shift, (7 + shift) % 20, ())
    assert astuple(rolled.lv)[:7] == pytest.approx(astuple(expected.lv)[:7], rel=0.06)


def test_measures_and_report_need_no_torch():
    code = "import sys, cineseg.report; sys.exit(bool({'torch', 'monai', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
