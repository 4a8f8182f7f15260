"""The few header fields that place an image in space and time.

Values are taken from pydicom's raw elements. Converting them the usual way costs more than decoding the pixels, and
complains about the invalid UIDs and dates that anonymisers leave.
"""

import hashlib
import math
import re
import struct
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import UID, ImplicitVRLittleEndian

from data_prep.cine import CineError
from data_prep.readers.dicom import may_be_dicom
from data_prep.readers.limits import check_size, decoding

# fmt: off
IDENTITY = ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate")
PIXEL_OPTIONS = {
    "rows": "Rows", "columns": "Columns", "samples_per_pixel": "SamplesPerPixel", "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored", "pixel_representation": "PixelRepresentation",
}
GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
MACROS = (
    "PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence", "PixelValueTransformationSequence",
    "FrameContentSequence", "CardiacSynchronizationSequence", "MRImageFrameTypeSequence", "MREchoSequence",
    "MRModifierSequence",
)
FIELDS = (
    *IDENTITY, *PIXEL_OPTIONS.values(), "SpecificCharacterSet", "SOPClassUID", "SOPInstanceUID", "Modality",
    "SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "InstanceNumber", "NumberOfFrames", "ImageType",
    "FrameType", "ComplexImageComponent", "PhotometricInterpretation", "RescaleSlope", "RescaleIntercept",
    "ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "SliceThickness", "TriggerTime",
    "NominalCardiacTriggerDelayTime", "TemporalPositionIdentifier", "TemporalPositionIndex", "CardiacNumberOfImages",
    "NominalInterval", "RRIntervalTimeNominal", "HeartRate", "AcquisitionNumber", "FrameAcquisitionNumber",
    "AcquisitionDate", "AcquisitionTime", "AcquisitionDateTime", "FrameAcquisitionDateTime", "ScanningSequence",
    "SequenceName", "PulseSequenceName", "EchoTime", "EffectiveEchoTime", "InversionTime", "InversionRecovery",
    "PhaseContrast", "ContrastBolusAgent", "PatientSize", "PatientWeight",
)
# fmt: on
KEYWORDS = {int(Tag(keyword)): keyword for keyword in FIELDS}
MACRO_TAGS = frozenset(int(Tag(keyword)) for keyword in MACROS)
WANTED_TAGS = [*KEYWORDS, *(int(Tag(keyword)) for keyword in GROUPS)]
BINARY_FORMATS = {"US": "H", "UL": "L", "FD": "d"}
STUDY_TAG, PIXEL_DATA_TAG = 0x0020000D, 0x7FE00010
MAX_FRAMES_IN_A_FILE = 100_000


@lru_cache(maxsize=4096)  # most values are the same in every file of a series
def _numbers(keyword: str, value: bytes, little_endian: bool) -> tuple[float, ...]:
    try:
        if code := BINARY_FORMATS.get(dictionary_VR(keyword)):
            numbers = struct.unpack("><"[little_endian] + code, value)
        else:
            numbers = tuple(map(float, value.rstrip(b"\0").split(b"\\")))
    except (ValueError, struct.error):
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


