"""A study's folder keeps how far the network counted each slice, until a person decides."""

import json

import nibabel as nib
import numpy as np
import pytest

from cineseg.studies import StudyFolder
from data_prep.cine import Segmentation
from data_prep.end_slices import EndSlices
from data_prep.phantom import make_phantom
from data_prep.writers import write_cine
from tests.stand_in import table

PHANTOM = make_phantom(shape=(60, 48, 11, 12), spacing_mm=(2.0, 2.0, 10.0), offset_mm=(17, 0))
BASE, FRACTION = 1, 0.3
SLICE_ML = 0.04 * np.count_nonzero(PHANTOM.labels[..., 0] == 3, axis=(0, 1))
BELOW_BASE_ML = SLICE_ML[BASE + 1 :].sum()


def predicted(cine, made_by, fraction=FRACTION, contours=PHANTOM.labels):
    """Post-processing has removed 100 pixels from the LV in slice 3."""
    fractions = np.ones((2, *contours.shape[2:]))
    fractions[:, :BASE], fractions[:, BASE] = 0, fraction
    found = EndSlices(fractions, contours)
    cleaned_pixels = np.zeros((2, 4, *contours.shape[2:]), np.intp)
    cleaned_pixels[0, 3, 3] = 100
    return Segmentation(found.labels(), cine, made_by, end_slices=found, cleaned_pixels=cleaned_pixels)


@pytest.fixture
def study(stand_in, segment, out, tmp_path, monkeypatch):
    monkeypatch.setattr(stand_in, "segment", lambda cine: predicted(cine, stand_in.made_by))
    write_cine(PHANTOM.cine, tmp_path / "a.nii.gz")
    assert segment(tmp_path / "a.nii.gz")[0] == 0
    return out / "a"


def edv_ml(study):
    from_file = json.loads((study / "measures.json").read_text())["lv"]["edv_ml"]
    assert float(table(study.parent)["a"]["lv_edv_ml"]) == from_file
    return pytest.approx(from_file, abs=1e-3)


def set_image(study, z, frame, image):
    stored = nib.load(study / "segmentation.nii.gz")
    labels = np.asarray(stored.dataobj)
    labels[:, :, z, frame] = image
    nib.save(nib.Nifti1Image(labels, None, stored.header), study / "segmentation.nii.gz")


def test_measuring_again_counts_the_fraction_that_the_label_file_lacks(study, measure):
    assert not np.asarray(nib.load(study / "segmentation.nii.gz").dataobj)[:, :, BASE].any()
    assert edv_ml(study) == BELOW_BASE_ML + FRACTION * SLICE_ML[BASE]
    before = (study / "measures.json").read_text()
    assert measure(study) == 0
    assert (study / "measures.json").read_text() == before


def test_whole_slices_is_remembered_until_it_is_turned_off(study, segment, measure, tmp_path):
    assert segment(tmp_path / "a.nii.gz", "--whole-slices")[0] == measure(study) == 0
    assert edv_ml(study) == BELOW_BASE_ML
    assert measure(study, "--no-whole-slices") == 0
    assert edv_ml(study) == BELOW_BASE_ML + FRACTION * SLICE_ML[BASE]


def test_a_slice_that_a_reader_draws_counts_whole_and_a_correction_elsewhere_leaves_it(study, measure):
    set_image(study, 5, 0, 0)
    assert measure(study) == 0
    assert edv_ml(study) == BELOW_BASE_ML - SLICE_ML[5] + FRACTION * SLICE_ML[BASE]
    set_image(study, BASE, 0, PHANTOM.labels[:, :, BASE, 0])
    assert measure(study) == 0
    assert edv_ml(study) == SLICE_ML.sum() - SLICE_ML[5]
    assert measure(study / "history/001-automatic.nii.gz") == 0
    assert edv_ml(study) == BELOW_BASE_ML + FRACTION * SLICE_ML[BASE]


def test_a_corrected_rv_keeps_its_own_frames(study, measure):
    before = json.loads((study / "measures.json").read_text())["rv"]
    image = PHANTOM.labels[:, :, 2, before["ed_frame"]]
    set_image(study, 2, before["ed_frame"], image * (image != 1))
    assert measure(study) == 0
    after = json.loads((study / "measures.json").read_text())["rv"]
    assert (after["ed_frame"], after["es_frame"]) == (before["ed_frame"], before["es_frame"])
    assert after["edv_ml"] < before["edv_ml"]


def test_lost_fractions_never_pass_for_whole_slices(study, measure, capsys):
    (study / "history/001-automatic-end-slices.npz").unlink()
    assert measure(study) == 1
    assert "end-slices.npz: is missing" in capsys.readouterr().err


def test_what_was_cleaned_still_counts_in_the_images_that_were_not_corrected(study, measure):
    def removed_ml_after_erasing(z):
        set_image(study, z, 0, 0)
        assert measure(study) == 0
        return json.loads((study / "measures.json").read_text())["lv"]["cleaned"]["ed_removed_ml"]

    assert removed_ml_after_erasing(5) == pytest.approx(4)
    assert removed_ml_after_erasing(3) == 0


def test_a_new_model_changes_no_volume_in_frames_that_were_corrected_or_approved(study):
    folder = StudyFolder(study)
    cine, shifted = folder.read_images().cine, np.roll(PHANTOM.labels, 1, axis=0)

    def curve_ml_after(step):
        with folder.change(cine) as change:
            step(change)
            return np.array(change.publish().lv.volume_curve_ml)

    labels = folder.read_segmentation(cine).labels.copy()
    labels[:, :, 5, 0] = labels[:, :, 6, 0]
    first = curve_ml_after(lambda change: change.correct(labels, "editor", approved_frames=[4]))
    second = curve_ml_after(lambda change: change.set_automatic(predicted(cine, {"model": "2"}, 0.8, shifted)))
    assert np.flatnonzero(np.isclose(first, second)).tolist() == [0, 4]

    curve_ml_after(lambda change: change.correct(change.labels, "editor", approved_frames=[2, 4]))
    third = curve_ml_after(lambda change: change.set_automatic(Segmentation(PHANTOM.labels, cine, {"model": "3"})))
    assert np.flatnonzero(np.isclose(second, third)).tolist() == [0, 2, 4]
    assert curve_ml_after(lambda change: change.withdraw([0], "editor"))[0] == pytest.approx(SLICE_ML.sum())
