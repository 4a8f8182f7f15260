"""Finding the studies in files and folders, and naming them."""

import hashlib
import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from data_prep.cine import Cine, CineError
from data_prep.readers.dicom import starts_like_dicom
from data_prep.readers.image_files import is_image_file, is_label_file, read_image_file, stem_of
from data_prep.readers.spacing import with_spacing


@dataclass(frozen=True)
class Study:
    """One image file, or the DICOM files of one study and patient, of which `path` is the common folder.

    `key` is the same whenever and however the study is found again, and reveals nothing about it.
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
        names = (name for packed in self.packed_files for name in zlib.decompress(packed).split(b"\0"))
        return [Path(os.fsdecode(name)) for name in names] or ([] if self.path.is_dir() else [self.path])

    def read(self, *, series: Collection[int] = (), spacing_mm: tuple[float, float, float] | None = None) -> Cine:
        return read_files(self.path, self.files, series, spacing_mm)


def read_files(
    path: Path, files: Iterable[Path], series: Collection[int], spacing_mm: tuple[float, float, float] | None
) -> Cine:
    if is_image_file(path) and not path.is_dir():
        cine = read_image_file(path)
    else:
        from data_prep.readers.dicom.exam import Exam

        cine = Exam(path, files, series).read()
    return with_spacing(cine, spacing_mm) if spacing_mm else cine


def walk(path: Path) -> Iterator[list[Path]]:
    """The files of each folder in turn. Follows links, but never twice to one folder, and skips hidden folders."""
    if not path.exists():
        raise CineError(f"{path}: no such file or folder.")
    if not path.is_dir():
        yield [path]
        return
    pending, seen = [path], set()
    while pending:
        folder = pending.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except PermissionError:
            yield [folder]  # reading it reports the error
            continue
        yield [folder / entry.name for entry in entries if entry.is_file() or not os.path.exists(entry)]  # noqa: PTH110
        pending += [folder / entry.name for entry in entries[::-1] if entry.is_dir() and not entry.name.startswith(".")]


def find_studies(
    paths: str | Path | Iterable[str | Path],
    *,
    ignore: Callable[[Path], bool] = lambda _: False,
    on_label_file: Callable[[Path], object] = lambda _: None,
) -> list[Study]:
    """Every study under `paths`, with names that differ even on a file system that ignores case.

    Label files in folders are passed over. A path with nothing to read still gives a study, whose `read` says why.
    """
    roots = [Path(os.path.abspath(path)) for path in ([paths] if isinstance(paths, str | Path) else paths)]  # noqa: PTH100
    found: dict[str, Study] = {}
    for root in roots:
        studies = [study for files in walk(root) for study in _studies_among(files, root, ignore, on_label_file)]
        for study in studies or [Study("", root, _path_key(root))]:
            known = found.setdefault(study.key, study)
            if study.is_dicom and study.packed_files[0] not in known.packed_files:
                common = Path(os.path.commonpath([known.path, study.path]))
                found[study.key] = Study("", common, study.key, known.packed_files + study.packed_files)
    return _named(list(found.values()), set(roots))


def _path_key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path.parent.resolve() / path.name)).hexdigest()[:16]


def _studies_among(
    files: list[Path], root: Path, ignore: Callable[[Path], bool], on_label_file: Callable[[Path], object]
) -> Iterator[Study]:
    by_key, damaged = defaultdict(list), []
    for file in files:
        if ignore(file):
            continue
        if not is_image_file(file):
            try:
                if key := _dicom_key(file):
                    by_key[key].append(file)
            except CineError:
                damaged.append(file)
        elif file == root or not file.name.startswith("."):
            if file != root and is_label_file(file):
                on_label_file(file)
            else:
                yield Study("", file, _path_key(file))
    if damaged and not by_key:
        by_key[_path_key(damaged[0])] = []
    for key, images in by_key.items():
        members = images + damaged  # whose a damaged file is cannot be told, so each study here hears of it
        packed = zlib.compress(b"\0".join(map(os.fsencode, members)))
        yield Study("", members[0] if len(members) == 1 else members[0].parent, key, (packed,))


def _dicom_key(file: Path) -> str | None:
    if not starts_like_dicom(file):  # so that a cohort of NIfTI files needs no DICOM library
        return None
    from data_prep.readers.dicom.files import read_study_key

    return read_study_key(file)


def _named(studies: list[Study], roots: set[Path]) -> list[Study]:
    """An image file gives its name. A DICOM study is named after the outermost folder that holds no other study."""
    holds = Counter(folder for study in studies for folder in (study.path, *study.path.parents))
    homes = []
    for study in studies:
        home = study.path
        inside = any(parent in roots for parent in home.parents)
        while study.is_dicom and inside and home not in roots and holds[home.parent] == 1:
            home = home.parent
        homes.append((*home.parent.parts[1:], home.name if home.is_dir() else stem_of(home).removesuffix(".dcm")))

    # Namesakes take on the names of their parent folders, as few as tell them apart, or else a part of their key.
    names = [home[-1] for home in homes]
    namesakes = defaultdict(list)
    for index, name in enumerate(names):
        namesakes[name.casefold()].append(index)
    for group in namesakes.values():
        distinct = len({homes[index] for index in group})
        depth = 1
        while len({homes[index][-depth:] for index in group}) < distinct:
            depth += 1
        for index in group if depth > 1 else ():
            names[index] = "_".join(homes[index][-depth:])
    names = [name.lstrip(".") or "study" for name in names]
    counts = Counter(name.casefold() for name in names)
    return [
        replace(study, name=name if counts[name.casefold()] == 1 else f"{name}-{study.key[:6]}")
        for study, name in zip(studies, names, strict=True)
    ]
