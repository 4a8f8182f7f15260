"""The columns that `--sheet` knows: their headings, and how their cells are read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from data_prep.anatomy import HEIGHT_CM, PIXEL_SIZE_MM, SLICE_DISTANCE_MM, SPACING_MM, WEIGHT_KG, Range

# Headings are compared in lower case, with a space for each run of other signs than letters and digits.
HEADINGS = {
    "study": r"study( ?name)?",
    "id": r"(new ?)?id",
    "height_cm": r"(patient |body )?height",
    "weight_kg": r"(patient |body )?weight",
    "spacing_mm": r"spacing|voxel ?size",
    "spacing_x_mm": r"spacing ?x|x ?spacing",
    "spacing_y_mm": r"spacing ?y|y ?spacing",
    "spacing_slice_mm": r"spacing ?(z|slice)|(z|slice) ?spacing|slice ?distance",
    "series": r"series( ?(numbers?|no))?",
    "ed_frame": r"(ed|end ?diastol(e|ic))( ?(frame|phase))?",
    "es_frame": r"(es|end ?systol(e|ic))( ?(frame|phase))?",
}
SPACING_PARTS = ("spacing_x_mm", "spacing_y_mm", "spacing_slice_mm")
NO_VALUE = re.compile(r"|[-\N{EN DASH}\N{EM DASH}?.]+|#?n/?a|n\.a\.|nan|null|none|unknown", re.IGNORECASE)
NUMBER = r"\+?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?"


@dataclass(frozen=True)
class Quantity:
    """`factors` convert each other unit to that of the plausible range."""

    plausible: Range
    factors: Mapping[str, float]


QUANTITIES = {
    "height_cm": Quantity(HEIGHT_CM, {"cm": 1, "m": 100, "mm": 0.1, "in": 2.54, "inch": 2.54, "inches": 2.54}),
    "weight_kg": Quantity(WEIGHT_KG, {"kg": 1, "g": 0.001, "lb": 0.45359237, "lbs": 0.45359237}),
    "spacing_mm": Quantity(PIXEL_SIZE_MM, {"mm": 1}),
    "spacing_x_mm": Quantity(PIXEL_SIZE_MM, {"mm": 1}),
    "spacing_y_mm": Quantity(PIXEL_SIZE_MM, {"mm": 1}),
    "spacing_slice_mm": Quantity(SLICE_DISTANCE_MM, {"mm": 1}),
}


class CellError(ValueError):
    """Says what is wrong with a cell's text, as the end of a sentence that begins with it."""


@dataclass(frozen=True)
class Column:
    """`name` is a key of `HEADINGS`, and `unit` the one that the user's `heading` gives, if any."""

    name: str
    heading: str
    unit: str = ""

    @classmethod
    def headed(cls, heading: str) -> "Column | None":
        words = " ".join(re.findall(r"[^\W_]+", heading.casefold()))
        for name, pattern in HEADINGS.items():
            units = "|".join(QUANTITIES[name].factors) if name in QUANTITIES else ""
            if found := re.fullmatch(rf"(?:{pattern})(?: in)??(?: ?(?P<unit>{units}))?", words):
                return cls(name, heading, found["unit"] or "")
        return None

    def value_of(self, cell: str) -> Any:
        """None for a cell that gives none."""
        text = cell.casefold()
        if NO_VALUE.fullmatch(text):
            return None
        if self.name == "series":
            return _series(text)
        if self.name == "spacing_mm":
            return _spacing_mm(text)
        if self.name in QUANTITIES:
            return _quantity(text, QUANTITIES[self.name], self.unit)
        if not re.fullmatch(r"\d+([.,]0*)?", text):
            raise CellError("is no frame. Give a whole number, counted from 0.")
        return int(_number(text))


def _number(text: str) -> float:
    """A comma is decimal: no plausible value reaches 1,000 in its usual unit."""
    return float(text.replace(",", "."))


def _quantity(text: str, quantity: Quantity, heading_unit: str) -> float:
    plausible = quantity.plausible
    found = re.fullmatch(rf"({NUMBER})\s*({'|'.join(quantity.factors)})?", text)
    if not found:
        raise CellError(f"is no number in {plausible.unit}. Give one, or leave the cell empty.")
    unit = found[2] or heading_unit or plausible.unit
    value = round(_number(found[1]) * quantity.factors[unit], 6)
    if value not in plausible:
        raise CellError(f"is outside {plausible}, if it is in {unit}. Correct it, or give its unit.")
    return value


def _spacing_mm(text: str) -> tuple[float, ...]:
    text = text.replace("mm", " ").strip("()[] ")
    parts = re.split(r",?[\sx\N{MULTIPLICATION SIGN}*;/\\]+", text)
    if len(parts) == 1:  # only then are its commas not decimal
        parts = text.split(",")
    if len(parts) != len(SPACING_MM) or not all(re.fullmatch(NUMBER, part) for part in parts):
        raise CellError("is not the pixel size along x and y and the slice distance. Give it as 1.4 x 1.4 x 10.")
    for part, plausible in zip(parts, SPACING_MM, strict=True):
        if _number(part) not in plausible:
            raise CellError(f"has {part}, which is outside {plausible}. Give it as 1.4 x 1.4 x 10.")
    return tuple(map(_number, parts))


def _series(text: str) -> tuple[int, ...]:
    """Empty for the automatic choice."""
    if text == "auto":
        return ()
    parts = re.split(r"[\s,;]+", re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", text.strip("()[] ")))
    # A part such as 001 is the end of 7,001, which a spreadsheet has made of 7001.
    if not all(re.fullmatch(r"0|[1-9]\d*", part) for part in parts):
        raise CellError("is no list of series numbers. Give them as 7 8 9, with no thousands separator, or auto.")
    return tuple(sorted(set(map(int, parts))))
