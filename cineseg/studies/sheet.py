"""The CSV of `--sheet`: a row a study, with its id and options in named columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cineseg.studies.csv_file import Rows, advice_on_name, names_in_each_column, readings_of, studies_by_name
from cineseg.studies.ids import checked_ids
from cineseg.studies.sheet_columns import SPACING_PARTS, CellError, Column
from data_prep.cine import CineError
from data_prep.readers import Study

Columns = dict[int, Column]  # by position
Values = dict[str, Any]  # by the field names of `ReadOptions` and `MeasureOptions`


@dataclass(frozen=True)
class Sheet:
    """`ids` and `values` go by the studies' keys. `notes` tell the user what was not used."""

    ids: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Values] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def read_sheet(path: Path, studies: list[Study]) -> Sheet:
    """Any fault in the row of one of `studies` refuses the whole sheet, before a study is touched."""
    by_name = studies_by_name(studies)
    rows, heading_row = _table(path, by_name)
    headings, body = rows[heading_row], rows[heading_row + 1 :]
    columns = _columns(path, headings)
    name_column = _name_column(path, columns, body, by_name)
    columns.pop(name_column, None)  # if it is headed 'id', it renames nothing
    id_column = next((index for index, column in columns.items() if column.name == "id"), None)
    value_columns = {index: column for index, column in columns.items() if index != id_column}

    values: dict[str, Values] = {}
    ids, other_names = [], []
    for line, row in enumerate(body, start=heading_row + 2):
        study, where = by_name.get(row[name_column]), f"{path}, row {line}"
        if study is None:
            other_names.append(row[name_column])
            continue
        _check_fits_headings(where, row, headings)
        given = _values(where, row, value_columns)
        if values.setdefault(study.key, given) != given:
            raise CineError(f"{where}: {study.name} has other values in an earlier row. Remove one of them.")
        if id_column is not None:
            ids.append((line, study, row[id_column]))

    without_row = [study.name for study in studies if study.key not in values]
    _check_zeros_were_kept(path, without_row, other_names)
    skipped = [text for index, text in enumerate(headings) if text and index not in (name_column, *columns)]
    notes = _notes(path, skipped, without_row)
    return Sheet({} if id_column is None else checked_ids(path, ids, studies), values, notes)


def _table(path: Path, names: Collection[str]) -> tuple[Rows, int]:
    """The cells and the index of their row of headings: the one above the studies that has the most known ones."""
    candidates = []
    for rows in readings_of(path):
        first_study = next((index for index, row in enumerate(rows) if any(cell in names for cell in row)), None)
        for index, row in enumerate(rows[:first_study]):
            known = {column.name for cell in row if (column := Column.headed(cell))}
            if known - {"study"}:
                candidates.append((len(known), first_study is not None, rows, index))
    if not candidates:
        raise CineError(
            f"{path}: has no headings. Head its columns study, id, height, weight, spacing, series, ed, es."
        )
    _, _, rows, index = max(candidates, key=lambda candidate: candidate[:2])
    return rows, index


def _columns(path: Path, headings: list[str]) -> Columns:
    columns = {index: column for index, heading in enumerate(headings) if (column := Column.headed(heading))}
    by_name: dict[str, Column] = {}
    for column in columns.values():
        if (first := by_name.setdefault(column.name, column)) is not column:
            raise CineError(f"{path}: the columns {first.heading!r} and {column.heading!r} mean the same. Rename one.")
    return columns


def _name_column(path: Path, columns: Columns, body: Rows, names: Collection[str]) -> int:
    """The one headed 'study', or else the only one that names studies and holds no option."""
    counts = names_in_each_column(body, names)
    headed = [index for index, column in columns.items() if column.name == "study"]
    possible = headed or [index for index in range(len(counts)) if index not in columns or columns[index].name == "id"]
    found = [index for index in possible if counts and counts[index]]
    if len(found) > 1:
        raise CineError(f"{path}: several columns hold the studies' names. Head the right one 'study'.")
    if not found:
        example = next(reversed(list(names)))
        raise CineError(
            f"{path}: has no row for any of the studies, such as {example!r}. Put their names, as `cineseg inspect` "
            f"shows them, in a column headed 'study'.{advice_on_name(example)}"
        )
    return found[0]


def _check_fits_headings(where: str, row: list[str], headings: list[str]) -> None:
    """An unquoted 184,5 or 7,8,9 moves all later cells of its row to the right."""
    last_heading = max(index for index, heading in enumerate(headings) if heading)
    if any(cell[:1].isdecimal() for cell in row[last_heading + 1 :]):
        raise CineError(f"{where}: has a number beyond the last heading. Head its column, or quote cells with commas.")


def _values(where: str, row: list[str], columns: Columns) -> Values:
    values = {}
    for index, column in columns.items():
        try:
            if (value := column.value_of(row[index])) is not None:
                values[column.name] = value
        except CellError as error:
            raise CineError(f"{where}, column {column.heading!r}: {row[index]!r} {error}") from None

    if parts := [values.pop(name) for name in SPACING_PARTS if name in values]:
        if len(parts) < len(SPACING_PARTS) or "spacing_mm" in values:
            raise CineError(f"{where}: give the spacing in one column, or in all of spacing x, y and z.")
        values["spacing_mm"] = tuple(parts)
    if "ed_frame" in values and values["ed_frame"] == values.get("es_frame"):
        raise CineError(f"{where}: ED and ES are both frame {values['ed_frame']}. Correct one, or leave both empty.")
    return values


def _check_zeros_were_kept(path: Path, without_row: list[str], other_names: list[str]) -> None:
    """Study 7 may be another patient than study 007, so its row is not taken."""
    numbers = set(filter(str.isdecimal, other_names))
    for name in without_row:
        if name.lstrip("0") in numbers:
            raise CineError(f"{path}: has a row for {name.lstrip('0')}, but none for {name}.{advice_on_name(name)}")


def _notes(path: Path, skipped_headings: list[str], without_row: list[str]) -> tuple[str, ...]:
    notes = []
    if skipped_headings:
        notes.append(f"{path}: these columns are not used: {', '.join(skipped_headings)}.")
    if without_row:
        name = without_row[0]
        notes.append(f"{path}: has no row for {len(without_row)} of the studies, such as {name}.{advice_on_name(name)}")
    return tuple(notes)
