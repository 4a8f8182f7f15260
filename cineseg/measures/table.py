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
FORMULA_STARTS = ("=", "+", "-", "@")


def study_row(study: str, document: Mapping[str, Any]) -> Row:
    """The row of a measured study, from `Measures.to_dict()` or the content of its `measures.json`."""
    row: Row = {"study": study, "status": "done", "reason": None}
    for severity in ("warning", "note"):
        codes = [flag["code"] for flag in document["flags"] if flag["severity"] == severity]
        row[f"{severity}s"] = " ".join(dict.fromkeys(codes))
    for group in GROUPS:
        for name, value in document[group].items():
            if "_curve_" in name:  # a single frame has no ED or ES, only its own size
                row[f"{group}_{name.replace('curve', 'single_frame')}"] = value[0] if len(value or ()) == 1 else None
            elif name != "segments":
                row[f"{group}_{name}"] = value
    row |= {name: value for name, value in document.items() if not isinstance(value, dict | list)}
    for number, segment in enumerate(document["wall"]["segments"] or [{}] * len(SEGMENT_NAMES), start=1):
        row |= {f"aha{number:02}_{name}": segment.get(name) for name in SEGMENT_FIGURES}
    made_by = document["made_by"]
    return row | {
        name: " ".join(map(str, value)) if isinstance(value, list) else value for name, value in made_by.items()
    }


def refused_row(study: str, reason: str, status: str = "refused") -> Row:
    """The row of a study that has no measures."""
    return {"study": study, "status": status, "reason": reason}


def write_table(rows: Iterable[Row], path: str | Path) -> None:
    """Writes `measures.csv`, with the byte-order mark that spreadsheets need to read UTF-8."""
    rows = list(rows)
    columns = dict.fromkeys(name for row in (study_row("", Measures().to_dict()), *rows) for name in row)
    with (
        whole_or_nothing(path) as partial,
        partial.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
