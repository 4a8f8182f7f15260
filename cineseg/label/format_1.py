"""App folders of format 1, which list their cines in `cines.json` and keep a file for each submitted frame.

Both steps can be repeated after a kill. A cine that is away keeps its name and files until it is found again.
"""

import re
from pathlib import Path

from cineseg.label import drafts
from cineseg.label.cines import Entry
from cineseg.label.folder import FORMAT_1_INDEX, AppFolder, read_json
from cineseg.label.store import FINAL, ORIGIN, LabelStore, correct_frames
from cineseg.studies import Catalogue
from cineseg.studies.layout import HISTORY
from cineseg.studies.state import Images, State
from data_prep.readers import Study

EARLIER_FILE = re.compile(r"frame_(\d+)-(\d+)\.nii\.gz")


def list_as_studies(app: AppFolder, inputs: list[Study]) -> None:
    """Before the scan: gives each listed cine a study of the same name, which its images will then find."""
    index = app.root / FORMAT_1_INDEX
    if not index.exists():
        return
    catalogue = Catalogue(app.labels)
    dicom_paths = {study.name: str(study.path) for study in inputs if study.is_dicom}
    for entry in read_json(index):
        name = entry["name"]
        if catalogue.is_free(name):
            source = entry["source"] or dicom_paths.get(name, str(app.labels / name / "unknown"))
            catalogue.add(name, State(Images(source, frames=entry["frames"], format_1_digest=entry["digest"])))
    index.unlink()


def import_submitted_labels(store: LabelStore) -> None:
    """After the scan: makes corrections of each cine's submitted frames, and moves their files into `history/`."""
    for entry in store.cines.entries:
        study = store.cines.folder.labels / entry.name
        final = study / FINAL
        files = [*final.glob("*.nii.gz"), *final.glob(f"{drafts.EARLIER}/*")]
        if not files:
            continue
        kept = study / HISTORY / "format-1"
        if not kept.exists():  # it is made once the corrections are saved, and from then on files may be missing
            _import(store, entry, final)
        (kept / drafts.EARLIER).mkdir(parents=True, exist_ok=True)
        for file in files:
            file.rename(kept / file.relative_to(final))


def _import(store: LabelStore, entry: Entry, final: Path) -> None:
    cine = store.cines.read(entry)
    matches = filter(None, (EARLIER_FILE.fullmatch(path.name) for path in final.glob(f"{drafts.EARLIER}/*")))
    earlier = sorted((int(match[2]), int(match[1]), match[0]) for match in matches)
    with store.changing(entry) as change:
        for _, frame, name in earlier:
            correct_frames(change, {frame: drafts.read(final / drafts.EARLIER / name, cine, frame)})
        change.withdraw(change.state.corrected_frames, ORIGIN)
        correct_frames(
            change, {frame: drafts.read(drafts.file(final, frame), cine, frame) for frame in drafts.frames(final)}
        )
