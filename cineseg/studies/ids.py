"""The CSV of `--ids`, which renames studies. A wrong column could name results after patients, so none is guessed."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from cineseg.studies.csv_file import Rows, advice_on_name, names_in_each_column, readings_of, studies_by_name
from cineseg.studies.folder import StudyFolder
from cineseg.studies.layout import STATE, can_name_a_folder, comparable
from data_prep.cine import CineError
from data_prep.readers import Study

ID_HEADING = re.compile(r"(new[ _-]?)?id", re.IGNORECASE)
STUDY_HEADING = re.compile(r"study", re.IGNORECASE)
NAME_HEADING = re.compile(r"(patient'?s?|full|first|last|family|given|sur)[ _-]?name|name|patient", re.IGNORECASE)


def read_ids(path: Path, studies: list[Study]) -> dict[str, str]:
    """The new name of each study, by its key. Every study needs one, since ids often stand in for patients' names.

    Rows that name no study, such as titles and headings, are skipped.
    """
    by_name = studies_by_name(studies)
    rows = max(readings_of(path), key=lambda rows: max(names_in_each_column(rows, by_name), default=0))
    entries = [(line, by_name[name], new_id) for line, name, new_id in _entries(path, rows, by_name)]
    return checked_ids(path, entries, studies)


def checked_ids(path: Path, entries: list[tuple[int, Study, str]], studies: list[Study]) -> dict[str, str]:
    """Each study's id by its key, from the line number, study and id of each row."""
    ids: dict[str, str] = {}
    owners: dict[str, str] = {}
    for line, study, new_id in entries:
        where = f"{path}, row {line}"
        if not new_id:
            raise CineError(f"{where}: {study.name} has no id. Put it in a column headed 'id'.")
        if not can_name_a_folder(new_id):
            raise CineError(f"{where}: the id {new_id!r} cannot name a folder. Use letters, digits, - and _.")
        if ids.setdefault(study.key, new_id) != new_id:
            raise CineError(f"{where}: {study.name} already has the id {ids[study.key]!r}. Remove one of its rows.")
        if owners.setdefault(comparable(new_id), study.key) != study.key:
            raise CineError(f"{where}: the id {new_id!r} is given to two studies. Give each its own.")
    if missing := [study.name for study in studies if study.key not in ids]:
        raise CineError(
            f"{path}: has no row for {len(missing)} of the {len(studies)} studies, such as {missing[0]!r}. "
            f"Give each a row with its name, as `cineseg inspect` shows it, and its id.{advice_on_name(missing[0])}"
        )
    return ids


def check_ids_are_free(ids: Mapping[str, str], studies: list[Study], out: Path) -> None:
    """Refuses ids that were swapped between studies, before any folder is renamed."""
    paths = {str(study.path) for study in studies}
    for study in studies:
        if study.key in ids and (out / ids[study.key] / STATE).exists():
            source = StudyFolder(out / ids[study.key]).state.images.source
            if source != str(study.path) and source in paths:
                raise CineError(f"{out / ids[study.key]}: belongs to another study. Give {study.name} another id.")


def _entries(path: Path, rows: Rows, names: Collection[str]) -> list[tuple[int, str, str]]:
    """The line number, study name and id of each row that names a study."""
    counts = names_in_each_column(rows, names)
    if not any(counts):
        return []
    name_columns = [column for column, count in enumerate(counts) if count == max(counts)]
    study_lines = [line for line, row in enumerate(rows) if row[name_columns[0]] in names]
    heading_rows = rows[: study_lines[0]]
    filled_columns = [column for column in range(len(counts)) if any(rows[line][column] for line in study_lines)]

    headed_study = [column for column in _headed(heading_rows, STUDY_HEADING) if column in name_columns]
    not_headed_id = [column for column in name_columns if column not in _headed(heading_rows, ID_HEADING)]
    candidates = headed_study or not_headed_id or name_columns
    if len(filled_columns) > 2 and len({tuple(rows[line][c] for line in study_lines) for c in candidates}) > 1:
        raise CineError(f"{path}: several columns hold the studies' names. Head the right one 'study'.")
    name_column = candidates[0]

    headed_id = [column for column in _headed(heading_rows, ID_HEADING) if column != name_column]
    id_columns = headed_id or [column for column in filled_columns if column != name_column]
    if len(id_columns) > 1:
        numbers = " or ".join(str(column + 1) for column in id_columns)
        raise CineError(f"{path}: the ids could be in column {numbers}. Head that column, and no other, 'id'.")
    if id_columns and not headed_id and id_columns[0] < name_column:
        raise CineError(f"{path}: no column follows the studies' names. Head the column of the ids 'id'.")
    if id_columns and not headed_id:
        _check_is_only_choice(path, heading_rows, name_column, id_columns[0])
    return [
        (line, row[name_column], row[id_columns[0]] if id_columns else "")
        for line, row in enumerate(rows, start=1)
        if row[name_column] in names
    ]


def _check_is_only_choice(path: Path, heading_rows: Rows, name_column: int, id_column: int) -> None:
    """For a column that is not headed 'id'. It may hold patients' names, with the ids still to be filled in."""
    headings = next((row for row in reversed(heading_rows) if row[id_column]), None)
    if headings is None:
        return
    has_other_column = any(cell for column, cell in enumerate(headings) if column not in (name_column, id_column))
    if has_other_column or NAME_HEADING.fullmatch(headings[id_column]):
        raise CineError(f"{path}: the column {headings[id_column]!r} may not hold ids. Head the one that does 'id'.")


def _headed(heading_rows: Rows, heading: re.Pattern[str]) -> list[int]:
    return sorted({column for row in heading_rows for column, cell in enumerate(row) if heading.fullmatch(cell)})
