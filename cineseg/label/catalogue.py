"""The cines on offer, and the ids of them and their frames."""

import re
import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

from cineseg.label.conversion import FACTS, load_converted, save_converted
from cineseg.label.folder import AppFolder, read_json, write_json
from cineseg.studies.ids import MAX_NAME_BYTES, UNFIT_FOR_A_FOLDER
from cineseg.studies.record import cine_digest, input_digest, is_output
from data_prep.cine import Cine, CineError
from data_prep.readers import Study, find_studies, read_cine
from data_prep.readers.image_files import SUFFIX
from data_prep.writers import whole_or_nothing


@dataclass(frozen=True)
class Entry:
    """One cine. Its labels are filed under `name`, which stays with its pixels wherever they are moved.

    Attributes:
        source: The image file; None for DICOM, which is read from its converted copy.
        stamp: Of the files' sizes and times. While it holds, they need not be read again.
        digest: Of the pixels and geometry.
        present: False for a cine that is gone, but whose labels keep its name taken.
    """

    name: str
    source: str | None
    stamp: str
    digest: str
    frames: int
    present: bool = True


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


class Catalogue:
    def __init__(self, folder: AppFolder) -> None:
        self.folder = folder
        self._known = {stored["name"]: Entry(**stored) for stored in read_json(folder.index, [])}
        self.read = lru_cache(maxsize=2)(self._read)

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, entry in sorted(self._known.items()) if entry.present]

    def all_frames(self) -> list[Sample]:
        return [Sample(entry, frame) for entry in self.entries for frame in range(entry.frames)]

    def find(self, image_id: str) -> Sample:
        if entry := self._present(image_id):
            return Sample(entry)
        match = re.fullmatch(r"(.+)@(\d+)", image_id)
        if not match or not (entry := self._present(match[1])):
            raise CineError(f"{image_id!r} is no cine or frame here. /datastore/?output=all lists them.")
        if int(match[2]) >= entry.frames:
            raise CineError(f"{image_id}: {entry.name} has frames 0 to {entry.frames - 1}.")
        return Sample(entry, int(match[2]))

    def scan(
        self, studies: Path, series: Collection[int] = (), progress: Callable[[list[Study]], Iterable[Study]] = iter
    ) -> list[str]:
        """Lists the studies and the uploads anew, converting DICOM. Returns why each of the others was refused."""
        found = find_studies(studies.resolve(), ignore=lambda file: is_output(file) or self.folder.root in file.parents)
        found = [study for study in found if study.files] + find_studies(sorted(self.folder.uploads.glob("[!.]*")))
        by_stamp = {entry.stamp: entry for entry in self._known.values()}
        entries, refusals = [], []
        for study in progress(found):
            stamp = input_digest(study, sorted(series))
            try:
                if not (entry := by_stamp.get(stamp)) or not (entry.source or (self._copy(entry) / FACTS).exists()):
                    entry = self._describe(study, stamp, study.read(series=series))
                entries.append(replace(entry, present=True))
            except CineError as error:
                refusals.append(str(error))
        self._file(entries)
        return refusals

    def add(self, image_id: str, file: Path) -> Entry:
        """Keeps a copy of an uploaded image. A name is never given to other images."""
        if not (suffix := SUFFIX.search(file.name)):
            raise CineError("Only NIfTI and NRRD can be added. Put DICOM into the studies' folder, and restart.")
        name, cine = _fit_for_a_folder(image_id), read_cine(file)
        if not name or len(name.encode()) > MAX_NAME_BYTES:
            raise CineError(f"An image's id has 1 to {MAX_NAME_BYTES} characters.")
        if (entry := self._present(name)) and entry.digest == cine_digest(cine):
            return entry
        copy = self.folder.uploads / f"{name}{suffix[0]}"
        if re.search(r"@\d+$", name) or name.casefold() in map(str.casefold, self._known) or copy.exists():
            raise CineError(f"{image_id}: that id is taken, or is one of a frame. Give the image another.")
        with whole_or_nothing(copy) as partial:
            shutil.copyfile(file, partial)
        (study,) = find_studies(copy)
        self._known[name] = self._describe(replace(study, name=name), input_digest(study, []), cine)
        self._save()
        return self._known[name]

    def _present(self, name: str) -> Entry | None:
        entry = self._known.get(name) or self._known.get(_fit_for_a_folder(name))
        return entry if entry and entry.present else None

    def _copy(self, entry: Entry) -> Path:
        return self.folder.cache / "dicom" / entry.stamp

    def _describe(self, study: Study, stamp: str, cine: Cine) -> Entry:
        source = None if study.is_dicom else str(study.path)
        entry = Entry(study.name, source, stamp, cine_digest(cine), cine.pixels.shape[3])
        if study.is_dicom:
            save_converted(cine, self._copy(entry))
        return entry

    def _file(self, entries: list[Entry]) -> None:
        """Gives each cine the name that its labels are under, and never that of another cine's labels."""
        labelled = [entry for entry in self._known.values() if any((self.folder.labels / entry.name).glob("*/*"))]
        filed = {entry.name.casefold(): replace(entry, present=False) for entry in labelled}
        unnamed = []
        # Of two copies of a cine, the one that was labelled has the first claim.
        for entry in sorted(entries, key=lambda entry: entry.name.casefold() not in filed):
            earlier = [old.name for old in filed.values() if old.digest == entry.digest and not old.present]
            if earlier:
                name = entry.name if entry.name in earlier else earlier[0]
                filed[name.casefold()] = replace(entry, name=name)
            else:
                unnamed.append(entry)
        for entry in unnamed:
            name = f"{entry.name}-{entry.stamp[:6]}" if entry.name.casefold() in filed else entry.name
            filed[name.casefold()] = replace(entry, name=name)
        self._known = {entry.name: entry for entry in filed.values()}
        self._save()
        for stale in {*self.folder.cache.glob("dicom/*")} - {self._copy(entry) for entry in self.entries}:
            shutil.rmtree(stale)

    def _save(self) -> None:
        write_json([asdict(entry) for _, entry in sorted(self._known.items())], self.folder.index)

    def _read(self, entry: Entry) -> Cine:
        cine = read_cine(entry.source) if entry.source else load_converted(self._copy(entry))
        if cine_digest(cine) != entry.digest:
            raise CineError(f"{entry.source or entry.name}: has changed since the server started. Restart the server.")
        return cine


def _fit_for_a_folder(name: str) -> str:
    """Slicer names an upload after its volume, such as "5: cine", and goes on asking for it by that name."""
    return UNFIT_FOR_A_FOLDER.sub("_", name)
