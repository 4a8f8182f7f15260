"""The CSV that renames studies."""

import csv
import io
import re
from pathlib import Path

from data_prep.cine import CineError
from data_prep.readers import Study

MAX_NAME_BYTES = 200
UNFIT_FOR_A_FOLDER = re.compile(r'^\.|[/\\:*?"<>|\x00-\x1f]')


def read_ids(path: Path, studies: list[Study]) -> dict[str, str]:
    """The new name of each study, by its key. Every study needs one, since ids often stand in for patients' names.

    The study's column is the one that names most studies. The id is under the heading `id`, or else next to it. Rows
    that name no study, such as titles and headings, are passed over.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [list(csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True)) for mark in ",;\t"]
    except (UnicodeError, csv.Error):
        raise CineError(f"{path}: is not UTF-8 text. In the spreadsheet, save it as 'CSV UTF-8'.") from None
    known = {study.path.name: study for study in studies if study.path.is_file()} | {s.name: s for s in studies}
    tables = [[[cell.strip() for cell in row] for row in table] for table in tables]
    choices = [(rows, column) for rows in tables for column in range(max(map(len, rows), default=0))] or [([], 0)]
    rows, column = max(choices, key=lambda choice: len({_cell(row, choice[1]) for row in choice[0]} & known.keys()))
    first = next((line for line, row in enumerate(rows) if _cell(row, column) in known), 0)
    headed = [at for row in rows[:first] for at, cell in enumerate(row) if cell.lower() == "id" and at != column]
    id_column = headed[-1] if headed else column + 1

    ids: dict[str, str] = {}
    owners: dict[str, str] = {}
    for line, row in enumerate(rows, start=1):
        if not (study := known.get(_cell(row, column))):
            continue
        name, where = _cell(row, id_column), f"{path}, row {line}"
        if not name:
            raise CineError(f"{where}: {study.name} has no id. Put it in the next column, or in one headed 'id'.")
        if UNFIT_FOR_A_FOLDER.search(name) or len(name.encode()) > MAX_NAME_BYTES:
            raise CineError(f"{where}: the id {name!r} cannot name a folder. Use letters, digits, - and _.")
        if ids.setdefault(study.key, name) != name:
            raise CineError(f"{where}: {study.name} already has the id {ids[study.key]!r}. Remove one of its rows.")
        if owners.setdefault(name.casefold(), study.key) != study.key:
            raise CineError(f"{where}: the id {name!r} is given to two studies. Give each its own.")
    if missing := [study.name for study in studies if study.key not in ids]:
        raise CineError(
            f"{path}: has no row for {len(missing)} of the {len(studies)} studies, such as {missing[0]!r}. "
            "Give each a row: its name as `cineseg inspect` shows it, then its id."
        )
    return ids


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""
