"""The scanner's vendor and field strength, spelt so that a cohort can be grouped by them."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from data_prep.cine import Cine

VENDORS = {
    "Siemens": r"siemens",
    "GE": r"^ge\b|^gems\b|general electric",
    "Philips": r"philips",
    "Canon": r"canon",
    "Toshiba": r"toshiba",
    "United Imaging": r"^uih\b|united imaging",
}
MAX_FIELD_STRENGTH_T = 25.0
GAUSS_PER_TESLA = 10_000


def vendor_of(manufacturer: str) -> str | None:
    known = (vendor for vendor, pattern in VENDORS.items() if re.search(pattern, manufacturer, re.IGNORECASE))
    return next(known, manufacturer or None)


def plausible_field_strength_t(recorded: float | None) -> float | None:
    """Older GE scanners record it in gauss."""
    if recorded is None:
        return None
    tesla = recorded / GAUSS_PER_TESLA if recorded > MAX_FIELD_STRENGTH_T else recorded
    return tesla if 0 < tesla <= MAX_FIELD_STRENGTH_T else None


def with_scanner_in(sidecar: Path, cine: Cine) -> Cine:
    """From the JSON file that dcm2niix writes beside its NIfTI file. Any other file of that name says nothing."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        fields = json.loads(sidecar.read_bytes())
        tesla = plausible_field_strength_t(fields.get("MagneticFieldStrength"))
        return replace(cine, vendor=vendor_of(fields.get("Manufacturer", "")), field_strength_t=tesla)
    return cine
