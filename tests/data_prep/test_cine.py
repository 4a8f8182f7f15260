"""Cines from arrays, and what Python's users are told."""

from dataclasses import replace

import numpy as np
import pytest

from cineseg.measures import measure
from data_prep.cine import Cine, CineError
from data_prep.flags import REGISTRY, make_flag
from data_prep.wording import on_the_command_line
from tests.scanner import codes, small_phantom

PHANTOM = small_phantom()
PIXELS, SPACING_MM = PHANTOM.cine.pixels, (3.0, 3.5, 16.0)


def test_an_array_gives_the_figures_of_its_file():
    for cine in (Cine.from_array(PIXELS, SPACING_MM), Cine(PIXELS, np.diag([*SPACING_MM, 1]))):
        assert not cine.orientation_known
        assert measure(replace(PHANTOM, cine=cine)).lv.edv_ml == pytest.approx(measure(PHANTOM).lv.edv_ml)


@pytest.mark.parametrize(
    ("array", "axes", "part"),
    [
        (PIXELS.T, "tzyx", np.s_[:]),
        (PIXELS[:, :, 2].T, "tyx", np.s_[:, :, 2:3]),
        (PIXELS[..., 0], None, np.s_[..., :1]),
    ],
)
def test_the_axes_may_be_in_any_order(array, axes, part):
    cine = Cine.from_array(array, SPACING_MM, axes=axes, frame_time_ms=40)
    np.testing.assert_array_equal(cine.pixels, PIXELS[part])
    assert (cine.spacing_mm, cine.frame_time_ms, cine.flags) == (SPACING_MM, 40, ())


def test_without_a_spacing_there_are_no_millilitres():
    cine = Cine.from_array(PIXELS)
    assert codes(cine) == {"spacing_unknown"}
    assert "spacing_mm=" in cine.flags[0].message
    assert measure(replace(PHANTOM, cine=cine)).lv.edv_ml is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pixels": PIXELS.T}, "axes='tzyx'"),
        ({"axes": "xyz"}, "does not describe"),
        ({"pixels": PIXELS * 1j}, "magnitude"),
        ({"spacing_mm": (8, 1.4, 1.4)}, "spacing_mm is"),
        ({"spacing_mm": (0.0014, 0.0014, 0.008)}, "spacing_mm is"),
        ({"frame_time_ms": 0.04}, "in ms"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(CineError, match=message):
        Cine.from_array(**{"pixels": PIXELS, "spacing_mm": SPACING_MM} | arguments)


def test_advice_names_arguments_in_python_and_options_on_the_command_line():
    for code, entry in REGISTRY.items():
        assert "--" not in make_flag(code, "Found.", severity=entry.severities[0]).message
    with on_the_command_line():
        assert make_flag("no_body_size", "Found.").message.endswith("Measure with --height and --weight.")
