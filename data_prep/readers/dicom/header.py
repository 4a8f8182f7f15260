"""The few header fields that place an image in space and time.

Values are taken from pydicom's raw elements. Converting them the usual way costs more than decoding the pixels, and
complains about the invalid UIDs and dates that anonymisers leave.
"""

import hashlib
import math
import re
import struct
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

# fmt: off
IDENTITY = ("StudyInstanceUID", "PatientID", "PatientName", "PatientBirthDate")
PIXEL_OPTIONS = {
    "rows": "Rows", "columns": "Columns", "samples_per_pixel": "SamplesPerPixel", "bits_allocated": "BitsAllocated",
    "bits_stored": "BitsStored", "pixel_representation": "PixelRepresentation",
}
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
BINARY_FORMATS = {"US": "H", "UL": "L", "FD": "d"}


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
