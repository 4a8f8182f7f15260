"""Reads DICOM files as far as their pixels, and no further."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pydicom import Dataset, config
from pydicom.filereader import data_element_generator, read_dataset
from pydicom.tag import Tag
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian

from data_prep.cine import CineError
from data_prep.readers.dicom import may_be_dicom
from data_prep.readers.dicom.header import IDENTITY, KEYWORDS, Header
from data_prep.readers.limits import check_size, decoding

GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
WANTED_TAGS = [*KEYWORDS, *(int(Tag(keyword)) for keyword in GROUPS)]
IDENTITY_TAGS = [int(Tag(keyword)) for keyword in ("SOPClassUID", *IDENTITY)]
CLASS_TAG, SYNTAX_TAG, STUDY_TAG, PIXEL_DATA_TAG = 0x00020002, 0x00020010, 0x0020000D, 0x7FE00010
MAX_FRAMES_IN_A_FILE = 100_000


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file's header, and where its pixels lie. `frames` has a header for each image in it."""

    path: Path
    header: Header
    frames: list[Header]
    syntax: UID
    body_offset: int
    pixel_offset: int
    pixel_length: int


@lru_cache(maxsize=64)
def _uid(value: bytes) -> UID:
    return UID(value.strip(b" \0").decode("latin-1"), validation_mode=config.IGNORE)


@lru_cache(maxsize=64)
def _is_image(sop_class: bytes) -> bool:
    """Reports, segmentations and DICOMDIR are not; a class that the standard does not know may be."""
    uid = _uid(sop_class)
    return "Image Storage" in uid.name or uid.name == uid


def open_data_set(file: BinaryIO, syntax: UID) -> BinaryIO:
    """What follows the file meta information, where `file` stands."""
    return BytesIO(zlib.decompress(file.read(), -zlib.MAX_WBITS)) if syntax == DeflatedExplicitVRLittleEndian else file


class Start(NamedTuple):
    """A data set up to some element. `length` is that element's, or None if the file ends before it."""

    dataset: Dataset
    header: Header
    syntax: UID
    body_offset: int
    offset: int
    length: int | None


def _read_until(file: BinaryIO, last_tag: int, tags: list[int]) -> Start | None:
    """None for a file that is no DICOM image."""
    start = file.read(132)
    if not may_be_dicom(start):
        return None
    if start[128:] == b"DICM":
        return _parse(file, last_tag, tags)
    file.seek(0)
    with suppress(Exception):  # without the mark, a file that does not parse is a stray one
        found = _parse(file, last_tag, tags)
        return found if found and found.header.text("SOPClassUID") else None
    return None


def _parse(file: BinaryIO, last_tag: int, tags: list[int]) -> Start | None:
    """`dcmread` would spend a third of its time on the meta information."""
    elements = data_element_generator(file, False, True, lambda tag, *_: tag >> 16 != 2)
    meta = {int(element.tag): (element.value or b"").strip(b" \0") for element in elements}
    if not _is_image(meta.get(CLASS_TAG, b"")):
        return None
    syntax = _uid(meta.get(SYNTAX_TAG) or ImplicitVRLittleEndian.encode())
    body_offset, lengths = file.tell(), []

    def reached(tag: int, _: str | None, length: int) -> bool:
        if int(tag) >= last_tag:
            lengths.append(length)
        return bool(lengths)

    body, little_endian = open_data_set(file, syntax), syntax != ExplicitVRBigEndian
    dataset = read_dataset(body, syntax == ImplicitVRLittleEndian, little_endian, None, reached, specific_tags=tags)
    header = Header({}, little_endian).updated(dataset)
    if not _is_image(header.values.get("SOPClassUID", b"")):
        return None
    return Start(dataset, header, syntax, body_offset, body.tell(), lengths[-1] if lengths else None)


def read_study_key(path: Path) -> str | None:
    """The study of a DICOM image, from the start of its header. None for any other file."""
    with decoding(path), path.open("rb") as file:
        if not (found := _read_until(file, STUDY_TAG + 1, IDENTITY_TAGS)):
            return None
        if found.length is None:
            raise EOFError("it ends inside its header")
        return found.header.study_key


def read_header(path: Path) -> DicomFile | None:
    """Reads no pixels. None for a file that is no DICOM image."""
    with decoding(path), path.open("rb") as file:
        if not (found := _read_until(file, PIXEL_DATA_TAG, WANTED_TAGS)):
            return None
        dataset, header = found.dataset, found.header
        if found.length is None:
            raise EOFError("it ends before its pixels")
        count = header.integer("NumberOfFrames") or 1
        check_size(path, (header.integer("Columns"), header.integer("Rows"), count))
        if count > MAX_FRAMES_IN_A_FILE:
            raise CineError(f"{path}: the header claims {count} frames, over the limit of {MAX_FRAMES_IN_A_FILE:,}.")
        frames = [header] * count
        if "NumberOfFrames" in header.values:
            shared, each = (dataset.get(keyword) or [] for keyword in GROUPS)
            header = header.updated(shared[0]) if shared else header
            frames = [header.updated(item) for item in each] or [header] * count
            if len(frames) != count:
                raise ValueError(f"it describes {len(frames)} of its {count} frames")
        offset = found.offset + (8 if dataset.original_encoding[0] else 12)
        return DicomFile(path, header, frames, found.syntax, found.body_offset, offset, found.length)
