import ntpath
import os
import shutil
import string
from dataclasses import replace
from pathlib import PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

from data_prep.cine import CineError
from data_prep.readers import find_studies, folders, read_cine
from data_prep.readers.dicom import files, identity, lookalikes
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import assert_same, codes, images, put, save, small_phantom, turned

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
    assert names("p1/dicom") == ["p1"]
    assert names("p1/dicom", "p2/dicom") == ["p1", "p2"]
    assert names("p1/dicom/D0", "p1/dicom/D1", "p1/dicom/D2") == ["p1"]
    assert sorted(names(".", "p1", "more/v1.2.nii.gz")) == ["p1", "p2", "v1.2"]


@pytest.mark.parametrize(("folder", "name"), [("DICOM", "p1"), ("dcm/dicoms", "p1"), ("dicom_rest", "dicom_rest")])
def test_only_a_folder_that_is_named_after_the_format_takes_the_name_above_it(folder, name, tmp_path):
    save(images(PHANTOM.cine), tmp_path / "p1" / folder)
    assert names(tmp_path / "p1" / folder) == [name]


def test_a_dicom_folder_does_not_take_the_name_of_a_cohort(tmp_path):
    save(images(PHANTOM.cine), tmp_path / "dicom")
    save(images(PHANTOM.cine, PatientID="2"), tmp_path / "p2")
    assert names(tmp_path / "dicom", tmp_path / "p2") == ["dicom", "p2"]


def test_duplicate_names_do_not_collide(tmp_path):
    for name in ("a/cine.nii", "b/cine.nii", "b/cine.nii.gz", "c/CINE.nii", "a_cine.nii"):
        write_cine(PHANTOM.cine, tmp_path / name)
    save(images(PHANTOM.cine) + images(PHANTOM.cine, PatientID="2"), tmp_path / "mixed")
    found = names(tmp_path)
    assert len({name.casefold() for name in found}) == 7
    assert "c_CINE" in found
    assert found == names(tmp_path)


def test_label_files_are_skipped_by_name_or_by_content(tmp_path):
    write_cine(PHANTOM.cine, tmp_path / "imagesTr/heart.nii.gz")
    write_segmentation(PHANTOM, tmp_path / "labelsTr/heart.nii.gz")
    write_segmentation(replace(PHANTOM, labels=0 * PHANTOM.labels), tmp_path / "imagesTr/heart_gt.nii.gz")
    skipped = []
    assert [study.path for study in find_studies(tmp_path, on_label_file=skipped.append)] == [
        tmp_path / "imagesTr/heart.nii.gz"
    ]
    assert len(skipped) == 2


