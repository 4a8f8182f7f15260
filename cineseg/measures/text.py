"""Measures for people and programs to read: `measures.json`, and the table that the terminal and the report show."""

import json
from pathlib import Path

from cineseg.measures.result import Measures, Ventricle
from data_prep.flags import Flag
from data_prep.writers import whole_or_nothing

# A ventricle's field: its label, unit and decimals, and the field of its value by body surface area.
FIGURES = {
    "ef_percent": ("Ejection fraction", "%", 0, ""),
    "edv_ml": ("End-diastolic volume", "mL", 0, "edv_ml_per_m2"),
    "esv_ml": ("End-systolic volume", "mL", 0, "esv_ml_per_m2"),
    "sv_ml": ("Stroke volume", "mL", 0, "sv_ml_per_m2"),
    "volume_curve_ml": ("Volume in this frame", "mL", 0, ""),
    "mass_g": ("Mass", "g", 0, "mass_g_per_m2"),
    "cardiac_output_l_per_min": ("Cardiac output", "L/min", 1, "cardiac_index_l_per_min_per_m2"),
    "peak_ejection_rate_ml_per_s": ("Peak ejection rate", "mL/s", 0, ""),
    "peak_filling_rate_ml_per_s": ("Peak filling rate", "mL/s", 0, ""),
    "area_change_percent": ("Area change", "%", 0, ""),
    "ed_area_cm2": ("End-diastolic area", "cm²", 1, ""),
    "es_area_cm2": ("End-systolic area", "cm²", 1, ""),
    "area_curve_cm2": ("Area in this frame", "cm²", 1, ""),
}


def write_measures(measures: Measures, path: str | Path) -> None:
    """Writes `measures.json`."""
    with whole_or_nothing(path) as partial:
        partial.write_text(json.dumps(measures.to_dict(), indent=2, allow_nan=False) + "\n")


def figure_rows(measures: Measures) -> list[list[str]]:
    """Label, unit, LV, indexed LV, RV and indexed RV of each figure that is known; what is not is empty."""

    def cell(ventricle: Ventricle, name: str, decimals: int) -> str:
        value = getattr(ventricle, name, None)
        if isinstance(value, tuple):
            value = value[0] if len(value) == 1 else None
        return "" if value is None else f"{value:.{decimals}f}"

    rows = [
        [label, unit, *(cell(side, key, decimals) for side in (measures.lv, measures.rv) for key in (name, indexed))]
        for name, (label, unit, decimals, indexed) in FIGURES.items()
    ]
    return [row for row in rows if any(row[2:])]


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
    for flag in measures.flags:
        lines.append(f"  {flag.severity}: {flag.message}" + (f" ({place})" if (place := place_of(flag)) else ""))
    return "\n".join(lines)
