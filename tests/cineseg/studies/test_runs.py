"""Running a cohort, and running it again."""

import errno
import gc
import os
import shutil
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from cineseg import cli
from cineseg.studies import StudyFolder, outputs
from data_prep.cine import CineError
from data_prep.readers import Study, read_cine
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import assert_same, images, save, small_phantom
from tests.stand_in import table

PHANTOM = small_phantom()
ROOT = Path(__file__).parents[3]
OUTPUTS = {"segmentation.nii.gz", "measures.json", "report.html", "study.json", "history", ".lock"}


def statuses(out):
    return {name: row["status"] for name, row in table(out).items()}


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bad_study_gets_a_row_and_the_rest_go_on(segment, cohort, out, capsys):
    (cohort / "b.nii.gz").write_bytes((cohort / "b.nii.gz").read_bytes()[:5000])
    write_segmentation(PHANTOM, cohort / "a_gt.nii.gz")
    save(images(PHANTOM.cine), cohort / "exam")
    assert segment(cohort) == (1, 3)
    assert statuses(out) == {"a": "done", "b": "refused", "c": "done", "exam": "done"}
    assert "b.nii.gz: truncated" in table(out)["b"]["reason"]
    assert {path.name for path in (out / "exam").iterdir()} == OUTPUTS
    np.testing.assert_array_equal(read_cine(out / "a/segmentation.nii.gz").pixels, 3 * (PHANTOM.cine.pixels > 300))
    printed = capsys.readouterr()
    assert "4/4" in printed.err
    assert "1 label file" in printed.out
    assert not any(
        text in content for content in contents(out).values() for text in (b"PID-4711", b"20240229", b"8.498")
    )


def test_a_crash_in_one_study_is_a_row_too(segment, stand_in, cohort, out, monkeypatch):
    answers = iter([MemoryError("too large"), None, None])
    real = stand_in.segment

    def crash(cine):
        if error := next(answers):
            raise error
        return real(cine)

    monkeypatch.setattr(stand_in, "segment", crash)
    assert segment(cohort) == (1, 2)
    assert table(out)["a"]["reason"] == "MemoryError: too large"


def test_labels_named_as_input_are_refused(segment, tmp_path, capsys):
    write_segmentation(PHANTOM, tmp_path / "a_gt.nii.gz")
    assert segment(tmp_path / "a_gt.nii.gz") == (1, 0)
    [line] = capsys.readouterr().err.splitlines()
    assert "holds labels" in line


def test_reading_segmenting_and_writing_overlap(segment, stand_in, cohort, monkeypatch):
    meeting = threading.Barrier(3, timeout=20)

    def meet(owner, name, on_call):
        real, calls = getattr(owner, name), iter(range(3))

        def waiting(*args, **kwargs):
            if next(calls) == on_call:
                meeting.wait()
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, name, waiting)

    meet(outputs, "write_report", 0)
    meet(stand_in, "segment", 1)
    meet(Study, "read", 2)
    assert segment(cohort) == (0, 3)


def test_cines_do_not_pile_up_in_memory(segment, stand_in, cohort, monkeypatch):
    for number in range(9):
        shutil.copy(cohort / "a.nii.gz", cohort / f"{number}.nii.gz")
    (cohort / "00.nii.gz").write_bytes((cohort / "a.nii.gz").read_bytes()[:5000])
    alive, counts, real = weakref.WeakSet(), [], stand_in.segment

    def counting(cine):
        alive.add(cine)
        counts.append(len(alive))
        return real(cine)

    monkeypatch.setattr(stand_in, "segment", counting)
    gc.disable()  # a reference cycle would keep a cine for as long as the collector happens not to run
    try:
        assert segment(cohort) == (1, 12)
    finally:
        gc.enable()
    assert max(counts) <= 3


