"""The names of the files in a results folder, and in each study's folder within it."""

import re
import unicodedata
from pathlib import Path

from cineseg.output_formats import FORMATS

TABLE = "measures.csv"
INDEX = "index.html"
LOCK = ".lock"

STATE = "study.json"
SEGMENTATION = "segmentation.nii.gz"
MEASURES = "measures.json"
REPORT = "report.html"
HISTORY = "history"
EXPORTS = {name: output_format.output for name, output_format in FORMATS.items()}
SLICER_FRAMES = EXPORTS["seg-nrrd"]

MAX_NAME_BYTES = 200
UNFIT_FOR_A_FOLDER = re.compile(r'^\.|[/\\:*?"<>|\x00-\x1f]')


def comparable(name: str) -> str:
    """The same for all names that some file system takes for one: in any case, and with accents composed or not."""
    return unicodedata.normalize("NFC", name).casefold()


def study_folder_of(path: Path) -> Path | None:
    """The study's folder that `path` is, or lies in."""
    folders = [path, path.parent]
    if path.parent.name in (HISTORY, SLICER_FRAMES):
        folders.append(path.parent.parent)
    return next((folder for folder in folders if (folder / STATE).exists()), None)


def is_output(file: Path) -> bool:
    """Results may lie inside the folder of the inputs, and are not studies."""
    may_be_output = file.name in (SEGMENTATION, *EXPORTS.values()) or file.parent.name in (HISTORY, SLICER_FRAMES)
    return may_be_output and study_folder_of(file) is not None
