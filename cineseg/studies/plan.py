"""Which studies there are, and which folder each gets."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from cineseg.studies.ids import read_ids
from cineseg.studies.record import Record, cine_digest, is_output
from cineseg.studies.table import INDEX, TABLE, records_in
from data_prep.cine import CineError
from data_prep.readers import Study, find_studies


def plan(
    inputs: Iterable[Path], out: Path, ids: Path | None = None, on_label_file: Callable[[Path], object] = lambda _: None
) -> list[Study]:
    """The studies under `inputs`, each with the name of its folder in `out`.

    A study that was run before keeps its folder, or takes it along to its new id. No study gets another's folder.
    """
    studies = find_studies(inputs, ignore=is_output, on_label_file=on_label_file)
    new_names = read_ids(ids, studies) if ids else {}
    records = {folder.name: record for folder, record in records_in(out)}
    homes = {record.key: name for name, record in records.items()}
    files = [path.name for path in out.glob("*") if path.is_file()]
    taken = {name.casefold(): name for name in (*records, *files, TABLE, INDEX)}
    keys = {study.key for study in studies}
    planned, moves = [], []
    for study in studies:
        home = homes.get(study.key)
        name = new_names.get(study.key) or home or study.name
        if (holder := taken.get(name.casefold())) and holder != home:
            earlier = records.pop(holder, None)
            if earlier and not home and earlier.key not in keys and _succeeds(study, earlier):
                name = holder
            elif ids:
                raise CineError(f"{out / holder}: belongs to another study. Give {study.name} another id, or move it.")
            else:
                name = f"{name}-{study.key[:6]}"
        if home and home != name:
            moves.append((out / home, out / name))
        taken[name.casefold()] = name
        planned.append(replace(study, name=name))
    for old, new in moves:
        old.rename(new)
    return planned


def _succeeds(study: Study, earlier: Record) -> bool:
    """Whether a study takes an earlier one's place: new files where that one was, or the same images moved."""
    if earlier.source == str(study.path):
        return True
    if not earlier.cine_digest:  # it has no results to lose
        return not Path(earlier.source).exists()
    try:
        return cine_digest(earlier.read_from(study)) == earlier.cine_digest
    except CineError:
        return False
