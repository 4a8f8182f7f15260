from pathlib import Path

import pytest

from cineseg.studies.ids import read_ids
from data_prep.cine import CineError
from data_prep.readers import Study
from tests.stand_in import table

STUDIES = [Study(name, Path(name), name) for name in ("007", "Müller, A")]


@pytest.mark.parametrize(
    "text",
    [
        '007,P1\n"Müller, A",P2',
        "\ufeffstudy;id\r\n007;P1\r\nMüller, A;P2\r\n;\r\n",
        "sep=;\nCohort 3\n\nName;Pseudonym\n 007 ; P1 \nMüller, A;P2\nabsent;P3\n",
        "\tStudy\tAge\tID\n0\t007\t61\tP1\n1\tMüller, A\t58\tP2\n",
        'id,study\nP1,007\nP2,"Müller, A"\n',
    ],
)
def test_as_spreadsheets_save_it(text, tmp_path):
    (tmp_path / "ids.csv").write_bytes(text.encode())
    assert read_ids(tmp_path / "ids.csv", STUDIES) == {"007": "P1", "Müller, A": "P2"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("007;P1\nMüller, A;P2".encode("cp1252"), "CSV UTF-8"),
        ("7;P1\nMüller, A;P2".encode(), "no row for 1 of the 2 studies, such as '007'"),
        (b"", "no row for 2"),
        (b"007;", "row 1: 007 has no id"),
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