def test_only_what_changed_is_done_anew(segment, cohort, out, monkeypatch):
    segment(cohort)
    before = contents(out)
    with monkeypatch.context() as patch:
        patch.delattr(Study, "read")
        assert segment(cohort) == (0, 0)
    assert contents(out).items() >= before.items()
    (cohort / "a.nii.gz").touch()
    assert segment(cohort) == (0, 0)
    (out / "b/report.html").unlink()
    assert segment(cohort) == (0, 0)
    assert (out / "b/report.html").read_bytes() == before[Path("b/report.html")]
    assert segment(cohort, "--model", "msunet") == (0, 3)
    assert {row["model"] for row in table(out).values()} == {"msunet"}


def test_what_the_user_gave_outlasts_a_new_model(segment, cohort, out):
    segment(cohort)
    assert cli.main(["measure", str(out / "a"), "--weight", "70"]) == 0
    segment(cohort, "--model", "msunet")
    assert float(table(out)["a"]["weight_kg"]) == 70


def test_a_study_whose_input_went_bad_leaves_the_table_but_keeps_its_files(segment, cohort, out):
    segment(cohort)
    whole = (cohort / "a.nii.gz").read_bytes()
    (cohort / "a.nii.gz").write_bytes(whole[:999])
    assert segment(cohort) == (1, 0)
    assert (table(out)["a"]["status"], table(out)["a"]["model"]) == ("refused", "")
    (cohort / "a.nii.gz").write_bytes(whole)
    assert segment(cohort) == (0, 0)


def test_an_edited_segmentation_outlasts_a_new_model(segment, cohort, out, capsys):
    segment(cohort)
    write_segmentation(PHANTOM, out / "a/segmentation.nii.gz")
    assert segment(cohort, "--model", "msunet", "--format", "seg-nrrd") == (0, 2)
    assert "history/002-corrected.nii.gz" in capsys.readouterr().out
    exported = sitk.GetArrayFromImage(sitk.ReadImage(out / "a/seg-nrrd/frame_002.seg.nrrd"))
    np.testing.assert_array_equal(exported.T, PHANTOM.labels[..., 2])
    np.testing.assert_array_equal(read_cine(out / "a/segmentation.nii.gz").pixels, PHANTOM.labels)


def test_edits_made_in_slicer_and_files_from_elsewhere_are_kept(segment, cohort, out):
    segment(cohort / "a.nii.gz", "--format", "seg-nrrd")
    mine = [out / "a/seg-nrrd/frame_000.seg.nrrd", out / "b/segmentation.nii.gz"]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert segment(cohort, "--model", "msunet", "--format", "seg-nrrd") == (1, 1)
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert statuses(out) == {"a": "refused", "b": "refused", "c": "done"}


def test_an_edited_table_or_report_is_set_aside(segment, cohort, out):
    segment(cohort)
    for name in ("measures.csv", "a/report.html"):
        (out / name).write_text("mine")
    segment(cohort, "--model", "msunet")
    assert [path.read_text() for path in out.rglob("*.edited-*")] == ["mine", "mine"]
    assert len(table(out)) == 3


def test_formats_are_added_without_segmenting_again_and_follow_a_new_model(segment, cohort, out, tmp_path):
    pytest.importorskip("highdicom")
    save(images(small_phantom(frames=3).cine), tmp_path / "exam")
    segment(tmp_path / "exam", cohort / "a.nii.gz")
    assert segment(tmp_path / "exam", cohort / "a.nii.gz", "--format", "image", "--format", "dicom-seg") == (0, 0)
    assert_same(read_cine(out / "exam/image.nii.gz"), small_phantom(frames=3).cine)
    before = contents(out / "exam/dicom-seg")
    assert (len(before), (out / "a/dicom-seg").exists()) == (3, False)
    assert segment(tmp_path / "exam", "--model", "msunet") == (0, 1)
    assert contents(out / "exam/dicom-seg") != before


