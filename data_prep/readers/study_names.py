"""Names for studies, taken from their paths."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from data_prep.grouping import grouped
from data_prep.readers.folders import is_folder
from data_prep.readers.image_files import stem_of
from data_prep.readers.study import Study

KEY_CHARACTERS_IN_A_NAME = 6
FORMAT_NAME = re.compile(r"dicoms?|dcm", re.IGNORECASE)  # of a folder or zip, which then says nothing of its study


def study_names(studies: Sequence[Study], roots: Collection[Path]) -> list[str]:
    """Names that differ even on a file system that ignores case. `roots` are the paths that the user gave.

    An image file gives its name, a set of them what their names share, and a DICOM study the name of the outermost
    folder that holds no other study. Duplicate names take on those of their parent folders, as few as tell them
    apart, or else a part of their key.
    """
    studies_below: Counter[Path] = Counter()
    for study in studies:
        folders = (study.path, *study.path.parents)
        # A file that is not read takes no name from the patient's folder that it lies in.
        studies_below.update(folder for folder in folders if not study.refusal or folder in roots)
    all_parts = [_name_parts(study, roots, studies_below) for study in studies]
    names = [name.lstrip(".") or "study" for name in _shortest_distinct(all_parts)]
    uses = Counter(name.casefold() for name in names)
    return [
        name if uses[name.casefold()] == 1 else f"{name}-{study.key[:KEY_CHARACTERS_IN_A_NAME]}"
        for study, name in zip(studies, names, strict=True)
    ]


def _name_parts(study: Study, roots: Collection[Path], studies_below: Counter[Path]) -> tuple[str, ...]:
    if study.file_set:
        return *_parts(study.path.parent), *filter(None, [study.file_set.name])
    if study.refusal and not is_folder(study.path):
        return *study.path.parent.parts[1:], study.path.stem
    return _parts(_own_folder(study.path, roots, studies_below) if study.is_dicom else study.path)


def _own_folder(path: Path, roots: Collection[Path], studies_below: Counter[Path]) -> Path:
    """The outermost folder that holds only this study: up to a root, and beyond one that is called `dicom`."""
    while path.parent.name and studies_below[path.parent] == 1:
        is_below_a_root = path not in roots and any(parent in roots for parent in path.parents)
        if not is_below_a_root and not FORMAT_NAME.fullmatch(_parts(path)[-1]):
            break
        path = path.parent
    return path


def _parts(path: Path) -> tuple[str, ...]:
    """The names of its folders, and its own without a file's extension."""
    name = path.name if is_folder(path) else re.sub(r"\.(dcm|zip|ZIP)$", "", stem_of(path))
    return *path.parent.parts[1:], name


def _shortest_distinct(paths: list[tuple[str, ...]]) -> list[str]:
    """The last parts of each path, joined: as few as tell it from the other paths of its name."""
    names: dict[tuple[str, ...], str] = {}
    for duplicates in grouped(set(paths), lambda parts: parts[-1].casefold()):
        depth = 1
        while len({parts[-depth:] for parts in duplicates}) < len(duplicates):
            depth += 1
        names |= {parts: "_".join(parts[-depth:]) for parts in duplicates}
    return [names[parts] for parts in paths]
