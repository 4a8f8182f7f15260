import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import cineseg

UNPACK = Path(__file__).parents[2] / "shared" / "data" / "unpack.py"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests' converted networks out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """Gives the folder of a real data set by name. CINESEG_TEST_DATA names a folder that keeps them between runs."""
    root = Path(os.environ.get("CINESEG_TEST_DATA") or tmp_path_factory.mktemp("data"))

    def unpacked(name):
        if not (root / name).exists():
            if not UNPACK.exists():
                pytest.skip("the real data sets are absent")
            subprocess.run([sys.executable, UNPACK, root, name], check=True, capture_output=True)
        return root / name

    return unpacked


@pytest.fixture(scope="session")
def segmenters():
    """Gives a shipped model's default `Segmenter` by name, made once."""
    return cache(cineseg.Segmenter)
