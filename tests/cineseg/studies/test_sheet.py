import csv
import io
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cineseg.studies.sheet import read_sheet
from data_prep.cine import CineError
from data_prep.readers import Study
from data_prep.writers import write_cine
from tests.scanner import images, save, small_phantom
from tests.stand_in import table

STUDIES = [Study(name, Path(name), name) for name in ("007", "Müller, A")]
ROWS = [
    ["study", "id", "height", "weight", "spacing", "series", "ed", "es"],
    ["007", "P1", "184.5", "80", "1.4 x 1.4 x 10", "7,8", "0", "9"],
    ["Müller, A", "Pé2", "", "61.5", "", "", "", ""],
]
VALUES = {
    "007": {"height_cm": 184.5, "weight_kg": 80, "spacing_mm": (1.4, 1.4, 10), "series": (7, 8)}
    | {"ed_frame": 0, "es_frame": 9},
    "Müller, A": {"weight_kg": 61.5},
}


def read(content, folder):
    (folder / "sheet.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sheet(folder / "sheet.csv", STUDIES)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    order=st.permutations(range(8)),
    above=st.sampled_from([[], [["Height and weight"], []], [["sep=;"]], [["ED"]]]),
    padding=st.sampled_from(["", " "]),
)
def test_every_form_that_a_spreadsheet_saves_gives_the_same(
    delimiter, encoding, line_end, decimal, quoting, order, above, padding, tmp_path_factory
):
    rows = [[row[index].replace(".", decimal) + padding for index in order] + [""] for row in ROWS]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end, quoting=quoting).writerows([*above, *rows, [""] * 9])
    sheet = read(text.getvalue().encode(encoding), tmp_path_factory.mktemp("sheet"))
    assert (sheet.ids, sheet.values, sheet.notes) == ({"007": "P1", "Müller, A": "Pé2"}, VALUES, ())


@pytest.mark.parametrize(
    ("headings", "cells", "values"),
    [
        ("Height (m)", "1,84", {"height_cm": 184}),
        ("height in cm", "184", {"height_cm": 184}),
        ("Height [in]", "70", {"height_cm": 177.8}),
        ("HEIGHT_CM", "1.84 m", {"height_cm": 184}),
        ("Weight (lb)", "100", {"weight_kg": 45.359237}),
        ("weight;height", "80kg;N/A", {"weight_kg": 80}),
        ("spacing", "1.4,1.4,10", {"spacing_mm": (1.4, 1.4, 10)}),
        ("Voxel size", "(1.4, 1.4, 10) mm", {"spacing_mm": (1.4, 1.4, 10)}),
        ("spacing_z;spacing_x;spacing_y", "10;1,4;1,5", {"spacing_mm": (1.4, 1.5, 10)}),
        ("Series;ED frame;End-systole", "7001.0;0.0;9,0", {"series": (7001,), "ed_frame": 0, "es_frame": 9}),
        ("series", "auto", {"series": ()}),
    ],
)
def test_headings_and_cells_as_people_type_them(headings, cells, values, tmp_path):
    assert read(f'Study;{headings}\n="007";{cells}', tmp_path).values == {"007": values}


def test_what_is_not_used_is_named(tmp_path):
    sheet = read("ID,hieght,weight\n007,184,80\nother,x,x", tmp_path)
    assert (sheet.ids, sheet.values) == ({}, {"007": {"weight_kg": 80}})
    assert "not used: hieght" in sheet.notes[0]
    assert "no row for 1 of the studies, such as Müller, A" in sheet.notes[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04\x14\x00\x06\x00", "is no CSV file"),
        (b"", "has no headings"),
        (b"007,184,80", "has no headings"),
        (b"study,height\nother,184", "no row for any"),
        ("study;height\n7;184\nMüller, A;170", "leading zeros"),
        (b"study,height\n007,1.84", "row 2, column 'height': '1.84' is outside 30 to 260 cm"),
        (b"study,height\n007,tall", "'tall' is no number in cm"),
        (b"study,height,weight\n007,184,5,80", "beyond the last heading"),
        (b"study,height,Height (cm)\n007,184,170", "mean the same"),
        (b"study;spacing\n007;1,4,1,4,10", "is not the pixel size"),
        (b"study;spacing x\n007;1.4", "in all of spacing x, y and z"),
        (b"study;series\n007;7,001", "thousands separator"),
        (b"study;ed\n007;1.5", "is no frame"),
        (b"study;ed;es\n007;0;0", "both frame 0"),
        (b"study;ed\n007;1\n007;2", "row 3: 007 has other values"),
        (b"study;id;ed\n007;;1", "007 has no id"),
        (b"study;id\n007;P1", "no row for 1 of the 2"),
        (b"a;b;ed\n007;007;1", "several columns"),
    ],
)
def test_what_is_unclear_is_refused(content, message, tmp_path):
    with pytest.raises(CineError, match=message):
        read(content, tmp_path)


def test_each_study_gets_its_own_options(segment, stand_in, out, tmp_path):
    phantom, sheet = small_phantom(), tmp_path / "sheet.csv"
    stand_in.labels = phantom.labels
    write_cine(replace(phantom.cine, spacing_known=False), tmp_path / "in/a.nii")
    save(images(phantom.cine, 7) + images(small_phantom(1).cine, 8, minute=9), tmp_path / "in/exam")
    sheet.write_text("study;id;height;weight;spacing;series;ed;es\na;P1;180;80;3 3,5 16;;5;2\nexam;P2;;;;8;;\n")
    arguments = tmp_path / "in", "--sheet", sheet, "--spacing", 1, 1, 5
    assert segment(*arguments) == (0, 2)
    first, second = table(out)["P1"], table(out)["P2"]
    assert (first["body_surface_area_m2"], first["ed_frame"], first["slice_distance_mm"]) == ("2.0", "5", "16.0")
    assert (second["series"], second["ed_frame"]) == ("8", "0")

    sheet.write_text(sheet.read_text().replace("180;80", "180;45"))
    assert segment(*arguments) == (0, 0)
    assert table(out)["P1"]["body_surface_area_m2"] == "1.5"
    assert segment(*arguments, "--ids", sheet) == (2, 0)


def test_a_file_name_that_two_studies_share_names_neither(segment, out, tmp_path, capsys):
    for seed, site in enumerate("ab"):
        write_cine(small_phantom(seed).cine, tmp_path / "in" / site / "cine.nii")
    (tmp_path / "sheet.csv").write_text("study,weight\ncine.nii,80\n")
    assert segment(tmp_path / "in", "--sheet", tmp_path / "sheet.csv") == (2, 0)
    assert "has no row for any of the studies, such as 'b_cine'" in capsys.readouterr().err
