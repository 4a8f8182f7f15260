import pytest

from cineseg.models import SHIPPED, find_bundle
from data_prep.phantom import make_phantom
from data_prep.writers import write_cine
from tests.datasets import write_patient


@pytest.fixture(params=SHIPPED)
def bundle(request):
    return find_bundle(request.param)


@pytest.fixture(scope="session")
def acdc_folder(tmp_path_factory):
    """Three phantoms laid out as ACDC is downloaded; the second has no 4D file."""
    root = tmp_path_factory.mktemp("acdc")
    for number in (1, 2, 3):
        write_patient(root / "training", f"patient00{number}", seed=number, sequence=number != 2)
    return root


@pytest.fixture(scope="session")
def cine_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("cines") / "heart.nii.gz"
    cine = make_phantom(seed=7, shape=(150, 170, 4, 7), spacing_mm=(1.7, 1.4, 18)).cine
    write_cine(cine, path)
    return path
