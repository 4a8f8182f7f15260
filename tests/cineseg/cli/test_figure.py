import json

import numpy as np
import pytest
from PIL import Image

from cineseg.cli import main
from data_prep.phantom import make_phantom
from data_prep.writers import write_cine, write_segmentation


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root, phantom = tmp_path_factory.mktemp("figure"), make_phantom(shape=(72, 64, 6, 4), spacing_mm=(2.0, 2.0, 18.0))
    write_cine(phantom.cine, root / "cine.nii.gz")
    write_segmentation(phantom, root / "doe.nii.gz")
    assert main(["measure", f"{root}/doe.nii.gz", "--image", f"{root}/cine.nii.gz", "--out", f"{root}/out"]) == 0
    return root / "out" / "doe"


def figure(study, path, *options):
    return main(["figure", str(study), "--out", str(path), *options])


def test_a_montage_and_a_movie_show_the_contours(study, tmp_path):
    for name, frames in (("montage.png", 1), ("movie.gif", 4)):
        assert figure(study, tmp_path / name) == 0
        with Image.open(tmp_path / name) as image:
            assert image.n_frames == frames
            red, green, blue = np.asarray(image.convert("RGB"), int).T
        assert np.count_nonzero((red - blue > 120) & (green < 130)) > 100


def test_charts_keep_their_numbers_as_text_and_show_no_name(study, tmp_path):
    assert figure(study, tmp_path / "a.svg", "--show", "bulls-eye") == 0
    text = (tmp_path / "a.svg").read_text()
    for segment in json.loads((study / "measures.json").read_text())["wall"]["segments"]:
        assert f">{segment['ed_thickness_mm']:.1f}<" in text
    assert ">doe" not in text
    assert figure(study, tmp_path / "a.pdf", "--show", "curves") == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")


def test_usage_errors_write_nothing(study, tmp_path):
    assert figure(study, tmp_path / "a.nii.gz") == figure(study, tmp_path / "a.gif", "--show", "curves") == 2
    assert figure(study.parent, tmp_path / "a.png") == 2
    assert not any(tmp_path.iterdir())
