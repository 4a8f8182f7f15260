"""The scanner's vendor and field strength, spelt so that a cohort can be grouped by them."""

import re

from data_prep.readers.dicom.header import Header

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


def vendor_in(header: Header) -> str | None:
    recorded = header.decoded("Manufacturer")
    known = (vendor for vendor, pattern in VENDORS.items() if re.search(pattern, recorded, re.IGNORECASE))
    return next(known, recorded or None)


def field_strength_t_in(header: Header) -> float | None:
    """Older GE scanners record it in gauss."""
    recorded = header.number("MagneticFieldStrength") or 0
    tesla = recorded / GAUSS_PER_TESLA if recorded > MAX_FIELD_STRENGTH_T else recorded
    return tesla if 0 < tesla <= MAX_FIELD_STRENGTH_T else None
