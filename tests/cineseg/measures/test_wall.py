from dataclasses import astuple, replace
from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from cineseg.measures import measure
from data_prep.phantom import Heart, make_phantom


def thinned(angle_deg, rotation_deg=0):
    grid = {"shape": (76, 64, 11, 2), "spacing_mm": (1.3, 1.6, 10.0), "beats": 0.7}
    return make_phantom(heart=Heart(thinned_deg=angle_deg), rotation_deg=rotation_deg, **grid)


def thicknesses_mm(segmentation):
    return [segment.ed_thickness_mm for segment in measure(segmentation).wall.segments]


@pytest.mark.parametrize(
    ("angle_deg", "side", "apical"),
    [
        (0, "anterior", "anterior"),
        (60, "anteroseptal", "septal"),
        (120, "inferoseptal", "septal"),
        (180, "inferior", "inferior"),
        (240, "inferolateral", "lateral"),
        (300, "anterolateral", "lateral"),
    ],
)
def test_a_thinned_wall_shows_in_its_segment(angle_deg, side, apical):
    segments = measure(thinned(angle_deg, rotation_deg=17 + 0.8 * angle_deg)).wall.segments
    for segment in segments[:12]:
        assert segment.ed_thickness_mm == pytest.approx(4 if segment.name.split()[1] == side else 8, abs=0.5)
    assert min(segments[12:], key=lambda segment: segment.ed_thickness_mm).name == f"apical {apical}"


def test_segments_do_not_depend_on_the_order_of_the_voxels():
    phantom = thinned(60, rotation_deg=30)
    expected = thicknesses_mm(phantom)
    for axes, *signs in product([(0, 1, 2, 3), (1, 0, 2, 3)], *[(1, -1)] * 3):
        flip = tuple(slice(None, None, sign) for sign in signs)
        pixels, labels = (voxels[flip].transpose(axes) for voxels in (phantom.cine.pixels, phantom.labels))
        cine = replace(phantom.cine, pixels=pixels, affine=(phantom.cine.affine * [*signs, 1])[:, axes])
        assert thicknesses_mm(replace(phantom, labels=labels, cine=cine)) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("change", "fields", "reason"),
    [
        (np.copy, {"orientation_known": False}, "how the patient lies"),
        (np.copy, {"affine": np.diag([1.6, 1.6, 10, 1])}, "how the patient lies"),
        (np.copy, {"affine": np.diag([1.6, 1.6, 10, 1]) + 0.01 * np.eye(4, k=1)}, "far from the usual"),
        (lambda voxels: voxels[:, :, ::-1], {}, "widens"),
        (lambda voxels: voxels[::-1], {}, "RV is not where"),
        (lambda voxels: voxels * (voxels != 1), {}, "RV does not meet"),
    ],
)
def test_an_orientation_in_doubt_leaves_only_the_whole_wall(healthy, altered, change, fields, reason):
    measures = measure(altered(change, **fields))
    assert measures.wall.segments is None
    assert any(flag.code == "segments_unplaced" and reason in flag.message for flag in measures.flags)
    assert astuple(measures.wall)[:3] == pytest.approx(astuple(measure(healthy).wall)[:3], abs=0.01)


def test_strain_is_the_change_of_the_analytic_circles(healthy):
    radii = np.array([[Heart().radii_mm(depth_mm, level) for depth_mm in range(5, 70, 10)] for level in (0, 1)])
    inner, outer = radii.sum(axis=1).T
    expected = [100 * (es / ed - 1) for ed, es in (inner + outer, inner, outer - inner)]
    assert astuple(measure(healthy).contour_strain) == pytest.approx(expected, abs=1.5)


def test_segments_compare_the_same_slices_when_the_base_leaves_the_stack(altered):
    """Each slice's myocardium stays as it is at ED, so no segment thickens, whichever slices remain."""
    still = altered(lambda voxels: voxels[..., [0, 0]])
    still.labels[:, :, 1:3, 1] = 0
    assert [segment.thickening_percent for segment in measure(still).wall.segments] == pytest.approx([0] * 16)


def test_an_opening_in_the_ring_is_not_a_thin_wall(altered):
    closed = altered(lambda voxels: voxels[..., [0, 7]])
    opened = replace(closed, labels=closed.labels.copy())
    lateral = opened.labels[55:, 24:36, 1]
    lateral[lateral == 2] = 0
    assert thicknesses_mm(opened) == pytest.approx(thicknesses_mm(closed), abs=0.2)
    assert measure(opened).wall.ed_thickness_mm == pytest.approx(measure(closed).wall.ed_thickness_mm, abs=0.03)


def test_thickening_compares_the_same_slices_when_a_thin_base_leaves_the_stack(altered):
    unchanged = altered(lambda voxels: voxels[..., [0, 0]])
    base = unchanged.labels[:, :, 1:3]
    base[ndimage.maximum_filter(base == 3, (5, 5, 1, 1))] = 3
    base[..., 1] = 0
    assert measure(unchanged).wall.thickening_percent == pytest.approx(0)


def test_a_single_frames_empty_segments_are_not_blamed_on_es(altered):
    single = altered(lambda voxels: voxels[..., :1])
    apex = single.labels[:, :, 6:]
    apex[apex == 2] = 0
    (flag,) = [flag for flag in measure(single, ed_frame=0).flags if flag.code == "segments_partial"]
    assert "in frame 0 in these AHA segments: 13, 14, 15, 16." in flag.message
