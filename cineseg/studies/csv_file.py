"""The user's CSV files of `--ids` and `--sheet`, as spreadsheets save them, and the studies that their cells name."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from data_prep.cine import CineError
from data_prep.readers import Study
from data_prep.readers.folders import is_file
from data_prep.readers.study_names import FORMAT_NAME

DELIMITERS = ",;\t|"
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # Excel's "CSV UTF-8", "Unicode text" and western "CSV"
QUOTED_AS_TEXT = re.compile(r'="(.*)"')  # how exports stop Excel from reading 007 as a number
SAVE_AS_UTF_8 = "In the spreadsheet, save it as 'CSV UTF-8'."
Rows = list[list[str]]


def studies_by_name(studies: list[Study]) -> dict[str, Study]:
    """A cell may give a study's name, or another name that fits no other study."""
    others = [(_normalised(name), study) for study in studies for name in _other_names(study)]
    uses = Counter(name for name, _ in others)
    by_other_name = {name: study for name, study in others if uses[name] == 1}
    return by_other_name | {_normalised(study.name): study for study in studies}


def _other_names(study: Study) -> set[str]:
    """Its file's name. For `p1/dicom` also `dicom` and `p1_dicom`, as an older results folder has it."""
    names = {study.path.name} if is_file(study.path) else set()
    if study.is_dicom:
        for folder in filter(FORMAT_NAME.fullmatch, (*study.path.parent.parts, study.path.stem)):
            names |= {folder, f"{study.name}_{folder}"}
    return names


def readings_of(path: Path) -> list[Rows]:
    """The file's cells with each delimiter. All rows of a reading have the same length."""
    from charset_normalizer import from_bytes  # on first use, since most runs have no CSV file

    decoded = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1, enable_fallback=False).best()
    text = str(decoded).lstrip("\ufeff")
    if decoded is None or "\0" in text:
        raise CineError(f"{path}: is no CSV file. {SAVE_AS_UTF_8}")
    try:
        return [_cells(text, delimiter) for delimiter in DELIMITERS]
    except csv.Error as error:
        raise CineError(f"{path}: is no CSV file ({error}). {SAVE_AS_UTF_8}") from None


def names_in_each_column(rows: Rows, names: Collection[str]) -> list[int]:
    return [sum(cell in names for cell in set(column)) for column in zip(*rows, strict=True)]


def advice_on_name(name: str) -> str:
    """For a study that has no row, if the spreadsheet may have changed its name."""
    if re.fullmatch(r"0\d+", name):
        return " A spreadsheet drops leading zeros, unless the column is formatted as text."
    return "" if name.isascii() else f" If it has one, its letters were not kept. {SAVE_AS_UTF_8}"


def _cells(text: str, delimiter: str) -> Rows:
    rows = list(csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True))
    width = max(map(len, rows), default=0)
    return [[_normalised(cell) for cell in row] + [""] * (width - len(row)) for row in rows]


def _normalised(text: str) -> str:
    """macOS stores an accent apart from its letter, and spreadsheets store the two as one character."""
    text = unicodedata.normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " ").strip())
    quoted = QUOTED_AS_TEXT.fullmatch(text)
    return quoted[1] if quoted else text
