"""DICOM exams: headers, then scans of one slice, then stacks, then a cine. Only the modules import pydicom."""

from pathlib import Path

from data_prep.readers.limits import decoding


def may_be_dicom(start: bytes) -> bool:
    """Judges by a file's first 132 bytes. Some archives drop the preamble, and begin with group 2 or 8."""
    return start[128:] == b"DICM" or start[:2] in (b"\2\0", b"\x08\0")


def starts_like_dicom(path: Path) -> bool:
    with decoding(path), path.open("rb") as file:
        return may_be_dicom(file.read(132))
