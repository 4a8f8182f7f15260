"""Labels that are not final: a file for each frame, in `labels/NAME/TAG/`. None is ever written over or deleted."""

import itertools
import re
import shutil
from pathlib import Path

from cineseg.label.frames import frame_of
from cineseg.studies.history import Labels
from cineseg.studies.layout import EXPORTS, HISTORY
from data_prep.cine import Cine, CineError, Segmentation
from data_prep.readers.labels import read_labels
from data_prep.writers import write_segmentation

TAG = re.compile(r"\w[\w .-]{0,63}")
STUDY_FILE = re.compile(r".*\.(json|html|gz)")
EARLIER = "earlier"


def tag_folder(study: Path, tag: str) -> Path:
    if not _can_be_a_tag(tag):
        raise CineError(f"{tag!r} cannot be a tag. Use another, of letters, digits, - and _.")
    return study / tag


def tags(study: Path) -> list[str]:
    return [folder.name for folder in study.iterdir() if folder.is_dir() and _can_be_a_tag(folder.name)]


def frames(folder: Path) -> list[int]:
    matches = (re.fullmatch(r"frame_(\d+)\.nii\.gz", path.name) for path in folder.glob("*.nii.gz"))
    return sorted(int(match[1]) for match in matches if match)


def file(folder: Path, frame: int) -> Path:
    return folder / f"frame_{frame:03}.nii.gz"


def info_file(folder: Path, frame: int) -> Path:
    """Holds what the client sent with the labels."""
    return folder / f"frame_{frame:03}.json"


def read(path: Path, cine: Cine, frame: int) -> Labels:
    """Labels `(x, y, slice)`."""
    return read_labels(path, frame_of(cine, frame), check_anatomy=False)[..., 0]


def save(folder: Path, cine: Cine, frame: int, labels: Labels) -> None:
    _keep_as_earlier(folder, frame)
    write_segmentation(Segmentation(labels[..., None], frame_of(cine, frame)), file(folder, frame))


def withdraw(folder: Path, frame: int) -> None:
    _keep_as_earlier(folder, frame)
    file(folder, frame).unlink()
    info_file(folder, frame).unlink(missing_ok=True)


def _can_be_a_tag(name: str) -> bool:
    is_the_studys_own = name.lower() in (HISTORY, *EXPORTS.values()) or STUDY_FILE.fullmatch(name.lower())
    return bool(TAG.fullmatch(name)) and not is_the_studys_own


def _keep_as_earlier(folder: Path, frame: int) -> None:
    if not file(folder, frame).exists():
        return
    earlier = folder / EARLIER
    earlier.mkdir(exist_ok=True)
    stems = (f"frame_{frame:03}-{number}" for number in itertools.count(1))
    stem = next(stem for stem in stems if not (earlier / f"{stem}.nii.gz").exists())
    shutil.copy2(file(folder, frame), earlier / f"{stem}.nii.gz")
    if info_file(folder, frame).exists():
        shutil.copy2(info_file(folder, frame), earlier / f"{stem}.json")
