"""Gives each study its folder in a results folder: for `segment`, `measure` and the MONAI Label app alike."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cineseg.studies import recognition
from cineseg.studies.digests import digest
from cineseg.studies.folder import StudyFolder
from cineseg.studies.images import Input, Reading
from cineseg.studies.layout import STATE, comparable
from cineseg.studies.listing import Listing
from cineseg.studies.state import ReadOptions, State
from data_prep.cine import Cine, CineError
from data_prep.readers import Study
from data_prep.readers.folders import exists

CODE_LENGTH = 6  # of the code that tells two studies with a duplicate name apart


@dataclass(frozen=True)
class Placed:
    """A study's folder. `cine` is None if the input files are unchanged, and so were not read."""

    folder: StudyFolder
    cine: Cine | None
    note: str = ""


class NeedsIdError(CineError):
    """The study has no id that it can use, so it gets no folder and no row."""


class Catalogue:
    """A study keeps its folder for as long as its images are the same, and never gets another study's.

    Args:
        inputs: All studies of this run.
        ids: The name that each study's folder must have, by its key.
    """

    def __init__(self, out: Path, inputs: Iterable[Study] = (), ids: Mapping[str, str] | None = None) -> None:
        self.out, self._listing, self._ids = out, Listing(out), ids or {}
        self._run_inputs = {str(study.path) for study in inputs}

    def place(self, study: Study, given: ReadOptions) -> Placed:
        """The folder of the study with these images, or else a new one. `given` overrides what the study remembers."""
        listing, files = self._listing, Input(study)
        if folder := recognition.find_unchanged(listing, files, given):
            if self._needs_id(folder, study):
                with listing.locked():
                    self._give_id(folder, study)
            return Placed(folder, None)

        # The first search reads the images, which is too slow to do under the lock. The second sees new folders.
        match = recognition.find_by_images(listing, files, given, self._run_inputs)
        files.read(given.over(match.folder.state.read_options) if match else given)
        with listing.locked():
            match = recognition.find_by_images(listing, files, given, self._run_inputs)
            reading = files.read(given.over(match.folder.state.read_options) if match else given)
            folder = match.folder if match else self._placeholder(study)
            folder = folder or self._create(study, State(reading.images, read_options=reading.options))
            folder.set_images(reading, match.cine if match else None)
            listing.add(folder)
            self._give_id(folder, study)
            note = "" if match else self._note_replaced_input(study, folder)
        return Placed(folder, reading.cine, note)

    def place_unreadable(self, study: Study) -> StudyFolder:
        """The folder whose row is to give the reason: the latest of this input, or else one that holds nothing."""
        with self._listing.locked():
            likely = self._listing.find(str(study.path), study.key)
            own = [folder for folder in likely if recognition.is_last_known_input(folder, study)]
            folder = max(own, key=lambda folder: (folder.path / STATE).stat().st_mtime_ns, default=None)
            folder = folder or self._placeholder(study) or self._create(study, State(Input(study).unread()))
            self._give_id(folder, study)
            return folder

    def place_labels(self, labels: Study, labels_digest: str, reading: Reading) -> StudyFolder:
        """The folder of a file of labels from elsewhere. `reading` is of its images, or of the file if it has none."""
        path = str(labels.path)
        with self._listing.locked():
            same = self._listing.open(
                [
                    name
                    for name, state in self._listing.states.items()
                    if recognition.is_same_label_file(state, path, labels_digest, reading)
                ]
            )
            folder = same[0] if same else self._create(labels, State(reading.images, labels_file=path))
            folder.set_images(reading, None)
            return folder

    def add(self, name: str, state: State) -> StudyFolder:
        """A new study under exactly this name."""
        with self._listing.locked():
            if not self._listing.is_free(name):
                raise CineError(f"{self.out / name}: belongs to another study. Choose another name.")
            return self._listing.add(StudyFolder.create(self.out / name, state))

    def is_free(self, name: str) -> bool:
        return self._listing.is_free(name)

    def _placeholder(self, study: Study) -> StudyFolder | None:
        """The folder that holds only the reason why this input could not be read before."""
        likely = self._listing.find(str(study.path), study.key)
        folders = [folder for folder in likely if folder.state.images.source == str(study.path)]
        folders += [folder for folder in likely if recognition.is_last_known_input(folder, study)]
        for folder in self._listing.open([self._ids.get(study.key, study.name)]):
            if not folder.state.labels_file and not exists(folder.state.images.source):
                folders.append(folder)
        return next((folder for folder in folders if not folder.state.images.known), None)

    def _create(self, study: Study, state: State) -> StudyFolder:
        if new_id := self._ids.get(study.key):
            self._check_id_is_free(new_id, study)
            name, state = new_id, replace(state, has_id=True)
        elif any(other.has_id for other in self._listing.states.values()):
            raise NeedsIdError(f"{study.path}: is new to {self.out}, whose studies have ids. Give it one with --ids.")
        else:
            name, attempt = study.name, 0
            while not self._listing.is_free(name):
                attempt += 1
                name = f"{study.name}-{digest(state.images.pixels or study.key, attempt)[:CODE_LENGTH]}"
        return self._listing.add(StudyFolder.create(self.out / name, state))

    def _note_replaced_input(self, study: Study, new: StudyFolder) -> str:
        earlier = [folder for folder in self._listing.find(str(study.path)) if folder.name != new.name]
        for folder in earlier:
            with suppress(OSError):
                folder.forget_refusal()
        if not earlier:
            return ""
        names = ", ".join(folder.name for folder in earlier)
        return f"This path held other images before. Their results stay in {names}."

    def _needs_id(self, folder: StudyFolder, study: Study) -> bool:
        return study.key in self._ids and not (folder.state.has_id and folder.name == self._ids[study.key])

    def _give_id(self, folder: StudyFolder, study: Study) -> None:
        if not self._needs_id(folder, study):
            return
        new_id = self._ids[study.key]
        if comparable(new_id) != comparable(folder.name):
            self._check_id_is_free(new_id, study)
        self._listing.remove(folder.name)
        try:
            folder.set_id(new_id)
        finally:
            self._listing.add(folder)

    def _check_id_is_free(self, new_id: str, study: Study) -> None:
        if not self._listing.is_free(new_id):
            raise NeedsIdError(f"{self.out / new_id}: belongs to another study. Give {study.name} another id.")
