import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import cineseg

UNPACK = Path(__file__).parents[2] / "shared" / "data" / "unpack.py"


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    skipped = session.config.getoption("--fail-on-skip") and reporter.stats.get("skipped")
    if skipped and session.exitstatus == pytest.ExitCode.OK:
        reporter.write_line(f"\nFailing because of --fail-on-skip: {len(skipped)} skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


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
                pytest.skip(f"the real data set {name} is absent; set CINESEG_TEST_DATA to a folder that holds it")
            subprocess.run([sys.executable, UNPACK, root, name], check=True, capture_output=True)
        return root / name

    return unpacked


@pytest.fixture(scope="session")
def segmenters():
    """Gives a shipped model's default `Segmenter` by name, made once."""
    return cache(cineseg.Segmenter)


@pytest.fixture
def old_bundle(tmp_path, monkeypatch):
    """An unfinished run of commit b63034c. The working folder holds it as `run`, with its settings and a result."""
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / "bundle_b63034c.zip", tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    return tmp_path / "old" / "run"
