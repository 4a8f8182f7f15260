"""A results folder that commit b63034c wrote. `tests/format_1/make.py` shows what was done to each study."""

import numpy as np
import pytest

from cineseg.studies import StudyFolder, write_cohort
from data_prep.readers import read_cine
from data_prep.readers.labels import read_labels
from tests.format_1.unpack import unpack
from tests.stand_in import table

CORRECTED_FRAME = {"in_place": 0, "unmeasured": 0, "slicer": 0, "renamed": 0, "both": 2, "exam": 0, "spacing": 0}
FIGURES = (
    "lv_edv_ml",
    "lv_esv_ml",
    "rv_edv_ml",
    "rv_esv_ml",
    "ed_frame",
    "es_frame",
    "height_cm",
    "weight_kg",
    "series",
)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "results"


def figures(out):
    return {name: [row[figure] for figure in FIGURES] for name, row in table(out).items() if name != "unmeasured"}


def labels_in(path):
    return read_cine(path).pixels


def without_rv(automatic, frame):
    labels = automatic.copy()
    labels[:, :, 2, frame][labels[:, :, 2, frame] == 1] = 0
    return labels


@pytest.mark.parametrize(("command", "moved"), [("measure", False), ("segment", False), ("segment", True)])
def test_every_correction_and_option_is_intact(command, moved, segment, measure, stand_in, out, tmp_path):
    unpack(tmp_path, moved=moved)
    before = figures(out)
    stand_in.labels = automatic = labels_in(out / "options/segmentation.nii.gz")
    for _ in range(2):
        assert (measure(out) if command == "measure" else segment(tmp_path / "inputs")[0]) == 0
        assert figures(out) == before
        assert {row["status"] for row in table(out).values()} == {"done"}
        for name, frame in CORRECTED_FRAME.items():
            np.testing.assert_array_equal(labels_in(out / name / "segmentation.nii.gz"), without_rv(automatic, frame))
    assert not list(out.rglob("*.edited-*"))
    assert StudyFolder(out / "options").state.automatic[0].flags[0].code == "much_cleaned"


def test_the_automatic_labels_and_an_edit_that_was_not_measured_are_recoverable(measure, out, tmp_path):
    unpack(tmp_path, moved=False)
    automatic = labels_in(out / "options/segmentation.nii.gz")
    measure(out)
    for name in ("slicer", "renamed"):
        assert StudyFolder(out / name).state.corrected_frames == (0,)
        assert measure(out / name / "history/001-automatic.nii.gz") == 0
        np.testing.assert_array_equal(labels_in(out / name / "segmentation.nii.gz"), automatic)
    assert measure(out / "both/history/001-corrected.nii.gz") == 0
    exported = read_labels(out / "both/seg-nrrd", read_cine(tmp_path / "inputs/both.nii"))
    np.testing.assert_array_equal(exported, without_rv(automatic, 0))


def test_automatic_labels_that_were_overwritten_can_be_made_again(segment, measure, out, tmp_path):
    unpack(tmp_path, moved=False)
    measure(out / "in_place")
    (out / "in_place/segmentation.nii.gz").unlink()
    assert segment(tmp_path / "inputs/in_place.nii") == (0, 1)
    assert (out / "in_place/history/001-corrected.nii.gz").exists()


def test_the_table_needs_neither_an_upgrade_nor_the_images(out, tmp_path):
    unpack(tmp_path, moved=True)
    before = figures(out)
    assert write_cohort(out) == []
    assert figures(out) | {"both": before["both"]} == before
    assert {name for name, row in table(out).items() if row["status"] == "outdated"} == {"unmeasured", "both"}


def test_a_file_of_labels_keeps_its_folder(measure, out, tmp_path):
    unpack(tmp_path, moved=False)
    before = figures(out)
    assert measure(tmp_path / "expert_gt.nii.gz", "--out", out) == 0
    assert (figures(out).keys(), figures(out)["expert_gt"]) == (before.keys(), before["expert_gt"])
