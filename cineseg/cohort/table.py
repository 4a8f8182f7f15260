"""`measures.csv` and `index.html`, gathered from the folders of all studies."""

import json
from collections.abc import Iterator
from pathlib import Path

from cineseg.cohort.record import MEASURES, Record, file_digest, set_aside
from cineseg.measures import Row, refused_row, study_row, write_table
from cineseg.report import write_index
from data_prep.writers import whole_or_nothing
from data_prep.writers.atomic import remove_partial_files

TABLE, INDEX, DIGESTS = "measures.csv", "index.html", ".written"


def records_in(out: Path) -> Iterator[tuple[Path, Record]]:
    for folder in sorted(out.iterdir()) if out.is_dir() else ():
        if record := Record.load(folder):
            yield folder, record


def write_cohort(out: Path) -> list[Path]:
    """Writes a row for every study in `out`. Returns where it moved a table or index that the user had edited."""
    rows = [_row(folder, record) for folder, record in records_in(out)]
    remove_partial_files(out)
    ours = (out / DIGESTS).read_text().split() if (out / DIGESTS).exists() else []
    paths = [out / TABLE, out / INDEX]
    moved = [set_aside(path) for path in paths if path.exists() and file_digest(path) not in ours]
    write_table(rows, out / TABLE)
    write_index(rows, out / INDEX)
    with whole_or_nothing(out / DIGESTS) as partial:
        partial.write_text(" ".join(map(file_digest, paths)))
    return moved


def _row(folder: Path, record: Record) -> Row:
    if record.status != "done":
        return refused_row(folder.name, record.reason, record.status)
    try:
        return study_row(folder.name, json.loads((folder / MEASURES).read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return refused_row(folder.name, f"Its {MEASURES} is missing or damaged. Run `cineseg measure` on it.", "failed")
