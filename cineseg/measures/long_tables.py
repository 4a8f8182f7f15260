"""A study's curves and slices as rows of long tables, from the content of its `measures.json`."""

from collections.abc import Iterator, Mapping
from typing import Any

from cineseg.measures.table import Row

Document = Mapping[str, Any]
VENTRICLES = ("lv", "rv")
PHASES = ("ed", "es")
DECIMALS = 4

# Each column's unit and description.
SHARED_COLUMNS = {"study": ("", "The study's name, as in measures.csv"), "ventricle": ("", "lv or rv")}
CURVE_COLUMNS = SHARED_COLUMNS | {
    "frame": ("", "Counted from 0"),
    "time_ms": ("ms", "Since frame 0, if the frame time is known"),
    "phase": ("", "ed or es, in that ventricle's end-diastolic and end-systolic frame"),
    "volume_ml": ("mL", "The cavity's volume; empty where the LV is missing"),
    "area_cm2": ("cm²", "The cavity's area, only for a single slice"),
}
SLICE_COLUMNS = SHARED_COLUMNS | {
    "phase": ("", "ed or es"),
    "frame": ("", "That ventricle's frame of the phase, counted from 0"),
    "slice": ("", "Counted from 0. A slice without a contour at either phase has no row"),
    "contour_volume_ml": ("mL", "The volume within the slice's contour"),
    "fraction": ("", "How much of it belongs to the ventricle, from 0 to 1"),
    "volume_ml": ("mL", "Their product. The sum over the slices is the EDV or ESV"),
}


def curve_rows(study: str, document: Document) -> Iterator[Row]:
    """A row for each ventricle and frame."""
    frame_time_ms = document["frame_time_ms"]
    for ventricle in VENTRICLES:
        volumes_ml, areas_cm2 = document[ventricle]["volume_curve_ml"], document[ventricle]["area_curve_cm2"]
        phases = {_frame_of(phase, ventricle, document): phase for phase in PHASES}
        for frame in range(len(volumes_ml or areas_cm2 or ())):
            yield {
                "study": study,
                "ventricle": ventricle,
                "frame": frame,
                "time_ms": round(frame * frame_time_ms, DECIMALS) if frame_time_ms else None,
                "phase": phases.get(frame),
                "volume_ml": volumes_ml[frame] if volumes_ml else None,
                "area_cm2": areas_cm2[frame] if areas_cm2 else None,
            }


def slice_rows(study: str, document: Document) -> Iterator[Row]:
    """A row for each ventricle, phase and slice."""
    for ventricle in VENTRICLES:
        for phase in PHASES:
            for entry in document[ventricle].get("slices") or ():
                contour_ml, fraction = entry[f"{phase}_volume_ml"], entry[f"{phase}_fraction"]
                if contour_ml is not None:
                    yield {
                        "study": study,
                        "ventricle": ventricle,
                        "phase": phase,
                        "frame": _frame_of(phase, ventricle, document),
                        "slice": entry["slice"],
                        "contour_volume_ml": contour_ml,
                        "fraction": fraction,
                        "volume_ml": round(contour_ml * fraction, DECIMALS),
                    }


def _frame_of(phase: str, ventricle: str, document: Document) -> int | None:
    """In older results the ventricles share their frames."""
    return document[ventricle].get(f"{phase}_frame", document[f"{phase}_frame"])