def test_copies_of_an_exam_and_a_loop_of_links_are_one_study(tmp_path):
    save(images(PHANTOM.cine), tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    [study] = find_studies(tmp_path)
    assert_same(study.read(), PHANTOM.cine)


LINKS = {
    "to itself": {"bad": "bad"},
    "to each other": {"bad": "worse", "worse": "bad"},
    "named like an image": {"bad.nii.gz": "bad.nii.gz"},
    "to nowhere": {"bad": "nowhere"},
    "through a file": {"bad": "a.nii/inside"},
    "to a name that is too long": {"bad": "x" * 300},
}


@pytest.mark.parametrize("links", LINKS)
def test_a_link_that_cannot_be_followed_stops_no_other_study(tmp_path, links):
    write_cine(PHANTOM.cine, tmp_path / "a.nii")
    save(images(PHANTOM.cine), tmp_path / "exam")
    for name, target in LINKS[links].items():
        (tmp_path / name).symlink_to(target)
    for inputs in ([tmp_path], sorted(tmp_path.iterdir())):  # the folder, and what a shell makes of folder/*
        studies = {study.name: study for study in find_studies(inputs)}
        for name in ("a", "exam"):
            assert_same(studies.pop(name).read(), PHANTOM.cine)
        assert studies
        for study in studies.values():
            with pytest.raises(CineError, match=r"bad.*: cannot be opened|worse: cannot be opened"):
                study.read()


def test_a_looping_link_among_an_exams_images_is_a_damaged_file(tmp_path):
    save(images(PHANTOM.cine), tmp_path)
    (tmp_path / "D0/bad").symlink_to("bad")
    [study] = find_studies(tmp_path)
    assert codes(study.read()) == {"damaged_files"}


def test_a_link_up_the_tree_brings_in_no_other_patient_and_a_pipe_is_not_opened(tmp_path):
    write_cine(PHANTOM.cine, tmp_path / "mine/a.nii")
    write_cine(PHANTOM.cine, tmp_path / "others/b.nii")
    (tmp_path / "mine/up").symlink_to("..")
    os.mkfifo(tmp_path / "mine/pipe")
    assert names(tmp_path / "mine") == ["a"]


def named(datasets, name, character_set="ISO_IR 192"):
    return [put(dataset, SpecificCharacterSet=character_set, PatientName=name) for dataset in datasets]


@pytest.mark.parametrize(
    ("spelling", "character_set"),
    [
        ("MÜLLER^JÖRG", "ISO_IR 192"),
        ("Müller^Jörg^^^", "ISO_IR 192"),
        (" Müller,  Jörg", "ISO_IR 192"),
        ("Mu\u0308ller^Jo\u0308rg", "ISO_IR 192"),
        ("Müller^Jörg", "ISO_IR 100"),
        ("Muller^Jorg", None),
        ("Mueller^Joerg", None),
        ("M?ller^J?rg", None),
        ("Mülelr^Jörg", "ISO_IR 100"),
        ("Jörg^Müller", "ISO_IR 100"),
        ("Müller^Jörg^Peter^Dr.", "ISO_IR 100"),
    ],
)
def test_one_exam_with_a_name_spelt_two_ways_is_one_study(tmp_path, spelling, character_set):
    datasets = images(PHANTOM.cine, series_a_slice=True)
    save(named(datasets[:18], "Müller^Jörg"), tmp_path / "first")
    save(named(datasets[18:], spelling, character_set), tmp_path / "second")
    [study] = find_studies(tmp_path)
    assert_same(study.read(), PHANTOM.cine)
    assert [study.key] == [found.key for found in find_studies([tmp_path / "second", tmp_path / "first"])]


def test_a_name_in_two_japanese_character_sets_is_one_name(tmp_path):
    datasets, name = images(PHANTOM.cine, PatientID=""), "Yamada^Tarou=山田^太郎"
    save(named(datasets[:18], name) + named(datasets[18:], name, ["", "ISO 2022 IR 87"]), tmp_path)
    assert len(find_studies(tmp_path)) == 1


@pytest.mark.parametrize(
    ("first", "second", "fields"),
    [
        ("Doe^John", "Roe^Jane", {"series": 9}),
        ("Case^001", "Case^002", {"series": 9}),
        ("Case^1^23", "Case^12^3", {"series": 9}),
        ("山田^太郎", "鈴木^花子", {"series": 9}),
        ("Patient^A", "Patient^B", {}),
        ("Patient^A", "Patient^B", {"series": 9, "StudyDate": "20240301"}),
        ("Patient^A", "Patient^B", {"series": 9, "FrameOfReferenceUID": "1.2.9"}),
        ("Anonymous", "Anonymous", {"PatientBirthDate": "19700101"}),
    ],
)
def test_patients_under_one_study_uid_and_id_are_kept_apart(tmp_path, first, second, fields):
    other = small_phantom(seed=1).cine
    save(named(images(PHANTOM.cine), first), tmp_path / "a")
    save(named(images(other, **fields), second), tmp_path / "b")
    for study, cine in zip(find_studies(tmp_path), (PHANTOM.cine, other), strict=True):
        assert_same(study.read(), cine)
        assert study.key == find_studies(study.path)[0].key


def save_by_series(datasets, folder, prefix=""):
    for number, dataset in enumerate(datasets):
        path = folder / f"{prefix}Se{dataset.SeriesNumber}" / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("series_a_slice", [False, True])
@pytest.mark.parametrize(
    "fields",
    [{}, {"minute": 20}, {"series": 20, "StudyDate": "20240301"}, {"series": 20, "FrameOfReferenceUID": "1.2.9"}],
)
def test_patients_with_all_the_same_ids_and_name_are_kept_apart(tmp_path, fields, series_a_slice):
    other = small_phantom(seed=1).cine
    save_by_series(images(PHANTOM.cine, series_a_slice=series_a_slice), tmp_path / "a")
    save_by_series(images(other, series_a_slice=series_a_slice, **fields), tmp_path / "b")
    first, second = find_studies(tmp_path)
    assert (first.name, second.name) == ("a", "b")
    assert first.key != second.key
    assert_same(first.read(), PHANTOM.cine)
    assert_same(second.read(), other)
    with pytest.raises(CineError, match="holds 2 studies or patients"):
        read_cine(tmp_path)

    shutil.copytree(tmp_path / "b", tmp_path / "copy")
    assert {study.key for study in find_studies(tmp_path)} == {first.key, second.key}


def test_such_patients_series_folders_may_lie_side_by_side(tmp_path):
    cines = {"a": PHANTOM.cine, "b": small_phantom(seed=1).cine}
    for number, (name, cine) in enumerate(cines.items()):
        save_by_series(images(cine, series_a_slice=True, FrameOfReferenceUID=f"1.2.{number}"), tmp_path, name)
    for study, cine in zip(find_studies(tmp_path), cines.values(), strict=True):
        assert_same(study.read(), cine)


def test_such_a_patient_without_a_stack_is_not_lost(tmp_path):
    save_by_series(images(PHANTOM.cine), tmp_path / "a")
    save_by_series(images(turned(small_phantom(seed=1).cine), slices=[0], FrameOfReferenceUID="1.2.9"), tmp_path / "b")
    assert names(tmp_path) == ["a", "b"]


def test_such_patients_in_one_folder_are_refused(tmp_path):
    save_by_series(images(PHANTOM.cine) + images(small_phantom(seed=1).cine), tmp_path)
    [study] = find_studies(tmp_path)
    with pytest.raises(CineError, match="two exams"):
        study.read()


def test_one_exam_in_many_folders_stays_whole(tmp_path):
    other = small_phantom(seed=1).cine
    stack = images(PHANTOM.cine, series_a_slice=True, StudyTime="0950")
    long_axis = images(turned(other), 20, slices=[2], StudyTime="0950")
    stress = images(other, 30, minute=20, StudyTime="0950")
    datasets = [put(image, FrameOfReferenceUID=f"1.2.{image.SeriesNumber}") for image in stack + long_axis + stress]
    save_by_series(datasets, tmp_path / "exam")
    [study] = find_studies(tmp_path)
    assert_same(study.read(), PHANTOM.cine)


def test_a_copy_with_new_uids_and_date_is_the_same_study(tmp_path):
    save_by_series(images(PHANTOM.cine), tmp_path / "a")
    save_by_series(images(PHANTOM.cine, StudyDate="20200101", FrameOfReferenceUID="1.2.9"), tmp_path / "b")
    [study] = find_studies(tmp_path)
    assert_same(study.read(), PHANTOM.cine)


def test_without_an_id_only_the_name_tells_patients_apart(tmp_path):
    first, second = (images(PHANTOM.cine, series, PatientID="") for series in (5, 9))
    save(named(first, "Patient^A") + named(second, "Patient^B"), tmp_path)
    assert len(find_studies(tmp_path)) == 2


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


def test_acdc_has_a_study_for_its_cine_one_for_ed_and_es_and_none_for_its_labels(real_data):
    assert names(real_data("acdc") / "training/patient090") == ["patient090_4d", "patient090"]


def test_patients_under_one_id_are_not_all_compared_with_each_other(monkeypatch):
    rng, compared = np.random.default_rng(0), []
    words = {"".join(rng.choice(list(string.ascii_lowercase), 12)) for _ in range(300)}
    monkeypatch.setattr(identity, "_are_similar_names", lambda *pair: compared.append(pair))
    keys = identity.study_keys([identity.Identity("1.2", "anon", "", (), (word,)) for word in words], lambda _: [])
    assert len(set(keys.values())) == 300
    assert len(compared) < 10 * 300


def test_a_file_is_parsed_once_unless_it_changes_after_the_search(tmp_path, monkeypatch):
    datasets = images(PHANTOM.cine)
    paths = save(datasets, tmp_path)
    [study] = find_studies(tmp_path)
    put(datasets[0], ImageComments="This moves the pixels within the file.").save_as(paths[0], enforce_file_format=True)
    parsed, read_image = [], files._read_image
    monkeypatch.setattr(files, "_read_image", lambda path: parsed.append(path) or read_image(path))
    assert_same(study.read(), PHANTOM.cine)
    assert parsed == [paths[0]]


def test_exams_with_one_identity_are_not_all_compared_and_a_distant_copy_is_found(tmp_path, monkeypatch):
    cine = small_phantom(slices=3, frames=3).cine
    for number in range(30):
        (folder := tmp_path / f"{number:02}").mkdir()
        for index, image in enumerate(images(replace(cine, pixels=cine.pixels + number))):
            image.save_as(folder / str(index), enforce_file_format=True)
    shutil.copytree(tmp_path / "00", tmp_path / "copy")
    compared, are_two_exams = [], lookalikes.are_two_exams

    def counting(one, other):
        compared.append(one.has_stack and other.has_stack)
        return are_two_exams(one, other)

    monkeypatch.setattr(lookalikes, "are_two_exams", counting)
    assert [len(study.files) for study in find_studies(tmp_path)] == [18] + [9] * 29
    assert sum(compared) < 6 * 30


def test_folders_on_two_drives_have_the_common_folder_of_the_first(monkeypatch):
    monkeypatch.setattr(folders, "Path", PureWindowsPath)
    monkeypatch.setattr(folders, "os", SimpleNamespace(path=ntpath))
    paths = [PureWindowsPath(name) for name in (r"D:\exam\1", r"E:\exam\2", r"d:\exam\3")]
    assert folders.common_folder(paths) == PureWindowsPath(r"D:\exam")
