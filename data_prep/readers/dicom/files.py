"""Reads DICOM files as far as their pixels, and no further."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydicom import FileDataset, config
from pydicom.filereader import read_partial
from pydicom.tag import BaseTag, Tag
from pydicom.uid import UID

from data_prep.cine import CineError
from data_prep.readers.archives import open_file
from data_prep.readers.dicom import START_BYTES, has_dicom_prefix, starts_like_dicom
from data_prep.readers.dicom.header import FIELDS, IDENTITY_FIELDS, ORIGIN_FIELDS, Header
from data_prep.readers.dicom.identity import Identity, Origin
from data_prep.readers.limits import check_size, decoding

FUNCTIONAL_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
IDENTITY_TAGS = sorted(int(Tag(keyword)) for keyword in ("SOPClassUID", *IDENTITY_FIELDS, *ORIGIN_FIELDS))
HEADER_TAGS = sorted(int(Tag(keyword)) for keyword in (*FIELDS, *FUNCTIONAL_GROUPS, "PixelData"))
DEFER_BYTES = 1024  # pydicom reads a longer value, such as the pixels, only when it is asked for
MAX_FRAMES_IN_A_FILE = 100_000
MIN_LONE_IMAGES = 3


@dataclass(frozen=True, eq=False)
class DicomFile:
    """A file's header, and one for each of its `frames`. `dataset` has not yet read its pixels."""

    path: Path
    header: Header
    frames: list[Header]
    dataset: FileDataset


def read_identity(path: Path) -> tuple[Identity, Origin] | None:
    """Whose study a DICOM image belongs to, from the start of its header. None for any other file."""
    with decoding(path):
        found = _read_image(path, IDENTITY_TAGS)
        return (Identity.of(found[1]), Origin.of(found[1])) if found else None


def read_header(path: Path) -> DicomFile | None:
    """Reads no pixels. None for a file that is no DICOM image."""
    with decoding(path):
        found = _read_image(path, HEADER_TAGS)
        if not found:
            return None
        dataset, header = found
        if "PixelData" not in dataset:
            raise EOFError("it has no pixels")
        count = header.integer("NumberOfFrames") or 1
        check_size(path, (header.integer("Columns"), header.integer("Rows"), count))
        if count > MAX_FRAMES_IN_A_FILE:
            raise CineError(f"{path}: the header claims {count} frames, over the limit of {MAX_FRAMES_IN_A_FILE:,}.")

        shared_groups, groups_by_frame = (dataset.get(keyword) for keyword in FUNCTIONAL_GROUPS)
        if shared_groups:
            header = header.updated(shared_groups[0])
        if groups_by_frame:
            frames = [header.updated(groups) for groups in groups_by_frame]
        else:
            frames = _plain_frames(header, count) if count > 1 else [header]
        if len(frames) != count:
            raise ValueError(f"it describes {len(frames)} of its {count} frames")
        return DicomFile(path, header, frames, dataset)


def has_study_uid_an_image(files: Iterable[DicomFile]) -> bool:
    """Whether these are one patient's single images, each with a StudyInstanceUID of its own, as `dicomanon` leaves."""
    uids, patients = set(), set()
    for file in files:
        identity = Identity.of(file.header)
        if len(file.frames) > 1 or identity.study_uid in uids:
            return False
        uids.add(identity.study_uid)
        patients.add(identity.patient)
    return len(uids) >= MIN_LONE_IMAGES and len(patients) == 1


def _plain_frames(header: Header, count: int) -> list[Header]:
    """A file without functional groups has one trigger time at most, and the steps from frame to frame."""
    steps_ms = header.numbers("FrameTimeVector")[1:] or header.numbers("FrameTime") * (count - 1)
    if len(steps_ms) != count - 1 or not all(steps_ms):
        return [header.with_numbers(TriggerTime=())] * count
    times_ms = accumulate(steps_ms, initial=header.number("TriggerTime") or 0)
    return [header.with_numbers(TriggerTime=[time_ms]) for time_ms in times_ms]


def _read_image(path: Path, tags: Sequence[int]) -> tuple[FileDataset, Header] | None:
    """None for a file that is no DICOM image. Without the prefix, so is one that does not parse: it is a stray file."""
    with open_file(path) as file:
        start = file.read(START_BYTES)
        file.seek(0)
        if has_dicom_prefix(start):
            return _read_tags(file, tags)
        if not starts_like_dicom(start):
            return None
        try:
            found = _read_tags(file, tags)
        except Exception:  # pydicom raises errors of many types over arbitrary bytes
            return None
    return found if found and found[1].text("SOPClassUID") else None


def _read_tags(file: Any, tags: Sequence[int]) -> tuple[FileDataset, Header] | None:
    """Stops after the last of the sorted `tags`. None if the object is no image."""
    highest_tag = 0

    def is_past_last_tag(tag: BaseTag, _vr: str | None, _length: int) -> bool:
        nonlocal highest_tag
        highest_tag = int(tag)
        return highest_tag > tags[-1]

    dataset = read_partial(file, is_past_last_tag, DEFER_BYTES, force=True, specific_tags=list(tags))
    header = Header({}, little_endian=bool(dataset.original_encoding[1])).updated(dataset)
    header = header.updated(dataset.file_meta)
    if not _is_image(header.text("SOPClassUID", "MediaStorageSOPClassUID")):
        return None
    # pydicom takes the end of a file for the end of its data set, wherever that is.
    if highest_tag <= IDENTITY_TAGS[-1]:
        raise EOFError("it ends inside its header")
    return dataset, header


@lru_cache(maxsize=64)
def _is_image(sop_class: str) -> bool:
    """Reports, segmentations and DICOMDIR are not; a class that the standard does not know may be."""
    uid = UID(sop_class, validation_mode=config.IGNORE)
    is_unknown = uid.name == uid
    return is_unknown or "Image Storage" in uid.name
