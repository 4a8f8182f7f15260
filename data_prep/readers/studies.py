"""Finding the studies in files and folders."""

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from data_prep.cine import Cine, CineError
from data_prep.grouping import grouped
from data_prep.readers.dicom import starts_like_dicom
from data_prep.readers.folders import absolute, is_folder, real_path, walk
from data_prep.readers.image_files import is_image_file, is_label_file, read_image_file
from data_prep.readers.spacing import Spacing, with_spacing
from data_prep.readers.study_names import study_names

# The DICOM modules are imported where they are needed, so that NIfTI files need no DICOM library.
if TYPE_CHECKING:
    from data_prep.readers.dicom.files import DicomFile
    from data_prep.readers.dicom.identity import Identity, Origin


@dataclass(frozen=True)
class Study:
    """One image file, or the DICOM files of one study and patient, of which `path` is the common folder.

    `key` is the same whenever and however the study is found again, and reveals nothing about it. It stands for an
    image file's path, or for the study and patient in DICOM headers; it says nothing about the pixels. Only where
    several exams of one search share those headers do their pixels count too.
    """

    name: str
    path: Path
    key: str
    # Compressed lists of paths, since a cohort can have ten million.
    packed_files: tuple[bytes, ...] = field(default=(), repr=False)

    @property
    def is_dicom(self) -> bool:
        return bool(self.packed_files)

    @property
    def files(self) -> list[Path]:
        if not self.is_dicom:
            return [] if is_folder(self.path) else [self.path]
        names = (name for packed in self.packed_files for name in zlib.decompress(packed).split(b"\0"))
        return [Path(os.fsdecode(name)) for name in dict.fromkeys(names)]

    def read(self, *, series: Collection[int] = (), spacing_mm: Spacing | None = None) -> Cine:
        return read_files(self.path, self.files, series, spacing_mm)


def read_files(path: Path, files: Iterable[Path], series: Collection[int], spacing_mm: Spacing | None) -> Cine:
    if is_image_file(path) and not is_folder(path):
        cine = read_image_file(path)
    else:
        from data_prep.readers.dicom.exam import Exam

        cine = Exam(path, files, series).read()
    return with_spacing(cine, spacing_mm) if spacing_mm else cine


def find_studies(
    paths: str | Path | Iterable[str | Path],
    *,
    ignore: Callable[[Path], bool] = lambda _: False,
    on_label_file: Callable[[Path], object] = lambda _: None,
) -> list[Study]:
    """Every study under `paths`, with names that differ even on a file system that ignores case.

    Label files in folders are skipped. A path with nothing to read still gives a study, whose `read` says why.
    """
    roots = [absolute(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    parts: list[_Part] = []
    for root in roots:
        found: list[_Part] = []
        for all_files in walk(root):
            files = [file for file in all_files if not ignore(file)]
            found += _image_files_among(files, root, on_label_file)
            found += _dicom_among([file for file in files if not is_image_file(file)])
        parts += found or [_Part(Study("", root, _path_key(root)))]

    same_keys = grouped(_with_dicom_keys(parts), lambda part: part.study.key)
    studies = [study for same in same_keys for study in _studies_of(same)]
    names = study_names(studies, set(roots))
    return [replace(study, name=name) for study, name in zip(studies, names, strict=True)]


@dataclass(frozen=True)
class _Part:
    """What one folder holds of a study. With an `identity`, it gets its key once all spellings are known."""

    study: Study
    identity: "Identity | None" = None
    origins: "set[Origin]" = field(default_factory=set)


def _path_key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(real_path(path.parent) / path.name)).hexdigest()[:16]


def _image_files_among(files: list[Path], root: Path, on_label_file: Callable[[Path], object]) -> Iterator[_Part]:
    """A file that the user named is a study, even if it is hidden or looks like labels."""
    for file in filter(is_image_file, files):
        is_named = file == root
        if not is_named and file.name.startswith("."):
            continue
        if not is_named and is_label_file(file):
            on_label_file(file)
        else:
            yield _Part(Study("", file, _path_key(file)))


def _dicom_among(files: list[Path]) -> Iterator[_Part]:
    images, origins, damaged = defaultdict(list), defaultdict(set), []
    for file in files:
        try:
            if found := _identity_of(file):
                identity, origin = found
                images[identity].append(file)
                origins[identity].add(origin)
        except CineError:
            damaged.append(file)
    # Whose a damaged file is cannot be told, so each study in its folder gets it.
    for identity, own_files in images.items():
        yield _Part(_dicom_study(own_files + damaged, key=""), identity, origins[identity])
    if damaged and not images:
        yield _Part(_dicom_study(damaged, _path_key(damaged[0])))


def _identity_of(file: Path) -> "tuple[Identity, Origin] | None":
    if not starts_like_dicom(file):
        return None
    from data_prep.readers.dicom.files import read_identity

    return read_identity(file)


def _dicom_study(files: list[Path], key: str) -> Study:
    """Of files in one folder."""
    packed = zlib.compress(b"\0".join(map(os.fsencode, files)))
    return Study("", files[0] if len(files) == 1 else files[0].parent, key, (packed,))


def _with_dicom_keys(parts: list[_Part]) -> list[_Part]:
    by_identity = defaultdict(list)
    for part in parts:
        if part.identity:
            by_identity[part.identity].append(part.study)
    if not by_identity:
        return parts
    from data_prep.readers.dicom.identity import study_keys

    keys = study_keys(by_identity, lambda identity: [file.header for file in _read_headers(by_identity[identity])])
    return [
        replace(part, study=replace(part.study, key=keys[part.identity])) if part.identity else part for part in parts
    ]


def _studies_of(parts: list[_Part]) -> list[Study]:
    """One study from parts with the same key, unless their folders hold several exams."""
    whole = _joined([part.study for part in parts])
    if not parts[0].identity:
        return [whole]
    from data_prep.readers.dicom.lookalikes import may_be_several_exams, split_into_exams

    by_folder = defaultdict(list)
    origins: dict[Path, set[Origin]] = defaultdict(set)
    for part in parts:
        folder = part.study.path if is_folder(part.study.path) else part.study.path.parent
        by_folder[folder].append(part.study)
        origins[folder] |= part.origins
    if not may_be_several_exams(origins):
        return [whole]
    exams = split_into_exams(list(by_folder), lambda folder: _read_headers(by_folder[folder]))
    if len(exams) == 1:
        return [whole]

    studies = []
    for exam in exams:
        study = _joined([piece for folder in exam.folders for piece in by_folder[folder]])
        contents = sorted(exam.digests) or exam.folders
        studies.append(replace(study, key=hashlib.sha256(repr((whole.key, contents)).encode()).hexdigest()[:16]))
    return sorted(studies, key=lambda study: study.path)


def _read_headers(parts: list[Study]) -> "list[DicomFile]":
    from data_prep.readers.dicom.files import read_header

    files = []
    for path in _joined(parts).files:
        with suppress(CineError):  # reading the study reports it
            if file := read_header(path):
                files.append(file)
    return files


def _joined(parts: list[Study]) -> Study:
    """One study from what several folders, or several inputs, hold of it."""
    first = parts[0]
    if not first.is_dicom:
        return first
    common_path = Path(os.path.commonpath([part.path for part in parts]))
    return Study("", common_path, first.key, tuple(packed for part in parts for packed in part.packed_files))
