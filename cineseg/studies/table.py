"""`measures.csv` and `index.html`, gathered from the states of all studies. No images or labels are read."""

from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from cineseg.measures import Row, refused_row, write_table
from cineseg.report import write_index
from cineseg.studies.digests import file_digest
from cineseg.studies.failures import Failure, failures_beside
from cineseg.studies.folder import StudyFolder
from cineseg.studies.layout import INDEX, LOCK, STATE, TABLE
from cineseg.studies.state import MEASURED
from cineseg.studies.written import set_aside
from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing
from data_prep.writers.atomic import partial_folder, remove_partial_files

DIGESTS = ".written"  # of the table and index as cineseg wrote them


@dataclass(frozen=True)
class _Entry:
    row: Row
    has_id: bool | None


def study_folders(out: Path) -> list[Path]:
    return [path for path in sorted(out.iterdir()) if (path / STATE).exists()]


def write_cohort(out: Path) -> list[str]:
    """Writes a row for every study in `out`. Returns what the user should be told."""
    with FileLock(out / LOCK):  # separate runs may share one results folder
        failures = failures_beside(out)
        folders = sorted({*study_folders(out), *(out / name for name in failures if (out / name).is_dir())})
        entries = [_entry(folder, failures.get(folder.name)) for folder in folders]
        rows, notes = [entry.row for entry in entries], []
        if any(entry.has_id for entry in entries):
            rows = [_without_names(entry) for entry in entries]
            if unnamed := [entry.row["study"] for entry in entries if entry.has_id is False]:
                notes.append(
                    f"{len(unnamed)} of the studies in {out} have no id, such as {unnamed[0]}, so the table leaves "
                    "out their names and figures. Run them with --ids, or move their folders away."
                )
        notes += [f"An edited table or index is kept as {path}." for path in _replace_files(out, rows)]
    return notes


def _entry(path: Path, failure: Failure | None) -> _Entry:
    try:
        folder = StudyFolder(path)
    except CineError as error:
        failure = failure or Failure("failed", str(error))
        return _Entry(refused_row(path.name, failure.reason, failure.status), has_id=False)
    state = folder.state
    if failure:
        row = refused_row(path.name, failure.reason, failure.status)
    elif state.status not in MEASURED or state.row is None:
        row = refused_row(path.name, state.reason, state.status)
    elif folder.changed_places():
        row = refused_row(path.name, "Its labels were edited or removed. Run `cineseg measure` on it.", "outdated")
    else:
        row = state.row | {"study": path.name, "status": state.status, "reason": state.reason or None}
    return _Entry(row, state.has_id)


def _without_names(entry: _Entry) -> Row:
    """For a cohort with ids. The reason for a refusal or failure names files, and so perhaps the patient."""
    row = entry.row
    if entry.has_id is False:
        return refused_row("(no id)", "A study in this folder has no id. Run it with --ids.")
    if row["status"] in ("refused", "failed"):
        return row | {"reason": f"The reason names the input, so only the terminal and {STATE} give it."}
    return row


def _replace_files(out: Path, rows: list[Row]) -> list[Path]:
    """Returns where it moved a table or index that the user had edited."""
    remove_partial_files(out)
    ours = set((out / DIGESTS).read_text().split()) if (out / DIGESTS).exists() else set()
    with partial_folder(out) as stage:
        write_table(rows, stage / TABLE)
        write_index(rows, stage / INDEX)
        old = {out / name: file_digest(out / name) for name in (TABLE, INDEX) if (out / name).exists()}
        moved = [set_aside(path) for path, digest in old.items() if digest not in ours]
        # Saved first, so that after a kill both the old and the new files count as ours.
        old_and_new = ours.intersection(old.values()).union(map(file_digest, stage.iterdir()))
        with whole_or_nothing(out / DIGESTS) as partial:
            partial.write_text(" ".join(sorted(old_and_new)))
        for name in (TABLE, INDEX):
            (stage / name).replace(out / name)
    return moved
