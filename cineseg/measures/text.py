"""Measures for people and programs to read: `measures.json`, and the table that the terminal and the report show."""

import json
from dataclasses import dataclass
from pathlib import Path

from cineseg.measures.result import Measures, Ventricle
from data_prep.flags import Flag
from data_prep.writers import whole_or_nothing


@dataclass(frozen=True)
class Figure:
    """How a ventricle's field is shown. `indexed_field` holds its value by body surface area."""

    field: str
    label: str
    unit: str
    decimals: int = 0
    indexed_field: str = ""


FIGURES = (
    Figure("ef_percent", "Ejection fraction", "%"),
    Figure("edv_ml", "End-diastolic volume", "mL", indexed_field="edv_ml_per_m2"),
    Figure("esv_ml", "End-systolic volume", "mL", indexed_field="esv_ml_per_m2"),
    Figure("sv_ml", "Stroke volume", "mL", indexed_field="sv_ml_per_m2"),
    Figure("volume_curve_ml", "Volume in this frame", "mL"),
    Figure("mass_g", "Mass", "g", indexed_field="mass_g_per_m2"),
    Figure("cardiac_output_l_per_min", "Cardiac output", "L/min", 1, "cardiac_index_l_per_min_per_m2"),
    Figure("peak_ejection_rate_ml_per_s", "Peak ejection rate", "mL/s"),
    Figure("peak_filling_rate_ml_per_s", "Peak filling rate", "mL/s"),
    Figure("area_change_percent", "Area change", "%"),
    Figure("ed_area_cm2", "End-diastolic area", "cm²", 1),
    Figure("es_area_cm2", "End-systolic area", "cm²", 1),
    Figure("area_curve_cm2", "Area in this frame", "cm²", 1),
)


def write_measures(measures: Measures, path: str | Path) -> None:
    """Writes `measures.json`."""
    with whole_or_nothing(path) as partial:
        partial.write_text(json.dumps(measures.to_dict(), indent=2, allow_nan=False) + "\n")


def figure_rows(measures: Measures) -> list[list[str]]:
    """Label, unit, LV, indexed LV, RV and indexed RV of each figure that is known; what is not is empty."""
    rows = []
    for figure in FIGURES:
        cells = [
            _cell(ventricle, field, figure.decimals)
            for ventricle in (measures.lv, measures.rv)
            for field in (figure.field, figure.indexed_field)
        ]
        if any(cells):
            rows.append([figure.label, figure.unit, *cells])
    return rows


def _cell(ventricle: Ventricle, field: str, decimals: int) -> str:
    value = getattr(ventricle, field, None)  # the RV has no mass, and not every figure is indexed
    if isinstance(value, tuple):  # a curve is shown only if it is a single frame's size
        value = value[0] if len(value) == 1 else None
    return "" if value is None else f"{value:.{decimals}f}"


def place_of(flag: Flag) -> str:
    """Such as `slice 3, frame 7`; empty for a flag on the whole study."""
    return ", ".join(f"{axis} {at}" for axis, at in (("slice", flag.slice), ("frame", flag.frame)) if at is not None)


def summary(measures: Measures) -> str:
    """The main figures and the flags, for a terminal."""
    lines = [
        f"  {label:<22}{lv:>7}{rv:>7}  {unit.replace('²', '2')}"
        for label, unit, lv, _, rv, _ in figure_rows(measures)
        if not label.startswith("Peak")
    ]
    if lines:
        lines.insert(0, f"  {'':<22}{'LV':>7}{'RV':>7}")
    if measures.ed_frame is not None and measures.es_frame is not None:
        lines.append(f"  ED is frame {measures.ed_frame} and ES frame {measures.es_frame}, counted from 0.")
        rv = measures.rv
        if rv.ed_frame is not None and (rv.ed_frame, rv.es_frame) != (measures.ed_frame, measures.es_frame):
            lines.append(f"  The RV's ED is frame {rv.ed_frame} and its ES frame {rv.es_frame}.")
    lines += [f"  {flag.severity}: {flag.message}" for flag in measures.flags]
    return "\n".join(lines)
