"""Study folders of format 1, as cineseg wrote them before `study.json` had a `format_version`.

They have no `history/`. The options, the flags and the name of the corrected file are in `measures.json`, and this
module alone reads that back.
"""

import json
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cineseg.measures import study_row
from cineseg.measures.phases import Phases
from cineseg.studies import edits, history, written
from cineseg.studies.digests import digest, file_digest, geometry_digest, pixels_digest
from cineseg.studies.layout import EXPORTS, MEASURES, SEGMENTATION, SLICER_FRAMES, STATE, comparable
from cineseg.studies.state import FORMAT_VERSION, Images, MeasureOptions, ReadOptions, State, Status
from data_prep.cine import Cine, CineError, Segmentation
from data_prep.flags import Flag
from data_prep.readers.image_files import is_image_file, stem_of
from data_prep.readers.labels import read_labels
from data_prep.writers import whole_or_nothing

Document = dict[str, Any]


def cine_digest(cine: Cine) -> str:
    """How format 1 knew a study's images."""
    pixels = np.ascontiguousarray(cine.pixels.T)
    return digest(pixels.shape, zlib.crc32(pixels.data), (cine.affine.round(3) + 0).tolist(), cine.spacing_known)


def read_state(folder: Path, record: Document) -> State:
    """All that can be known without the images: enough to recognise the study, and to give its row."""
    source, measures = Path(record["source"]), _read_measures(folder)
    images = Images(str(source), record["key"], not is_image_file(source), format_1_digest=record["cine_digest"])
    state = State(
        images,
        format_version=1,
        status=record["status"],
        reason=record["reason"],
        has_id=False if _is_named_after(folder, source) else None,
        read_options=ReadOptions.from_dict(record),
        measure_options=MeasureOptions(**measures.get("given", {})),
    )
    if MEASURES in record["written"] and SEGMENTATION not in record["written"]:
        state.labels_file = str(source)
    if measures:
        state.row = study_row(folder.name, measures)
    if state.status == "done" and state.row:
        state.mark_measured(state.row)
    elif state.status == "done":
        state.status, state.reason = "failed", f"Its {MEASURES} is missing or damaged. Run `cineseg measure` on it."
    return state


def changed_places(folder: Path) -> list[str]:
    """Edits that the figures do not rest on, and the correction that they do rest on if it is gone."""
    record, measured = _read_record(folder), _measured_place(_read_measures(folder))
    places = [place for place in edits.EDITABLE_OUTPUTS if place != measured and _is_edited(folder, record, place)]
    return [*places, measured] if measured and not (folder / measured).exists() else places


def save_status(folder: Path, status: Status, reason: str) -> None:
    """For a study whose images cannot be read, so that it cannot be upgraded."""
    record = _read_record(folder) | {"status": "done" if status == "no_heart" else status, "reason": reason}
    with whole_or_nothing(folder / STATE) as partial:
        partial.write_text(json.dumps(record, indent=2) + "\n")


def upgrade(folder: Path, state: State, cine: Cine) -> None:
    """Completes the state of `read_state`, and fills `history/`. It changes no file that the folder has.

    So until the caller has saved the state, the folder is still a whole one of format 1.
    """
    record, measures = _read_record(folder), _read_measures(folder)
    had_images = state.images.known
    state.images = replace(state.images, pixels=pixels_digest(cine), geometry=geometry_digest(cine))
    state.images = replace(state.images, frames=cine.pixels.shape[3], format_1_digest="")
    state.format_version = FORMAT_VERSION
    state.mark_unfinished()
    state.exported = {name: "" for name in record["exported"] if (folder / EXPORTS[name]).exists()}
    found = {name: value for name, value in measures.items() if name not in measures.get("given", {})}
    state.lv_phases = Phases(found.get("ed_frame"), found.get("es_frame"))  # which the RV shared
    for output in record["written"]:
        if not _is_edited(folder, record, output):
            for name in written.files_of(folder, output):
                written.allow_replacing(state, name, file_digest(folder / name))
    if had_images:
        _keep_automatic(folder, state, cine, record, measures)
        _keep_corrections(folder, state, cine, record, measures)


def _keep_automatic(folder: Path, state: State, cine: Cine, record: Document, measures: Document) -> None:
    """A correction in place has overwritten the automatic labels, unless `seg-nrrd/` still has them."""
    places = [SEGMENTATION]
    if record["exported"].get("seg-nrrd") in record["written"].get(SEGMENTATION, []):
        places.append(SLICER_FRAMES)
    for place in places:
        if (folder / place).exists() and not _is_edited(folder, record, place):
            labels = read_labels(folder / place, cine, check_anatomy=False)
            codes = () if _measured_place(measures) else measures.get("segmentation_flags", ())
            flags = tuple(Flag.from_dict(flag) for flag in measures.get("flags", ()) if flag["code"] in codes)
            segmentation = Segmentation(labels, cine, record["made_by"], flags)
            state.current = history.add_automatic(folder, state, segmentation).file
            return


def _keep_corrections(folder: Path, state: State, cine: Cine, record: Document, measures: Document) -> None:
    """Keeps every edit. The one that was measured becomes current, or else the only one."""
    places = edits.edited_places(folder, state)
    measured = _measured_place(measures)
    if measured and measured not in edits.EDITABLE_OUTPUTS and (folder / measured).exists():
        places.append(measured)
    chosen = places[0] if len(places) == 1 else measured
    if chosen not in places:
        return  # any edits are left for the user to choose between

    automatic = history.read(folder, state.current_version, cine)
    current = state.current
    for place in places:
        with suppress(CineError):  # an edit that cannot be read stays where it is, and the next change says why
            if place not in edits.EDITABLE_OUTPUTS:
                state.named_files[place] = ""
            edit = edits.read_edit(folder, state, place, cine, automatic)
            edits.mark_as_read(state, edit)
            if frames := history.differing_frames(edit.labels, automatic):
                segmentation = Segmentation(edit.labels, cine, record["made_by"])
                version = history.add_correction(
                    folder, state, segmentation, place, changed_frames=frames, corrected_frames=frames
                )
                current = version.file if place == chosen else current
    state.current = current


def _read_record(folder: Path) -> Document:
    return json.loads((folder / STATE).read_bytes())


def _read_measures(folder: Path) -> Document:
    """Empty if the file is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        measures = json.loads((folder / MEASURES).read_bytes())
        study_row(folder.name, measures)
        return measures
    return {}


def _measured_place(measures: Document) -> str | None:
    return measures.get("made_by", {}).get("edited_labels")


def _is_edited(folder: Path, record: Document, output: str) -> bool:
    return (folder / output).exists() and file_digest(folder / output) not in record["written"].get(output, [])


def _is_named_after(folder: Path, source: Path) -> bool:
    return comparable(folder.name) in {comparable(stem_of(Path(part))) for part in source.parts}
