import pytest

from cineseg.label.folder import AppFolder
from cineseg.label.start import offer_cines


@pytest.fixture
def studies(tmp_path):
    (folder := tmp_path / "studies").mkdir()
    return folder


@pytest.fixture
def scan(tmp_path):
    """Gives the cines that a server would start with."""
    folder = AppFolder(tmp_path / "app")
    folder.claim()

    def scanned(studies):
        cines, refusals = offer_cines(studies, folder)
        assert refusals == []
        return cines

    return scanned
