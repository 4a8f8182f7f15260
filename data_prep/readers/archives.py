"""Zipped exams, read where they lie: no patient's images are unpacked into a temporary folder.

A file in a zip has a path as if the zip were a folder, such as `exam.zip/series5/1.dcm`.
"""

import os
import zipfile
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from data_prep.cine import CineError
from data_prep.readers.folders import is_file
from data_prep.readers.limits import decoding

MAX_FILES = 200_000
MAX_EXPANDED_BYTES = 2**34
MAX_FILE_BYTES = 2**31
MAX_EXPANSION_RATIO = 100  # images shrink by 2 to 5. Blank ones may by more, so small archives are not held to it.
SMALL_ARCHIVE_BYTES = 2**26
READABLE_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile expands the others without a bound


class Archive(NamedTuple):
    file: zipfile.ZipFile
    members: dict[Path, zipfile.ZipInfo]


def is_zip(path: Path) -> bool:
    return path.name[-4:].lower() == ".zip" and is_file(path)


def zip_holding(path: Path) -> Path | None:
    if ".zip" not in str(path).lower():  # spares the files of an ordinary exam the search
        return None
    return next(filter(is_zip, path.parents), None)


def on_disk(path: Path) -> Path:
    """The zip that holds `path`, or else `path` itself."""
    return zip_holding(path) or path


def walk_zip(path: Path) -> list[list[Path]]:
    """The files of each of its folders."""
    by_folder = defaultdict(list)
    for member in _archive(path).members:
        by_folder[member.parent].append(member)
    return list(by_folder.values())


def open_file(path: Path) -> IO[bytes]:
    """A file on disk or in a zip."""
    if holder := zip_holding(path):
        archive = _archive(holder)
        return archive.file.open(archive.members[path])
    return path.open("rb")


def size_of(path: Path) -> int:
    holder = zip_holding(path)
    return _archive(holder).members[path].file_size if holder else path.stat().st_size


def _archive(path: Path) -> Archive:
    with decoding(path):
        stat = path.stat()
        return _opened(path, stat.st_size, stat.st_mtime_ns, os.getpid())


@lru_cache(maxsize=4)
def _opened(path: Path, size: int, _modified_ns: int, _process: int) -> Archive:
    """Kept open, since each opening reads the list of all its files. A forked process must not share it."""
    file = zipfile.ZipFile(path)
    infos = [info for info in file.infolist() if not info.is_dir()]
    _check_limits(path, size, infos)

    members = {}
    for number, info in enumerate(infos):
        names = [name for name in info.filename.replace("\\", "/").replace(":", "_").split("/") if name.strip(".")]
        if names and not any(name.startswith("._") or name == "__MACOSX" for name in names):
            member = path.joinpath(*names)
            members[member.with_name(f"{number}_{member.name}") if member in members else member] = info
    return Archive(file, members)


def _check_limits(path: Path, size: int, infos: list[zipfile.ZipInfo]) -> None:
    """The sizes can be believed, as zipfile gives no more of a file than the archive says it holds."""
    sizes = [info.file_size for info in infos]
    most_bytes = min(max(MAX_EXPANSION_RATIO * size, SMALL_ARCHIVE_BYTES), MAX_EXPANDED_BYTES)
    if len(infos) > MAX_FILES or sum(sizes) > most_bytes or max(sizes, default=0) > MAX_FILE_BYTES:
        found = f"expands to {sum(sizes):,} bytes in {len(infos):,} files, over the limit for a zip of its size"
        raise CineError(f"{path}: {found}. If you trust it, unpack it first.")
    if any(info.flag_bits & 1 for info in infos):
        raise CineError(f"{path}: is a zip with a password. Unpack it first.")
    if any(info.compress_type not in READABLE_METHODS for info in infos):
        raise CineError(f"{path}: is a zip with a compression other than deflate. Unpack it first.")
