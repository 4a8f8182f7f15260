"""DICOM exams: headers, then scans of one slice, then stacks, then a cine. Only the submodules import pydicom."""

from pathlib import Path

from data_prep.cine import CineError
from data_prep.readers.archives import open_file
from data_prep.readers.limits import decoding

PREAMBLE_BYTES = 128
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # some archives drop the preamble, and begin with group 2 or 8
START_BYTES = PREAMBLE_BYTES + 4


def has_dicom_prefix(start: bytes) -> bool:
    return start[PREAMBLE_BYTES:START_BYTES] == b"DICM"


def starts_like_dicom(start: bytes) -> bool:
    return has_dicom_prefix(start) or start.startswith(FIRST_GROUPS)


def may_be_dicom(path: Path) -> bool:
    """A file that cannot be opened may be, so that reading it reports the error."""
    try:
        with decoding(path), open_file(path) as file:
            return starts_like_dicom(file.read(START_BYTES))
    except CineError:
        return True
