import pytest

from cineseg import cli
from data_prep.writers import write_cine
from tests.scanner import small_phantom
from tests.stand_in import StandIn


@pytest.fixture
def cohort(tmp_path):
    for seed, name in enumerate("abc"):
        write_cine(small_phantom(seed).cine, tmp_path / "in" / f"{name}.nii.gz")
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def stand_in(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr(cli.segment, "open_model", stand_in.open)
    return stand_in


@pytest.fixture
def segment(stand_in, out):
    """Runs `cineseg segment`, and gives its exit status and how many studies went through the network."""

    def run(*arguments):
        stand_in.calls = 0
        return cli.main(["segment", "--out", str(out), *map(str, arguments)]), stand_in.calls

    return run


@pytest.fixture
def measure():
    """Runs `cineseg measure`, and gives its exit status."""
    return lambda *arguments: cli.main(["measure", *map(str, arguments)])
