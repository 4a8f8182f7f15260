"""A study as one flat row, and the cohort's CSV."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cineseg.measures.aha import SEGMENT_NAMES
from cineseg.measures.result import Measures
from data_prep.writers import whole_or_nothing

Row = dict[str, Any]
GROUPS = ("lv", "rv", "wall", "contour_strain")
SEGMENT_FIGURES = ("ed_thickness_mm", "es_thickness_mm", "thickening_percent")
REVIEW_COLUMNS = ("review_state", "reader", "review_time", "review_comment")  # a study's folder fills them in
FORMULA_STARTS = ("=", "+", "-", "@")
FOR_SPREADSHEETS = "utf-8-sig"  # they need the byte-order mark to read UTF-8


def study_row(study: str, document: Mapping[str, Any]) -> Row:
    """The row of a measured study, from `Measures.to_dict()` or the content of its `measures.json`."""
    row: Row = {"study": study, "status": "done", "reason": None}
    row["warnings"] = _flag_codes(document["flags"], "warning")
    row["notes"] = _flag_codes(document["flags"], "note")
    row["doubt_score"] = document.get("doubt_score")
    row |= dict.fromkeys(REVIEW_COLUMNS)
    for group in GROUPS:
        row |= _group_columns(group, document[group])
    row |= {name: value for name, value in document.items() if not isinstance(value, dict | list)}
    row |= _segment_columns(document["wall"]["segments"])
    for name, value in document["made_by"].items():
        row[name] = " ".join(map(str, value)) if isinstance(value, list) else value
    return row


def _flag_codes(flags: list[dict[str, Any]], severity: str) -> str:
    codes = [flag["code"] for flag in flags if flag["severity"] == severity]
    return " ".join(dict.fromkeys(codes))


def _group_columns(group: str, figures: Mapping[str, Any]) -> Row:
    """A curve has no column, unless it has one value: a single frame has no ED or ES, only its own size."""
    columns = {}
    for name, value in figures.items():
        if "_curve_" in name:
            is_single_frame = value is not None and len(value) == 1
            columns[f"{group}_{name.replace('curve', 'single_frame')}"] = value[0] if is_single_frame else None
        elif name == "ef_range_percent":
            columns[f"{group}_ef_low_percent"], columns[f"{group}_ef_high_percent"] = value or (None, None)
        elif isinstance(value, dict):
            columns |= _group_columns(f"{group}_{name}", value)
        elif name not in ("segments", "slices"):
            columns[f"{group}_{name}"] = value
            if name == "ef_percent" and group in ("lv", "rv"):
                columns[f"{group}_automatic_ef_percent"] = None  # likewise known only to a study's folder
    return columns


def _segment_columns(segments: list[dict[str, Any]] | None) -> Row:
    return {
        f"aha{index + 1:02}_{name}": segments[index][name] if segments else None
        for index in range(len(SEGMENT_NAMES))
        for name in SEGMENT_FIGURES
    }


def refused_row(study: str, reason: str, status: str = "refused") -> Row:
    """The row of a study that has no measures."""
    return {"study": study, "status": status, "reason": reason}


def write_table(rows: Iterable[Row], path: str | Path) -> None:
    """Writes `measures.csv`."""
    rows = list(rows)
    write_csv(rows, table_columns(rows), path, encoding=FOR_SPREADSHEETS)


def table_columns(rows: Iterable[Row]) -> list[str]:
    empty_row = study_row("", Measures().to_dict())  # gives every table the same columns, in the same order
    return list(dict.fromkeys(name for row in (empty_row, *rows) for name in row))


def write_csv(rows: Iterable[Row], columns: list[str], path: str | Path, *, encoding: str) -> None:
    """Writes the whole file or nothing. Text stays text in a spreadsheet."""
    with whole_or_nothing(path) as partial, partial.open("w", newline="", encoding=encoding, errors="replace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows({name: _escape_formula(value) for name, value in row.items()} for row in rows)


def _escape_formula(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
