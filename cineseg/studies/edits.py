"""Finding and reading the labels that a person has saved in a study's folder.

An edit has one of three places: `segmentation.nii.gz`, `seg-nrrd`, or a file or folder that the user has named.
Nothing is stored here: `change.py` makes an edit a correction, and `history.py` stores it.
"""

from dataclasses import dataclass
from pathlib import Path

from cineseg.studies import written
from cineseg.studies.digests import file_digest
from cineseg.studies.history import Labels
from cineseg.studies.layout import EXPORTS, SEGMENTATION, SLICER_FRAMES
from cineseg.studies.state import State
from data_prep.cine import Cine
from data_prep.readers.image_files import is_image_file
from data_prep.readers.labels import read_labels, seg_nrrd_name

EDITABLE_OUTPUTS = (SEGMENTATION, SLICER_FRAMES)


@dataclass(frozen=True)
class Edit:
    """The whole cine's labels as a place has them, and the digest of each file from before it was read."""

    place: str
    labels: Labels
    digests: dict[str, str]


def edited_places(folder: Path, state: State) -> list[str]:
    """The places that have changed since cineseg last wrote or read them."""
    places = [output for output in EDITABLE_OUTPUTS if _edited_files(folder, state, output)]
    for name, digest in state.named_files.items():
        if (folder / name).exists() and file_digest(folder / name) != digest:
            places.append(name)
    return places


def removed_places(folder: Path, state: State) -> list[str]:
    """The places that cineseg has written or read, and that are gone."""
    outputs = [output for output in EDITABLE_OUTPUTS if written.recorded_files_of(state, output)]
    return [place for place in (*outputs, *state.named_files) if not (folder / place).exists()]


def unnamed_files(folder: Path, state: State) -> list[str]:
    """The image files that a person has saved in the folder, and never named to `measure`."""
    known = {SEGMENTATION, *EXPORTS.values(), *state.named_files}
    names = [path.name for path in sorted(folder.glob("[!.]*")) if is_image_file(path)]
    return [name for name in names if name not in known and ".edited-" not in name]


def read_edit(folder: Path, state: State, place: str, cine: Cine, current: Labels) -> Edit:
    path = folder / place
    if place == SLICER_FRAMES:
        digests = {name: file_digest(folder / name) for name in _edited_files(folder, state, place)}
    else:
        digests = {place: file_digest(path)}
    if not path.is_dir():
        return Edit(place, read_labels(path, cine, before_edit=current), digests)

    labels = current.copy(order="F")
    for frame in range(labels.shape[3]):
        name = _frame_file(place, frame)
        if place != SLICER_FRAMES or name in digests:
            before = current[..., frame : frame + 1]
            labels[..., frame] = read_labels(folder / name, cine, single_frame=True, before_edit=before)[..., 0]
    return Edit(place, labels, digests)


def mark_as_read(state: State, edit: Edit) -> None:
    """From now on the edit does not count as new, and an output that holds it may be written again."""
    if edit.place not in EDITABLE_OUTPUTS:
        state.named_files |= edit.digests
        return
    for name, digest in edit.digests.items():
        written.allow_replacing(state, name, digest)
    if edit.place == SLICER_FRAMES:
        state.exported["seg-nrrd"] = ""


def skip_unreadable(folder: Path, state: State, place: str) -> None:
    """An output that holds the edit is renamed when it is written again. A named file is left as it is."""
    if place == SLICER_FRAMES:
        state.exported["seg-nrrd"] = ""
    elif place != SEGMENTATION:
        state.named_files[place] = file_digest(folder / place)


def forget(state: State, place: str) -> None:
    state.named_files.pop(place, None)
    for name in written.recorded_files_of(state, place):
        del state.written[name]


def _frame_file(place: str, frame: int) -> str:
    return f"{place}/{seg_nrrd_name(frame)}"


def _edited_files(folder: Path, state: State, output: str) -> list[str]:
    if output != SLICER_FRAMES:
        names = [output]
    elif (folder / output).is_dir():
        names = [_frame_file(output, frame) for frame in range(state.images.frames)]
    else:
        names = []
    return [name for name in names if written.is_edited(folder, state, name)]