@pytest.mark.parametrize("inside", ["results", "."])
def test_results_among_the_inputs_are_no_studies(inside, segment, cohort):
    save(images(PHANTOM.cine), cohort / "exam")
    arguments = cohort, "--out", cohort / inside, "--format", "image", "--format", "seg-nrrd"
    assert segment(*arguments) == (0, 4)
    assert segment(*arguments) == (0, 0)
    assert len(table(cohort / inside)) == 4


def test_a_duplicate_name_from_a_later_run_gets_its_own_folder(segment, cohort, out, tmp_path):
    segment(cohort)
    before = contents(out / "a")
    write_cine(small_phantom(7).cine, tmp_path / "more/a.nii.gz")
    assert segment(tmp_path / "more") == (0, 1)
    assert segment(cohort, tmp_path / "more") == (0, 0)
    assert (len(table(out)), contents(out / "a")) == (4, before)


def test_moved_inputs_keep_their_results(segment, cohort, out, tmp_path):
    save(images(PHANTOM.cine), cohort / "exam")
    segment(cohort)
    shutil.move(cohort, tmp_path / "moved")
    assert segment(tmp_path / "moved") == (0, 0)
    assert len(table(out)) == 4
    assert_same(StudyFolder(out / "exam").read_images().cine, PHANTOM.cine)


def test_a_study_finds_the_images_as_they_were_read(segment, out, tmp_path):
    write_cine(replace(PHANTOM.cine, spacing_known=False), tmp_path / "a.nii")
    segment(tmp_path / "a.nii", "--spacing", 3, 3.5, 16)
    assert StudyFolder(out / "a").read_images().cine.spacing_mm == pytest.approx((3, 3.5, 16))
    write_cine(small_phantom(7).cine, tmp_path / "a.nii")
    with pytest.raises(CineError, match="not the images"):
        StudyFolder(out / "a").read_images()


@pytest.mark.parametrize("room", [0, 2, 5, 9, 14, 20])
def test_a_full_disk_leaves_no_partial_file_and_the_next_run_resumes(room, segment, cohort, out, monkeypatch):
    writes = iter(range(room))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert segment(cohort)[0] == 1
    assert not list(out.rglob(".partial*"))
    assert segment(cohort)[0] == 0
    assert set(statuses(out).values()) == {"done"}


def test_a_killed_run_resumes(segment, cohort, out):
    command = [sys.executable, "-m", "tests.stand_in", "segment", cohort, "--out", out]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | {"DIE_AT": "b"}, capture_output=True).returncode == -9
    assert {path.name for path in (out / "b").glob("[!.]*")} == {"study.json", "history"}
    assert segment(cohort) == (0, 1)
    assert {path.name for path in out.glob("*/*")} == OUTPUTS


def test_two_ranks_share_the_studies_and_end_in_one_table(cohort, out):
    (cohort / "bad.nii").write_text("no image")
    launch = [Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", "--rdzv-endpoint=127.0.0.1:0"]
    launch += ["--rdzv-backend=c10d", "--local-addr=127.0.0.1"]
    command = [*launch, "-m", "tests.stand_in", "segment", cohort, "--out", out]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert statuses(out) == {"a": "done", "b": "done", "bad": "refused", "c": "done"}
    assert result.stdout.count("4 studies: 3 segmented") == 1
    assert "2/2" in result.stderr
    assert result.returncode == 1


def test_a_link_to_a_name_that_is_too_long_gets_a_row_and_spoils_no_exam(segment, cohort, out, tmp_path):
    save(images(small_phantom(4).cine), cohort / "exam")
    for name in ("long.nii.gz", "exam/D0/long"):
        (cohort / name).symlink_to("x" * 300)
    (tmp_path / "ids.csv").write_text("a,a\nb,b\nc,c\nexam,exam\nlong,long\n")
    for options in ([], ["--ids", tmp_path / "ids.csv"]):
        assert segment(cohort, *options)[0] == 1
        statuses = {name: row["status"] for name, row in table(out).items()}
        assert statuses == {"a": "done", "b": "done", "c": "done", "exam": "done", "long": "refused"}
