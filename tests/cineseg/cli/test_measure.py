import json
from dataclasses import replace

import nibabel as nib
import nrrd
import numpy as np
import pytest

from cineseg import cli
from cineseg.cli.segment import segment_cohort
from cineseg.studies.job import Options
from data_prep.cine import Flag
from data_prep.phantom import make_phantom
from data_prep.writers import write_cine, write_segmentation
from tests.stand_in import table

PHANTOM = make_phantom(shape=(60, 48, 11, 12), spacing_mm=(2.0, 2.0, 10.0), offset_mm=(17, 0))
VOXEL_ML = 0.04


class Oracle:
    """A network that knows the phantom's labels."""

    def __init__(self):
        self.made_by = {"model": "oracle"}

    def segment(self, cine):
        return replace(PHANTOM, cine=cine, made_by=self.made_by, flags=(Flag("cleaned", "warning", "Much."),))


def run(*arguments):
    return cli.main(list(map(str, arguments)))


def measures(folder):
    return json.loads((folder / "measures.json").read_text())


def codes(folder):
    return {flag["code"] for flag in measures(folder)["flags"]}


def labels_in(path):
    return np.asarray(nib.load(path).dataobj)


def erase_the_base(path, to=None):
    """Gives the EDV that is left."""
    image = nib.load(path)
    labels = np.asarray(image.dataobj)
    labels[:, :, 1] = 0
    nib.save(nib.Nifti1Image(labels, None, image.header), to or path)
    return pytest.approx(np.sum(labels[..., 0] == 3) * VOXEL_ML, abs=1e-3)


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The results for `a`, in a cohort with `b`."""
    monkeypatch.setattr(cli.segment, "open_model", lambda _: Oracle)
    for name in "ab":
        write_cine(PHANTOM.cine, tmp_path / "in" / f"{name}.nii.gz")
    assert run("segment", tmp_path / "in", "--out", tmp_path / "out", "--format", "seg-nrrd") == 0
    return tmp_path / "out" / "a"


def test_a_correction_reaches_measures_report_and_table_and_survives_another_run(study, tmp_path):
    before = table(study.parent)
    edv_ml = erase_the_base(study / "segmentation.nii.gz")
    edited = labels_in(study / "segmentation.nii.gz")
    assert run("measure", study / "segmentation.nii.gz") == 0
    assert run("segment", tmp_path / "in", "--out", study.parent) == 0
    assert measures(study)["lv"]["edv_ml"] == edv_ml
    assert float(table(study.parent)["a"]["lv_edv_ml"]) == edv_ml
    assert table(study.parent)["b"]["lv_edv_ml"] == before["b"]["lv_edv_ml"]
    assert f"<b>{edv_ml.expected:.0f}</b>" in (study / "report.html").read_text()
    assert codes(study) & {"edited", "cleaned"} == {"edited"}
    np.testing.assert_array_equal(labels_in(study / "segmentation.nii.gz"), edited)


def test_untouched_labels_keep_their_measures_and_the_networks_flags(study):
    before = measures(study), sorted(study.iterdir())
    assert run("measure", study.parent) == 0
    assert (measures(study), sorted(study.iterdir())) == before
    assert "cleaned" in codes(study)


def test_options_are_remembered_until_reset(study):
    assert run("measure", study, "--ed", 11, "--es", 5) == 0
    assert run("measure", study, "--height", 180, "--weight", 80) == 0
    assert run("measure", study.parent) == 0
    assert [measures(study)[name] for name in ("ed_frame", "es_frame", "body_surface_area_m2")] == [11, 5, 2]
    assert run("measure", study, "--reset") == 0
    assert [measures(study)[name] for name in ("ed_frame", "es_frame", "body_surface_area_m2")] == [0, 4, None]


def test_two_edits_are_not_chosen_between_and_the_one_not_named_is_kept(study, capsys):
    file = str(study / "seg-nrrd" / "frame_004.seg.nrrd")
    labels, header = nrrd.read(file)
    labels[:, :, 2] = 0
    nrrd.write(file, labels, header)
    edv_ml = erase_the_base(study / "segmentation.nii.gz")
    assert run("measure", study) == 1
    assert "Name the one" in capsys.readouterr().err
    assert table(study.parent)["a"]["status"] == "refused"
    assert run("measure", study / "segmentation.nii.gz") == 0
    assert measures(study)["lv"]["edv_ml"] == edv_ml
    assert run("measure", study / "history/002-corrected.nii.gz") == 0
    assert measures(study)["lv"]["esv_ml"] == pytest.approx(np.sum(labels == 3) * VOXEL_ML, abs=1e-3)


def test_a_correction_saved_under_another_name_stays_in_use(study, tmp_path):
    edv_ml = erase_the_base(study / "segmentation.nii.gz", to=study / "corrected.nii.gz")
    assert run("measure", study / "corrected.nii.gz") == run("measure", study.parent) == 0
    other = Oracle()
    other.made_by = {"model": "other"}
    assert segment_cohort([tmp_path / "in"], Options(study.parent), lambda: other) == 0
    assert measures(study)["lv"]["edv_ml"] == edv_ml


def test_images_that_have_moved_are_asked_for_and_checked(study, tmp_path, capsys):
    moved = (tmp_path / "in" / "a.nii.gz").rename(tmp_path / "moved.nii.gz")
    write_cine(replace(PHANTOM.cine, pixels=PHANTOM.cine.pixels + 1), tmp_path / "other.nii.gz")
    assert run("measure", study.parent) == run("measure", study, "--image", tmp_path / "other.nii.gz") == 1
    assert "--image" in capsys.readouterr().err
    assert run("measure", study, "--image", moved) == 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image.slicer[::2],
        lambda image: image.slicer[..., :3],
        lambda image: nib.Nifti1Image(np.asarray(image.dataobj) * 2, image.affine),
    ],
)
def test_labels_that_no_longer_fit_are_refused_and_nothing_changes(study, spoil):
    before = measures(study)
    nib.save(spoil(nib.load(study / "segmentation.nii.gz")), study / "segmentation.nii.gz")
    assert run("measure", study) == 1
    assert measures(study) == before


def test_an_annotated_report_is_kept(study):
    (study / "report.html").write_text("my notes")
    assert run("measure", study) == 0
    assert [path.read_text() for path in study.glob("report.edited-*.html")] == ["my notes"]


def test_wrong_calls(study, tmp_path):
    assert run("measure", study.parent, "--ed", 0) == run("measure", tmp_path / "in") == 2
    assert run("measure", study, "--out", tmp_path / "elsewhere") == 2
    assert run("measure", study, "--ed", 12) == run("measure", tmp_path / "in" / "a.nii.gz") == 1


def test_any_file_of_labels_is_measured_with_or_without_its_images(tmp_path, capsys):
    write_segmentation(PHANTOM, labels := tmp_path / "expert_gt.nii.gz")
    write_cine(PHANTOM.cine, image := tmp_path / "cine.nii.gz")
    assert run("measure", labels) == 0
    assert "Ejection fraction" in capsys.readouterr().out
    assert sorted(tmp_path.iterdir()) == [image, labels]
    for extra in ([], ["--image", image]):
        assert run("measure", labels, "--out", tmp_path / "out", *extra) == 0
        assert float(table(tmp_path / "out")["expert_gt"]["lv_ef_percent"]) == pytest.approx(60, abs=1.5)


def test_a_file_of_labels_keeps_its_row_when_it_is_edited_or_renamed(tmp_path):
    write_segmentation(PHANTOM, labels := tmp_path / "expert_gt.nii.gz")
    assert run("measure", labels, "--out", tmp_path / "out") == 0
    edv_ml = erase_the_base(labels)
    assert run("measure", labels, "--out", tmp_path / "out") == 0
    assert run("measure", labels.rename(tmp_path / "new_gt.nii.gz"), "--out", tmp_path / "out") == 0
    assert {name: float(row["lv_edv_ml"]) for name, row in table(tmp_path / "out").items()} == {"expert_gt": edv_ml}
