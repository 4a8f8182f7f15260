"""Fills the templates. Jinja escapes every value, so text from a file stays text."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from cineseg.measures import Measures, Row
from cineseg.measures.text import figure_rows, place_of
from cineseg.report.charts import bulls_eyes, curve_chart
from cineseg.report.sprite_sheet import sprite_sheets
from data_prep.cine import Segmentation
from data_prep.writers import whole_or_nothing

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters["figure"] = lambda value, decimals=0: "\N{EN DASH}" if value is None else f"{value:z.{decimals}f}"
TEMPLATES.filters["place"] = place_of
TEMPLATES.filters["url"] = lambda name: quote(os.fsencode(name))


def write_report(segmentation: Segmentation, measures: Measures, path: str | Path, *, study: str) -> None:
    """Writes one HTML file that needs no other file and no network."""
    labels, cine, slices = segmentation.labels, segmentation.cine, range(segmentation.labels.shape[2])
    key_frames = [frame for frame in (measures.ed_frame, measures.es_frame) if frame is not None]
    player = sprite_sheets(
        segmentation, {*key_frames, *(flag.frame for flag in measures.flags if flag.frame is not None)}
    )
    first_frame = key_frames[0] if key_frames else 0
    with_heart = [index for index in slices if labels[:, :, index, first_frame].any()] or slices
    player |= {
        "slice": with_heart[len(with_heart) * 2 // 5],
        "frame": first_frame,
        "ed": measures.ed_frame,
        "es": measures.es_frame,
        "frame_time_ms": cine.frame_time_ms,
    }
    _write(
        "report.html",
        path,
        study=study,
        cine=cine,
        measures=measures,
        player=player,
        has_end_slices=segmentation.end_slices is not None,
        rows=figure_rows(measures),
        curves=curve_chart(measures),
        bulls_eyes=bulls_eyes(measures),
    )


def write_index(rows: Iterable[Row], path: str | Path) -> None:
    """Writes a cohort's page beside its studies' folders: studies not done, then those with warnings, then notes."""
    ordered = sorted(rows, key=lambda row: (row["status"] == "done", not row.get("warnings"), not row.get("notes")))
    _write("index.html", path, rows=ordered)


def _write(template: str, path: str | Path, **values: Any) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(TEMPLATES.get_template(template).render(values), encoding="utf-8", errors="replace")