@dataclass(frozen=True)
class Header:
    """Fields by keyword. Given several keywords, a method answers from the first that has a value."""

    values: dict[str, bytes]
    little_endian: bool

    def updated(self, dataset: Dataset) -> "Header":
        """With the fields of a data set, or of the functional groups of an Enhanced one."""
        header = Header(dict(self.values), self.little_endian)
        for tag, element in list(dataset.items()):
            if keyword := KEYWORDS.get(int(tag)):
                value: Any = element.value
                if value:
                    header.values[keyword] = value if isinstance(value, bytes) else str(value).encode()
            elif int(tag) in MACRO_TAGS and dataset[tag].value:
                header = header.updated(dataset[tag].value[0])
        return header

    def text(self, *keywords: str) -> str:
        for keyword in keywords:
            if text := self.values.get(keyword, b"").strip(b" \0"):
                return text.decode("latin-1")
        return ""

    def numbers(self, keyword: str) -> tuple[float, ...]:
        value = self.values.get(keyword)
        return _numbers(keyword, value, self.little_endian) if value else ()

    def number(self, *keywords: str) -> float | None:
        for keyword in keywords:
            if numbers := self.numbers(keyword):
                return numbers[0]
        return None

    def integer(self, *keywords: str) -> int:
        return int(self.number(*keywords) or 0)

    @property
    def description(self) -> str:
        encodings = convert_encodings(re.findall(r"ISO[_ ][\w ]+\d|GB\w+", self.text("SpecificCharacterSet")))
        return decode_bytes(self.values.get("SeriesDescription", b""), encodings, set()).strip(" \0")

    @property
    def study_key(self) -> str:
        """Tells studies and patients apart without revealing either."""
        return _digest(tuple(self.text(keyword) for keyword in IDENTITY))

    @property
    def clock_s(self) -> float | None:
        """When the image was acquired. Only differences mean anything, so an invalid date does no harm."""
        stamp = self.text("FrameAcquisitionDateTime")
        if not stamp and (time := self.text("AcquisitionTime")):
            stamp = self.text("AcquisitionDate").zfill(8) + time.replace(":", "")
        found = re.match(r"(\d{8})(\d\d)(\d\d)(\d\d(?:\.\d+)?)", stamp or self.text("AcquisitionDateTime"))
        return ((int(found[1]) * 24 + int(found[2])) * 60 + int(found[3])) * 60 + float(found[4]) if found else None


@lru_cache(maxsize=64)
def _digest(identity: tuple[str, ...]) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file's header, and where its pixels lie. `frames` has a header for each image in it."""

    path: Path
    header: Header
    frames: list[Header]
    syntax: UID
    pixel_offset: int
    pixel_length: int


@lru_cache(maxsize=64)
def _is_image(sop_class: str) -> bool:
    """Reports, segmentations and DICOMDIR are not; a class that the standard does not know may be."""
    name = UID(sop_class, validation_mode=0).name
    return "Image Storage" in name or not sop_class.startswith("1.2.840.10008.") or name == sop_class


def _read_until(file: BinaryIO, last_tag: int, tags: Collection[int]) -> tuple[Dataset, Header, int | None] | None:
    """The data set before `last_tag`, and the length of that element if it was reached. None for other files."""
    start = file.read(132)
    if not may_be_dicom(start):
        return None
    file.seek(0)
    lengths = []

    def reached(tag: int, _: str | None, length: int) -> bool:
        if int(tag) >= last_tag:
            lengths.append(length)
        return bool(lengths)

    dataset = read_partial(file, reached, force=True, specific_tags=list(tags))
    header = Header({}, dataset.original_encoding[1] is not False).updated(dataset)
    sop_class = header.text("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", "")
    if not _is_image(sop_class) or (start[128:] != b"DICM" and not sop_class):
        return None
    return dataset, header, lengths[-1] if lengths else None


def read_study_key(path: Path) -> str | None:
    """The study of a DICOM image, from the start of its header. None for any other file."""
    with decoding(path), path.open("rb") as file:
        if not (found := _read_until(file, STUDY_TAG + 1, KEYWORDS)):
            return None
        if found[2] is None:
            raise EOFError("it ends inside its header")
        return found[1].study_key


def read_header(path: Path) -> DicomFile | None:
    """Reads no pixels. None for a file that is no DICOM image."""
    with decoding(path), path.open("rb") as file:
        if not (found := _read_until(file, PIXEL_DATA_TAG, WANTED_TAGS)):
            return None
        dataset, header, length = found
        if length is None:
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
        syntax = dataset.file_meta.get("TransferSyntaxUID", ImplicitVRLittleEndian)
        offset = file.tell() + (8 if dataset.original_encoding[0] else 12)
        return DicomFile(path, header, frames, syntax, offset, length)
