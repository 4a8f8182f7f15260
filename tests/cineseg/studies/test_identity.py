"""A study is its images: not its path, its name or its header."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cineseg.studies import Catalogue, StudyFolder
from cineseg.studies.state import ReadOptions
from data_prep.readers import find_studies, read_cine
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import images, save, small_phantom
from tests.stand_in import table

ROOT = Path(__file__).parents[3]


def put_patient(seed, path):
    """DICOM patients share every UID and id that identifies them, as after some anonymisers."""
    if path.suffix:
        write_cine(small_phantom(seed).cine, path)
    else:
        shutil.rmtree(path, ignore_errors=True)
        save(images(small_phantom(seed).cine), path)


def holds_labels_of(folder, seed):
    return np.array_equal(read_cine(folder / "segmentation.nii.gz").pixels, 3 * (small_phantom(seed).cine.pixels > 300))


def statuses(out):
    return {name: row["status"] for name, row in table(out).items()}


@pytest.mark.parametrize("name", ["exam", "exam.nii"])
def test_another_patient_at_the_same_path_is_another_study(name, segment, measure, out, tmp_path, capsys):
    put_patient(0, tmp_path / name)
    segment(tmp_path / name)
    measure(out / "exam", "--weight", 70)
    first = table(out)["exam"]
    put_patient(1, tmp_path / name)
    assert segment(tmp_path / name) == (0, 1)
    assert "held other images before" in capsys.readouterr().out
    (second,) = table(out).keys() - {"exam"}
    assert (table(out)["exam"], table(out)[second]["weight_kg"]) == (first, "")
    assert holds_labels_of(out / "exam", 0)
    assert holds_labels_of(out / second, 1)
    put_patient(0, tmp_path / name)
    assert segment(tmp_path / name) == (0, 0)
    assert len(table(out)) == 2


@pytest.mark.parametrize("stored", [["dicom"], ["p0_dicom", "p1_dicom"]])
def test_results_that_are_named_after_a_dicom_folder_keep_their_names_and_ids(stored, segment, out, tmp_path):
    exams = [tmp_path / f"p{seed}" / "dicom" for seed in range(len(stored))]
    for seed, exam in enumerate(exams):
        save(images(small_phantom(seed).cine, PatientID=str(seed)), exam)
    segment(*exams)
    for exam, name in zip(exams, stored, strict=True):
        (out / exam.parent.name).rename(out / name)
    assert segment(*exams) == (0, 0)
    assert statuses(out) == dict.fromkeys(stored, "done")

    (tmp_path / "ids.csv").write_text("".join(f"{name},id{seed}\n" for seed, name in enumerate(stored)))
    assert segment(*exams, "--ids", tmp_path / "ids.csv") == (0, 0)
    assert all(holds_labels_of(out / f"id{seed}", seed) for seed in range(len(stored)))


def test_a_half_copied_input_costs_the_earlier_patient_no_row(segment, out, tmp_path):
    put_patient(0, path := tmp_path / "a.nii")
    segment(path)
    path.write_text("not yet")
    assert segment(path) == (1, 0)
    put_patient(1, path)
    assert segment(path) == (0, 1)
    assert list(statuses(out).values()) == ["done", "done"]


def test_an_unreadable_exam_with_the_same_uids_costs_another_patient_no_row(segment, out, tmp_path):
    put_patient(0, tmp_path / "first")
    segment(tmp_path / "first")
    save(images(small_phantom(1).cine)[:-1], tmp_path / "second")
    assert segment(tmp_path / "second") == (1, 0)
    assert statuses(out) == {"first": "done", "second": "refused"}
    put_patient(1, tmp_path / "second")
    assert segment(tmp_path / "second") == (0, 1)
    assert statuses(out) == {"first": "done", "second": "done"}


@pytest.mark.parametrize("suffix", ["", ".nii"])
def test_a_renamed_input_is_the_same_study(suffix, segment, measure, out, tmp_path):
    put_patient(0, old := tmp_path / f"old{suffix}")
    segment(old)
    assert segment(old.rename(tmp_path / f"new{suffix}")) == (0, 0)
    assert (list(table(out)), measure(out)) == (["old"], 0)


def test_inputs_that_swap_names_keep_their_own_results(segment, cohort, out):
    segment(cohort)
    for old, new in ("ax", "ba", "xb"):
        (cohort / f"{old}.nii.gz").rename(cohort / f"{new}.nii.gz")
    assert segment(cohort) == (0, 0)
    assert holds_labels_of(out / "a", 0)
    assert StudyFolder(out / "a").state.images.source == str(cohort / "b.nii.gz")


def test_a_repaired_header_keeps_the_study_and_its_correction(segment, measure, out, tmp_path):
    phantom = small_phantom()
    write_cine(replace(phantom.cine, spacing_known=False), path := tmp_path / "a.nii")
    segment(path)
    write_segmentation(replace(phantom, cine=read_cine(path)), out / "a/segmentation.nii.gz")
    measure(out / "a")
    write_cine(phantom.cine, path)
    assert segment(path) == (0, 0)
    assert [float(row["lv_edv_ml"]) for row in table(out).values()] == [pytest.approx(133, abs=1)]
    assert read_cine(out / "a/segmentation.nii.gz").spacing_mm == pytest.approx(phantom.cine.spacing_mm)


def test_a_cohort_run_remembers_each_studys_series_and_spacing(segment, stand_in, out, tmp_path):
    stand_in.labels, inputs = small_phantom().labels, tmp_path / "in"
    save(images(small_phantom(0).cine, 5) + images(small_phantom(1).cine, 8, minute=20), inputs / "exam")
    write_cine(replace(small_phantom(2).cine, spacing_known=False), inputs / "bare.nii")
    write_cine(small_phantom(3).cine, inputs / "whole.nii")
    segment(inputs)
    assert segment(inputs / "exam", "--series", 8) == (0, 1)
    segment(inputs / "bare.nii", inputs / "whole.nii", "--spacing", 3, 3.5, 8)
    assert segment(inputs.rename(tmp_path / "moved"), "--model", "msunet") == (0, 3)
    rows = table(out)
    assert (len(rows), rows["exam"]["series"]) == (3, "8")
    assert "spacing_kept" not in rows["whole"]["warnings"]
    assert float(rows["bare"]["lv_edv_ml"]) == pytest.approx(float(rows["whole"]["lv_edv_ml"]) / 2)
    segment(tmp_path / "moved/exam", "--series", "auto")
    assert table(out)["exam"]["series"] == "5"


def test_another_series_does_not_displace_a_correction(segment, measure, out, tmp_path):
    save(images(small_phantom(0).cine, 5) + images(small_phantom(1).cine, 8, minute=20), tmp_path / "exam")
    segment(tmp_path / "exam")
    write_segmentation(small_phantom(), out / "exam/segmentation.nii.gz")
    measure(out / "exam")
    before = table(out)
    assert segment(tmp_path / "exam", "--series", 8) == (1, 0)
    assert table(out) == before


def test_commands_that_share_a_results_folder_keep_their_studies_apart(out, tmp_path):
    seeds = {f"site{site}/{name}.nii": 3 * site + index for site in range(2) for index, name in enumerate("abc")}
    for name, seed in seeds.items():
        put_patient(seed, tmp_path / name)
    command = [sys.executable, "-m", "tests.stand_in", "segment", "--out", out]
    sites = [tmp_path / site for site in ("site0", "site1", "site0")]
    runs = [subprocess.Popen([*command, site], cwd=ROOT, stdout=subprocess.DEVNULL) for site in sites]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert list(statuses(out).values()) == ["done"] * 6
    for name in table(out):
        source = os.path.relpath(StudyFolder(out / name).state.images.source, tmp_path)
        assert holds_labels_of(out / name, seeds.pop(source))


def test_a_folder_that_another_command_is_still_making_is_recognised(segment, out, tmp_path):
    put_patient(0, tmp_path / "in/a.nii")
    (out / "a").mkdir(parents=True)  # the other command has not saved its study.json yet
    catalogue = Catalogue(out)
    segment(tmp_path / "in")
    (study,) = find_studies(tmp_path / "in")
    assert catalogue.place(study, ReadOptions()).folder.name == "a"
