import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from data_prep.phantom import make_phantom


@pytest.fixture(scope="session")
def healthy():
    """ED is frame 0 and ES frame 7. The LV cavity spans slices 1 to 8."""
    phantom = make_phantom(shape=(76, 60, 11, 20), spacing_mm=(1.6, 1.6, 10.0), offset_mm=(17, 0))
    phantom.labels.flags.writeable = False
    return replace(phantom, cine=replace(phantom.cine, height_cm=180.0, weight_kg=80.0))


@pytest.fixture(scope="session")
def altered(healthy):
    """Gives the healthy phantom with one function applied to labels and pixels, and other fields of its cine."""

    def alter(change=lambda voxels: voxels, **fields):
        cine = replace(healthy.cine, **{"pixels": change(healthy.cine.pixels.copy()), **fields})
        return replace(healthy, labels=change(healthy.labels.copy()), cine=cine)

    return alter


@pytest.fixture(scope="session")
def script():
    """The names in `benchmarks/function.py`."""
    return runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "function.py"))
