import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest

from cineseg.label.cines import OfferedCines
from cineseg.label.folder import AppFolder
from cineseg.label.start import offer_cines
from cineseg.label.store import FINAL, LabelStore
from data_prep.cine import CineError
from data_prep.readers import read_cine
from data_prep.writers import write_cine
from tests import scanner
from tests.scanner import small_phantom


def label(cines, image_id):
    LabelStore(cines).save(cines.find(image_id), small_phantom().labels[..., :1], FINAL, {})


def labelled(cines):
    return {entry.name: LabelStore(cines).labelled_frames(entry) for entry in cines.entries}


def test_a_dicom_cine_reaches_the_server_with_all_that_its_measures_need(studies, scan):
    images = scanner.images(small_phantom().cine, PatientWeight=70, PatientSize=1.8)
    step = np.subtract(images[6].ImagePositionPatient, images[0].ImagePositionPatient)
    for image in images[-6:]:
        scanner.put(image, ImagePositionPatient=(image.ImagePositionPatient + step / 4).round(4).tolist())
    scanner.save(images, studies / "exam")
    direct = read_cine(studies / "exam")
    assert direct.flags
    assert direct.slice_positions_mm
    cines = scan(studies)
    np.testing.assert_equal(asdict(cines.read(cines.entries[0])), asdict(replace(direct, sources=())))


def test_a_deleted_cache_is_made_again(studies, scan):
    scanner.save(scanner.images(small_phantom().cine), studies / "exam")
    shutil.rmtree(scan(studies).folder.cache)
    cines = scan(studies)
    np.testing.assert_array_equal(cines.read(cines.entries[0]).pixels, small_phantom().cine.pixels)


def test_labels_follow_their_images_through_a_move_and_a_new_name(studies, scan):
    write_cine(small_phantom().cine, studies / "a.nii.gz")
    label(scan(studies), "a@2")
    moved = studies.rename(studies.with_name("moved"))
    (moved / "a.nii.gz").rename(moved / "b.nii.gz")
    assert labelled(scan(moved)) == {"a": [2]}


def test_other_images_under_an_old_name_do_not_get_its_labels(studies, scan):
    write_cine(small_phantom().cine, studies / "a.nii.gz")
    running = scan(studies)
    label(running, "a@2")
    write_cine(small_phantom(seed=1).cine, studies / "a.nii.gz")
    with pytest.raises(CineError, match="has changed since"):
        OfferedCines(running.folder).read(running.entries[0])
    assert list(labelled(scan(studies)).values()) == [[]]
    write_cine(small_phantom().cine, studies / "a.nii.gz")
    assert labelled(scan(studies)) == {"a": [2]}


def test_a_copy_of_a_labelled_cine_is_a_cine_of_its_own(studies, scan):
    write_cine(small_phantom().cine, studies / "b.nii.gz")
    label(scan(studies), "b@0")
    shutil.copy(studies / "b.nii.gz", studies / "a.nii.gz")
    assert labelled(scan(studies)) == {"a": [], "b": [0]}


def test_an_upload_outlasts_a_restart_and_never_takes_another_cines_name(studies, scan, tmp_path):
    write_cine(small_phantom().cine, studies / "a.nii.gz")
    write_cine(small_phantom(seed=1).cine, upload := tmp_path / "upload.nii.gz")
    cines = scan(studies)
    for taken in ("a", "A", "a@001"):
        with pytest.raises(CineError, match="that id is taken"):
            cines.add(taken, upload)
    assert cines.add("5: cine/sa", upload) == cines.add("5: cine/sa", upload)
    assert scan(studies).find("5: cine/sa@3").id == "5_ cine_sa@003"


def test_a_broken_study_is_named_and_the_others_are_served(studies, scan):
    cines = scan(studies)
    write_cine(small_phantom().cine, studies / "good.nii.gz")
    (studies / "bad.nii.gz").write_text("not an image")
    cines, (refusal,) = offer_cines(studies, cines.folder)
    assert "bad.nii.gz: truncated or corrupt" in refusal
    assert labelled(cines) == {"good": []}


def test_a_folder_of_the_users_or_of_a_running_server_is_refused(studies, scan):
    (studies / "labels").mkdir()
    with pytest.raises(CineError, match="Name another folder with --app"):
        AppFolder(studies).claim()
    with pytest.raises(CineError, match="another server is using it"):
        AppFolder(scan(studies).folder.root).claim()
