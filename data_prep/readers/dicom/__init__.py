"""DICOM exams: headers, then scans of one slice, then stacks, then a cine. Only the submodules import pydicom."""

from pathlib import Path

from data_prep.readers.limits import decoding

PREAMBLE_BYTES = 128
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # some archives drop the preamble, and begin with group 2 or 8


def has_dicom_prefix(path: Path) -> bool:
    return _first_bytes(path)[PREAMBLE_BYTES:] == b"DICM"


def starts_like_dicom(path: Path) -> bool:
    return has_dicom_prefix(path) or _first_bytes(path).startswith(FIRST_GROUPS)


def _first_bytes(path: Path) -> bytes:
    with decoding(path), path.open("rb") as file:
        return file.read(PREAMBLE_BYTES + 4)
