import shutil
from dataclasses import replace

import pytest

from data_prep.cine import CineError
from data_prep.readers import find_studies, read_cine
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import assert_same, images, save, small_phantom

PHANTOM = small_phantom()


def names(*paths):
    return [study.name for study in find_studies(paths)]


def test_studies_are_named_from_the_path_given(tmp_path, monkeypatch):
    save(images(PHANTOM.cine), tmp_path / "cohort/p1/dicom")
    save(images(PHANTOM.cine, PatientID="2"), tmp_path / "cohort/p2/dicom")
    write_cine(PHANTOM.cine, tmp_path / "cohort/more/v1.2.nii.gz")
    monkeypatch.chdir(tmp_path / "cohort")
    assert names(".") == ["v1.2", "p1", "p2"]
    assert names("p1") == ["p1"]
    assert names("p1/dicom") == ["dicom"]
    assert names("p1/dicom", "p2/dicom") == ["p1_dicom", "p2_dicom"]
    assert names("p1/dicom/D0", "p1/dicom/D1", "p1/dicom/D2") == ["dicom"]
    assert sorted(names(".", "p1", "more/v1.2.nii.gz")) == ["p1", "p2", "v1.2"]


def test_namesakes_do_not_collide(tmp_path):
    for name in ("a/cine.nii", "b/cine.nii", "b/cine.nii.gz", "c/CINE.nii", "a_cine.nii"):
        write_cine(PHANTOM.cine, tmp_path / name)
    save(images(PHANTOM.cine) + images(PHANTOM.cine, PatientID="2"), tmp_path / "mixed")
    found = names(tmp_path)
    assert len({name.casefold() for name in found}) == 7
    assert "c_CINE" in found
    assert found == names(tmp_path)


def test_label_files_are_passed_over_by_name_or_by_content(tmp_path):
    write_cine(PHANTOM.cine, tmp_path / "imagesTr/heart.nii.gz")
    write_segmentation(PHANTOM, tmp_path / "labelsTr/heart.nii.gz")
    write_segmentation(replace(PHANTOM, labels=0 * PHANTOM.labels), tmp_path / "imagesTr/heart_gt.nii.gz")
    passed_over = []
    assert [study.path for study in find_studies(tmp_path, on_label_file=passed_over.append)] == [
        tmp_path / "imagesTr/heart.nii.gz"
    ]
    assert len(passed_over) == 2


def test_copies_of_an_exam_and_a_loop_of_links_are_one_study(tmp_path):
    save(images(PHANTOM.cine), tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    [study] = find_studies(tmp_path)
    assert_same(study.read(), PHANTOM.cine)


def test_what_cannot_be_read_is_still_a_study(tmp_path):
    (tmp_path / "cohort/cut").mkdir(parents=True)
    (tmp_path / "empty").mkdir()
    (tmp_path / "cohort/cut/1.dcm").write_bytes(save(images(PHANTOM.cine)[:1], tmp_path)[0].read_bytes()[:400])
    (tmp_path / "cohort/gone.nii").symlink_to(tmp_path / "nowhere")
    studies = find_studies([tmp_path / "cohort", tmp_path / "empty"])
    assert [study.name for study in studies] == ["gone", "cut", "empty"]
    for study, message in zip(studies, ("cannot be opened", "truncated", "holds no DICOM"), strict=True):
        with pytest.raises(CineError, match=message):
            study.read()


def test_wrong_paths_say_what_to_do(tmp_path):
    with pytest.raises(CineError, match="no such file or folder"):
        find_studies([tmp_path / "absent"])
    with pytest.raises(CineError, match="Name the folder"):
        read_cine(save(images(PHANTOM.cine)[:1], tmp_path / "dicom")[0])
    write_cine(PHANTOM.cine, tmp_path / "nifti/a.nii")
    with pytest.raises(CineError, match="Name one of them"):
        read_cine(tmp_path / "nifti")


def test_acdc_has_a_study_for_each_image_and_none_for_its_labels(real_data):
    assert names(real_data("acdc") / "training/patient090") == [f"patient090_{n}" for n in ("4d", "frame04", "frame11")]
