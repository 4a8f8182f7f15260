import csv
import json

import pytest

from cineseg.measures import measure, refused_row, study_row, summary, write_measures, write_table


def written(rows, folder):
    write_table(rows, folder / "measures.csv")
    with (folder / "measures.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_json_table_and_terminal_agree(healthy, tmp_path):
    measures = measure(healthy)
    write_measures(measures, tmp_path / "measures.json")
    document = json.loads((tmp_path / "measures.json").read_text())
    refused, done = written([refused_row("b", "Not a cine."), study_row("a", document)], tmp_path)
    assert (document["format_version"], document["made_by"]["model"]) == (1, "phantom")
    assert float(done["lv_ef_percent"]) == document["lv"]["ef_percent"] == pytest.approx(measures.lv.ef_percent)
    assert float(done["aha16_ed_thickness_mm"]) == document["wall"]["segments"][15]["ed_thickness_mm"]
    assert done["contour_strain_circumferential_percent"].startswith("-")
    assert (refused["status"], refused["reason"], refused["lv_ef_percent"]) == ("refused", "Not a cine.", "")
    assert summary(measures).splitlines()[1].split()[2:4] == [
        f"{side.ef_percent:.0f}" for side in (measures.lv, measures.rv)
    ]


def test_a_single_frame_shows_its_volume(altered, tmp_path):
    measures = measure(altered(lambda voxels: voxels[..., :1]))
    (row,) = written([study_row("a", measures.to_dict())], tmp_path)
    assert float(row["lv_volume_single_frame_ml"]) == pytest.approx(measures.lv.volume_curve_ml[0])
    assert "Volume in this frame" in summary(measures)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_text_never_becomes_a_formula(text, tmp_path):
    (row,) = written([refused_row(text, text)], tmp_path)
    assert row["study"] == row["reason"] == f"'{text}"


def test_awkward_text_keeps_to_its_cell(tmp_path):
    assert written([refused_row('Müller, "2"\n心', "x")], tmp_path)[0]["study"] == 'Müller, "2"\n心'
