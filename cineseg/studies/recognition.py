"""Whether an input is a study that a results folder already has.

It must have the folder's pixels (`images.identities`), since a path can hold another patient tomorrow, and some
anonymisers give all patients the same UIDs and ids. Paths and DICOM keys only suggest which options to read with, and
tell an input that has moved from a second copy (`_is_second_copy`). A file of labels has its own rule
(`is_same_label_file`).
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cineseg.studies.folder import StudyFolder
from cineseg.studies.images import Input, Reading, are_same, identities
from cineseg.studies.listing import Listing
from cineseg.studies.state import ReadOptions, State
from data_prep.cine import Cine, CineError
from data_prep.readers import Study
from data_prep.readers.folders import exists, is_file

NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Match:
    """A study's folder, and its images as they were read for it."""

    folder: StudyFolder
    cine: Cine


def find_unchanged(listing: Listing, files: Input, given: ReadOptions) -> StudyFolder | None:
    """The folder whose input files and options are as they were, found without reading any images."""
    for folder in listing.find(str(files.study.path)):
        if folder.state.images.stamp == files.stamp(given.over(folder.state.read_options)):
            return folder
    return None


def find_by_images(listing: Listing, files: Input, given: ReadOptions, run_inputs: Collection[str]) -> Match | None:
    """The folder with the input's images. `run_inputs` are the paths of all studies in this run."""
    study = files.study
    likely = listing.find(str(study.path), study.key)

    # 1. Read with the options that a likely study remembers.
    for folder in [*likely, *_moved_format_1(listing)]:
        if folder.state.read_options == NO_OPTIONS:
            continue
        try:
            cine = files.read(folder.state.read_options).cine
        except CineError:
            if given.series is None and is_last_known_input(folder, study):
                raise  # or else the automatic choice would take the place of the user's series
            continue
        if are_same(folder.state.images, cine) and not _is_second_copy(folder, study, run_inputs):
            return Match(folder, cine)

    # 2. Read without options, for a study that is being given its first.
    may_have_had_none = listing.format_1 or any(folder.state.read_options == NO_OPTIONS for folder in likely)
    if given != NO_OPTIONS and may_have_had_none:
        with suppress(CineError):
            if match := _find_by_pixels(listing, files.read(NO_OPTIONS), study, run_inputs):
                return match

    # 3. Read as the user asks.
    return _find_by_pixels(listing, files.read(given), study, run_inputs)


def is_last_known_input(folder: StudyFolder, study: Study) -> bool:
    """Whether all that is known without the pixels says that `study` is the folder's input."""
    images = folder.state.images
    if images.source == str(study.path):
        return images.key == study.key or bool(images.format_1_digest)  # format 1 had other keys
    return images.key == study.key and not exists(images.source)


def is_same_label_file(state: State, path: str, labels_digest: str, reading: Reading) -> bool:
    """Whether a folder is that of the file of labels at `path`, whose images are those of `reading`.

    Several readers may label the same images, so here the file is the study: its path, or its content if it has
    moved. Only other images than before make it another.
    """
    if state.labels_file is None:
        return False
    has_moved = state.labels_digest == labels_digest and not exists(state.labels_file)
    both_have_images = state.images.source != state.labels_file and reading.images.source != path
    has_other_images = both_have_images and not are_same(state.images, reading.cine)
    return (state.labels_file == path or has_moved) and not has_other_images


def _find_by_pixels(listing: Listing, reading: Reading, study: Study, run_inputs: Collection[str]) -> Match | None:
    """Of several folders with these images, the one of this path comes first, then the one of this name."""
    folders = listing.find(*identities(reading.cine, with_format_1=bool(listing.format_1)))
    folders.sort(key=lambda folder: (folder.state.images.source != str(study.path), folder.name != study.name))
    for folder in folders:
        if not _is_second_copy(folder, study, run_inputs):
            return Match(folder, reading.cine)
    return None


def _is_second_copy(folder: StudyFolder, study: Study, run_inputs: Collection[str]) -> bool:
    """`study` has the folder's images. It gets a folder of its own only if it is a copy beside the folder's input."""
    images = folder.state.images
    if images.source == str(study.path):
        return False

    # A cohort that was copied to another disk keeps its folders, even though the original is still there.
    has_same_key_or_name = images.key == study.key or Path(images.source).name == study.path.name
    original_is_in_this_run = images.source in run_inputs
    if has_same_key_or_name and not original_is_in_this_run:
        return False

    # If the original is gone, the input was moved or renamed.
    return _is_still_at_its_source(folder)


def _is_still_at_its_source(folder: StudyFolder) -> bool:
    images = folder.state.images
    source = Path(images.source)
    if is_file(source) and Input(Study("", source, images.key)).stamp(folder.state.read_options) == images.stamp:
        return True
    try:
        folder.read_images()
    except CineError:
        return False
    return True


def _moved_format_1(listing: Listing) -> list[StudyFolder]:
    """Neither their path nor their key finds them, and their digest depends on their options."""
    with_options = [name for name in listing.format_1 if listing.states[name].read_options != NO_OPTIONS]
    moved = [name for name in with_options if not exists(listing.states[name].images.source)]
    return listing.open(moved)
