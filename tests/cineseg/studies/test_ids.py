from pathlib import Path

import pytest

from cineseg import cli
from cineseg.studies.ids import read_ids
from data_prep.cine import CineError
from data_prep.readers import Study
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import small_phantom
from tests.stand_in import table

STUDIES = [Study(name, Path(name), name) for name in ("007", "Müller, A")]


@pytest.mark.parametrize(
    "text",
    [
        '007,P1\n"Müller, A",P2',
        "\ufeffstudy;id\r\n007;P1\r\nMüller, A;P2\r\n;\r\n",
        "sep=;\nCohort 3\n\nName;Pseudonym\n 007 ; P1 \nMüller, A;P2\nabsent;P3\n",
        "\tStudy\tAge\tID\n0\t007\t61\tP1\n1\tMüller, A\t58\tP2\n",
        'study,patient name,new id\n007,Ann Lee,P1\n"Müller, A",Bo Ek,P2\n',
        "007;P1\nMu\u0308ller, A;P2",
        'id,study\nP1,007\nP2,"Müller, A"\n',
    ],
)
def test_as_spreadsheets_save_it(text, tmp_path):
    (tmp_path / "ids.csv").write_bytes(text.encode())
    assert read_ids(tmp_path / "ids.csv", STUDIES) == {"007": "P1", "Müller, A": "P2"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("007;P1\nMüller, A;P2".encode("mac_roman"), "CSV UTF-8"),
        (b"007;nul", "cannot name a folder"),
        (b"007;P1.", "cannot name a folder"),
        ("7;P1\nMüller, A;P2".encode(), "no row for 1 of the 2 studies, such as '007'"),
        (b"", "no row for 2"),
        (b"007;", "row 1: 007 has no id"),
        (b"study,patient name,code\n007,Ann Lee,P1", "could be in column 2 or 3"),
        (b"007,Ann Lee,P1", "could be in column 2 or 3"),
        (b"study,id,new id\n007,4711,P1", "could be in column 2 or 3"),
        (b"study,patient name\n007,Ann Lee", "'patient name' may not hold ids"),
        (b"study,who,pseudonym\n007,Ann Lee,", "'who' may not hold ids"),
        (b"Ann Lee,007", "no column follows"),
        ("007;Müller, A;P1".encode(), "several columns hold"),
        (b"007;../up", "cannot name a folder"),
        (b"007;P1\n007;P2", "row 2: 007 already has"),
        ("007;P1\nMüller, A;p1".encode(), "two studies"),
    ],
)
def test_what_is_unclear_is_refused(content, message, tmp_path):
    (tmp_path / "ids.csv").write_bytes(content)
    with pytest.raises(CineError, match=message):
        read_ids(tmp_path / "ids.csv", STUDIES)


def test_renamed_studies_take_their_results_along(segment, cohort, out, tmp_path):
    segment(cohort)
    (out / "a/notes.txt").write_text("mine")
    (tmp_path / "ids.csv").write_text("a,P1\nb.nii.gz,=1+1\nc,P3\n")
    assert segment(cohort, "--ids", tmp_path / "ids.csv")[0] == 0
    assert set(table(out)) == {"P1", "'=1+1", "P3"}
    assert (out / "P1/notes.txt").read_text() == "mine"
    assert "P1" in (out / "P1/report.html").read_text().split("</title>")[0]
    (tmp_path / "ids.csv").write_text("a,P3\nb,P2\nc,P1\n")
    assert segment(cohort, "--ids", tmp_path / "ids.csv") == (2, 0)
    assert (out / "P1/notes.txt").exists()


def test_a_name_with_its_accent_stored_apart_matches(tmp_path):
    (tmp_path / "ids.csv").write_text("Müller,P1", encoding="utf-8")
    assert read_ids(tmp_path / "ids.csv", [Study("Mu\u0308ller", Path("x"), "key")]) == {"key": "P1"}


def test_with_ids_no_report_or_table_names_an_input(segment, out, tmp_path):
    inputs = tmp_path / "SecretSite"
    for seed, name in enumerate(("SecretAnn", "SecretBo", "SecretCy")):
        write_cine(small_phantom(seed).cine, inputs / f"{name}.nii")
    segment(inputs)
    write_segmentation(small_phantom(), out / "SecretAnn/SecretAnn_fixed.nii.gz")
    assert cli.main(["measure", str(out / "SecretAnn/SecretAnn_fixed.nii.gz")]) == 0
    (inputs / "SecretBo.nii").write_text("no image")
    (tmp_path / "ids.csv").write_text("SecretAnn,P1\nSecretBo,P2\n")
    assert segment(inputs / "SecretAnn.nii", inputs / "SecretBo.nii", "--ids", tmp_path / "ids.csv")[0] == 1
    assert {name: row["status"] for name, row in table(out).items()} == {
        "P1": "done",
        "P2": "refused",
        "(no id)": "refused",
    }
    shared = [*out.glob("*.*"), *out.glob("P*/*.html"), *out.glob("P*/measures.json")]
    assert [path for path in shared if b"Secret" in path.read_bytes()] == []


def test_a_later_run_adds_no_study_under_its_own_name(segment, cohort, out, tmp_path, capsys):
    (tmp_path / "ids.csv").write_text("a,P1\n")
    segment(cohort / "a.nii.gz", "--ids", tmp_path / "ids.csv")
    (cohort / "c.nii.gz").write_text("no image")
    assert segment(cohort) == (1, 0)
    assert "Give it one with --ids" in capsys.readouterr().err
    assert [path.parent.name for path in out.glob("*/study.json")] == list(table(out)) == ["P1"]


def test_an_id_never_passes_to_other_images(segment, cohort, out, tmp_path):
    (tmp_path / "ids.csv").write_text("a,P1\n")
    segment(cohort / "a.nii.gz", "--ids", tmp_path / "ids.csv")
    before = table(out)
    write_cine(small_phantom(7).cine, cohort / "a.nii.gz")
    assert segment(cohort / "a.nii.gz", "--ids", tmp_path / "ids.csv") == (1, 0)
    assert table(out) == before
