import numpy as np
import pytest

from cineseg.inference.postprocess.valve_plane import above_base

FRAMES = 20
FILLING = 1 + 0.3 * np.cos(2 * np.pi * np.arange(FRAMES) / FRAMES)


def verdicts(walled_frames, shift=0, step=1):
    """For a stack whose last slice but one has a wall in the given frames."""
    areas = np.outer(FILLING, [50, 300, 600, 700, 700, 500]).astype(int)
    shares = np.ones(areas.shape)
    shares[:, 4:] = 0.1
    shares[walled_frames, 4] = 0.8
    above = above_base(*(np.roll(values, shift, axis=0)[:, ::step] for values in (areas, shares)))
    return np.roll(above, -shift, axis=0)[:, ::step]


@pytest.mark.parametrize(("shift", "step"), [(0, 1), (7, 1), (13, -1)])
def test_a_basal_slice_leaves_once_and_returns_once_whatever_the_first_frame(shift, step):
    diastole = [0, 1, 2, 3, 4, 16, 17, 18, 19]
    above = verdicts([0, 1, 3, 4, 10, 16, 17, 18, 19], shift, step)
    assert np.flatnonzero(~above[:, 4]).tolist() == diastole
    assert above[:, 5].all()
    assert not above[:, :4].any()


def test_a_slice_that_has_a_wall_only_in_systole_is_the_atrium():
    assert verdicts([8, 9, 10, 11, 12])[:, 4].all()


def test_a_stack_that_ends_inside_the_ventricle_loses_nothing():
    assert not above_base(np.outer(FILLING, [50, 300, 700]).astype(int), np.ones((FRAMES, 3))).any()
