"""The cines that the server offers, and the ids of them and their frames. Each is a study in the app's `labels/`."""

import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

from cineseg.label.conversion import FACTS, load_converted, save_converted
from cineseg.label.folder import AppFolder, read_json, write_json
from cineseg.studies import Catalogue, StudyFolder
from cineseg.studies.digests import digest, pixels_digest
from cineseg.studies.images import Input
from cineseg.studies.layout import MAX_NAME_BYTES, UNFIT_FOR_A_FOLDER, is_output
from cineseg.studies.state import ReadOptions, State
from data_prep.cine import Cine, CineError
from data_prep.readers import Study, find_studies, read_cine
from data_prep.readers.image_files import SUFFIX
from data_prep.writers import whole_or_nothing

FRAME_ID = re.compile(r"(.+)@(\d+)")


@dataclass(frozen=True)
class Entry:
    """One cine: the name of its study, and a digest of its pixels and geometry under which it is cached."""

    name: str
    digest: str
    frames: int

    @classmethod
    def of(cls, study: StudyFolder) -> "Entry":
        images = study.state.images
        return cls(study.name, digest(images.pixels, images.geometry), images.frames)


@dataclass(frozen=True)
class Sample:
    """What an image id names: a whole cine, `NAME`, or one frame of it as a 3D volume, `NAME@007`."""

    entry: Entry
    frame: int | None = None

    @property
    def id(self) -> str:
        return self.entry.name if self.frame is None else f"{self.entry.name}@{self.frame:03}"

    @property
    def frames(self) -> list[int]:
        return list(range(self.entry.frames)) if self.frame is None else [self.frame]


def find_inputs(studies: Path, app: AppFolder) -> list[Study]:
    """The studies in the user's folder, and the uploads. Each image file is labelled on its own."""

    def is_ours(file: Path) -> bool:
        return is_output(file) or app.root in file.parents

    found = find_studies(studies.resolve(), ignore=is_ours, join_files=False)
    uploads = find_studies(sorted(app.uploads.glob("[!.]*")), join_files=False)
    return [study for study in found if study.files] + uploads


class OfferedCines:
    """The studies whose images were there when the server started. Its processes share the list through the cache."""

    def __init__(self, folder: AppFolder) -> None:
        self.folder = folder
        self._list = folder.cache / "offered.json"
        self._entries = {stored["name"]: Entry(**stored) for stored in read_json(self._list, [])}
        self.read = lru_cache(maxsize=2)(self._read)

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, entry in sorted(self._entries.items())]

    def all_frames(self) -> list[Sample]:
        return [Sample(entry, frame) for entry in self.entries for frame in range(entry.frames)]

    def study(self, entry: Entry) -> StudyFolder:
        return StudyFolder(self.folder.labels / entry.name)

    def find(self, image_id: str) -> Sample:
        if entry := self._named(image_id):
            return Sample(entry)
        match = FRAME_ID.fullmatch(image_id)
        if not match or not (entry := self._named(match[1])):
            raise CineError(f"{image_id!r} is no cine or frame here. /datastore/?output=all lists them.")
        if int(match[2]) >= entry.frames:
            raise CineError(f"{image_id}: {entry.name} has frames 0 to {entry.frames - 1}.")
        return Sample(entry, int(match[2]))

    def scan(
        self,
        inputs: list[Study],
        series: tuple[int, ...] | None = None,
        progress: Callable[[list[Study]], Iterable[Study]] = iter,
    ) -> list[str]:
        """Offers these studies, converting those that are DICOM. Returns why each of the others was refused."""
        catalogue = Catalogue(self.folder.labels, inputs)
        self._entries, refusals, copies = {}, [], set()
        for study in progress(inputs):
            try:
                placed = catalogue.place(study, ReadOptions(series))
                if study.is_dicom:
                    copies.add(copy := self._converted_copy(placed.folder))
                    if not (copy / FACTS).exists():
                        save_converted(placed.cine or placed.folder.read_images().cine, copy)
                self._entries[placed.folder.name] = Entry.of(placed.folder)
            except CineError as error:
                refusals.append(str(error))
        self._save()
        for stale in set(self.folder.cache.glob("dicom/*")) - copies:
            shutil.rmtree(stale)
        return refusals

    def add(self, image_id: str, file: Path) -> Entry:
        """Keeps a copy of an uploaded image. A name is never given to other images."""
        if not (suffix := SUFFIX.search(file.name)):
            raise CineError("Only NIfTI and NRRD can be added. Put DICOM into the studies' folder, and restart.")
        name, cine = _fit_for_a_folder(image_id), read_cine(file)
        if not name or len(name.encode()) > MAX_NAME_BYTES:
            raise CineError(f"An image's id has 1 to {MAX_NAME_BYTES} characters.")
        if (entry := self._named(name)) and self.study(entry).state.images.pixels == pixels_digest(cine):
            return entry
        catalogue, copy = Catalogue(self.folder.labels), self.folder.uploads / f"{name}{suffix[0]}"
        if FRAME_ID.fullmatch(name) or not catalogue.is_free(name) or copy.exists():
            raise CineError(f"{image_id}: that id is taken, or is one of a frame. Give the image another.")
        with whole_or_nothing(copy) as partial:
            shutil.copyfile(file, partial)
        try:
            (study,) = find_studies(copy)
            self._entries[name] = Entry.of(catalogue.add(name, State(Input(study).read(ReadOptions()).images)))
        except CineError:
            copy.unlink()
            raise
        self._save()
        return self._entries[name]

    def _named(self, name: str) -> Entry | None:
        return self._entries.get(name) or self._entries.get(_fit_for_a_folder(name))

    def _converted_copy(self, study: StudyFolder) -> Path:
        return self.folder.cache / "dicom" / study.state.images.stamp

    def _save(self) -> None:
        write_json([asdict(entry) for entry in self.entries], self._list)

    def _read(self, entry: Entry) -> Cine:
        study = self.study(entry)
        if study.state.images.is_dicom:
            return load_converted(self._converted_copy(study))
        try:
            return study.read_images().cine
        except CineError as error:
            source = study.state.images.source
            raise CineError(f"{source}: has changed since the server started. Restart the server.") from error


def _fit_for_a_folder(name: str) -> str:
    """Slicer names an upload after its volume, such as "5: cine", and goes on asking for it by that name."""
    return UNFIT_FOR_A_FOLDER.sub("_", name)
