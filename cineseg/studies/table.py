"""`measures.csv` and `index.html`, gathered from the folders of all studies."""

import json
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from cineseg.measures import Row, refused_row, study_row, write_table
from cineseg.report import write_index
from cineseg.studies.record import MEASURES, Record, file_digest, set_aside
from data_prep.writers import whole_or_nothing
from data_prep.writers.atomic import partial_folder, remove_partial_files

TABLE, INDEX, DIGESTS, LOCK = "measures.csv", "index.html", ".written", ".lock"


def records_in(out: Path) -> Iterator[tuple[Path, Record]]:
    for folder in sorted(out.iterdir()) if out.is_dir() else ():
        if record := Record.load(folder):
            yield folder, record


def write_cohort(out: Path) -> list[Path]:
    """Writes a row for every study in `out`. Returns where it moved a table or index that the user had edited."""
    with FileLock(out / LOCK):  # separate runs may share one output folder
        rows = [_row(folder, record) for folder, record in records_in(out)]
        remove_partial_files(out)
        ours = (out / DIGESTS).read_text().split() if (out / DIGESTS).exists() else []
        with partial_folder(out) as stage:
            write_table(rows, stage / TABLE)
            write_index(rows, stage / INDEX)
            old = {out / name: file_digest(out / name) for name in (TABLE, INDEX) if (out / name).exists()}
            moved = [set_aside(path) for path, digest in old.items() if digest not in ours]
            with whole_or_nothing(out / DIGESTS) as partial:  # first, so that old and new both count as ours
                partial.write_text(" ".join(sorted({*set(ours) & {*old.values()}, *map(file_digest, stage.iterdir())})))
            for name in (TABLE, INDEX):
                (stage / name).replace(out / name)
    return moved


def _row(folder: Path, record: Record) -> Row:
    if record.status != "done":
        return refused_row(folder.name, record.reason, record.status)
    try:
        return study_row(folder.name, json.loads((folder / MEASURES).read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return refused_row(folder.name, f"Its {MEASURES} is missing or damaged. Run `cineseg measure` on it.", "failed")
