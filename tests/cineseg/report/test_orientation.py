from dataclasses import replace

import numpy as np
import pytest

from cineseg.report.orientation import find_orientation
from cineseg.report.reasons import REASONS
from data_prep.cine import Cine, Segmentation
from data_prep.flags import REGISTRY
from data_prep.phantom import Heart, make_phantom

STORAGE = {
    "as it is": (lambda voxels: voxels, np.eye(4)),
    "mirrored": (lambda voxels: voxels[::-1], np.diag([-1, 1, 1, 1])),
    "transposed": (lambda voxels: voxels.swapaxes(0, 1), np.eye(4)[[1, 0, 2, 3]]),
    "apex first": (lambda voxels: voxels[:, :, ::-1], np.diag([1, 1, -1, 1])),
}
GRID = {"shape": (80, 72, 11, 2), "spacing_mm": (2.0, 2.2, 10.0)}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("rotation_deg", [0, 130])
def test_the_septum_is_left_and_an_inferoseptal_scar_lower_left_however_it_is_stored(storage, rotation_deg):
    rearrange, change_of_axes = STORAGE[storage]
    healthy, thinned = (
        make_phantom(heart=heart, rotation_deg=rotation_deg, **GRID) for heart in (Heart(), Heart(thinned_deg=120))
    )
    cine = Cine(rearrange(healthy.cine.pixels), healthy.cine.affine @ change_of_axes)
    labels, scarred = rearrange(healthy.labels), rearrange(thinned.labels)
    orientation = find_orientation(Segmentation(labels, cine), 0)

    def degrees_from_top(mask):
        """Anticlockwise, around the LV."""
        offset = np.argwhere(mask)[:, :2].mean(axis=0) - np.argwhere(labels == 3)[:, :2].mean(axis=0)
        right, down = orientation.matrix @ (offset * cine.spacing_mm[:2])
        return np.degrees(np.arctan2(-right, -down))

    assert degrees_from_top(labels == 1) == pytest.approx(90, abs=6)
    assert degrees_from_top((labels == 2) & (scarred != 2)) == pytest.approx(120, abs=10)
    assert orientation.sides["top"] == "anterior"
    assert orientation.base_is_first == (storage != "apex first")


def test_only_what_is_known_is_named():
    phantom = make_phantom(**GRID)
    without_axes = find_orientation(replace(phantom, cine=replace(phantom.cine, orientation_known=False)), 0)
    without_rv = find_orientation(replace(phantom, labels=phantom.labels * (phantom.labels > 1)), 0)
    assert (set(without_axes.sides), without_rv.sides) == ({"left", "right"}, {})
    assert "unknown" in without_axes.note
    assert "unknown" in without_rv.note


def test_every_flag_has_its_reason_in_words():
    assert REASONS.keys() == REGISTRY.keys()
