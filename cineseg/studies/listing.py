"""An index of the studies in a results folder, which other processes may be adding to."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from cineseg.studies.folder import StudyFolder
from cineseg.studies.layout import COHORT_FILES, EXPORTS, HISTORY, LOCK, SEGMENTATION, STATE, comparable
from cineseg.studies.state import Images, State
from data_prep.cine import CineError


class FolderInTheWayError(CineError):
    """A study's name is that of a folder with results, but without a state that says whose they are."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(message)
        self.path = path


class Listing:
    """Each `study.json` is read once, and again only when a search finds it, so 10,000 studies stay quick.

    Attributes:
        states: By the folders' names, as they were last read; without the versions, outputs and row, to save memory.
        format_1: The names of those whose images only a format-1 digest describes.
    """

    def __init__(self, out: Path) -> None:
        self.out = out
        self.states: dict[str, State] = {}
        self.format_1: set[str] = set()
        self._listed: set[str] = set()
        self._spellings: dict[str, str] = {}  # of every name in `out`, by `comparable`
        self._names_by_term: dict[str, set[str]] = defaultdict(set)
        self._refresh()
        # Without the lock, another process may have made a folder but not yet its state. So `locked` looks again.
        self._maybe_unfinished = self._listed - self.states.keys()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """While it is held, no other process claims a name. It is taken before a study's own lock, never after."""
        self.out.mkdir(parents=True, exist_ok=True)
        with FileLock(self.out / LOCK):
            self._refresh()
            self.open(self._maybe_unfinished)
            self._maybe_unfinished = set()
            yield

    def find(self, *terms: str) -> list[StudyFolder]:
        """The folders with any of these sources, keys or digests of images, as they are on disk now."""
        names = {name for term in terms for name in self._names_by_term.get(term, ())}
        return [folder for folder in self.open(names) if _terms(folder.state.images).intersection(terms)]

    def open(self, names: Iterable[str]) -> list[StudyFolder]:
        """These folders as they are on disk now, without any that was renamed or removed meanwhile."""
        folders = []
        for name in sorted(names):
            with suppress(CineError):
                folders.append(self.add(StudyFolder(self.out / name)))
        return folders

    def is_free(self, name: str) -> bool:
        """Whether a new study may have this name. A folder of the user's will do, unless it holds results."""
        holder = self._spellings.get(comparable(name))
        if holder is None:
            return comparable(name) not in COHORT_FILES
        path = self.out / holder
        if holder != name or holder in self.states or not path.is_dir():
            return False
        if (path / STATE).exists():
            try:
                self.add(StudyFolder(path))
            except CineError as error:
                raise FolderInTheWayError(path, str(error)) from error
            return False
        if any((path / output).exists() for output in (SEGMENTATION, HISTORY, *EXPORTS.values())):
            message = f"{path}: holds results, but no {STATE}. Move it away, or use another --out."
            raise FolderInTheWayError(path, message)
        return True

    def add(self, folder: StudyFolder) -> StudyFolder:
        """Also for a folder whose images or name have changed."""
        name, images = folder.name, folder.state.images
        self.remove(name)
        self.states[name] = replace(folder.state, automatic=[], corrections=[], undo=[], redo=[], written={}, row=None)
        self._spellings[comparable(name)] = name
        self._listed.add(name)
        if folder.state.labels_file is None:
            for term in _terms(images):
                self._names_by_term[term].add(name)
            if images.format_1_digest:
                self.format_1.add(name)
        return folder

    def remove(self, name: str) -> None:
        self.states.pop(name, None)
        self._spellings.pop(comparable(name), None)
        self.format_1.discard(name)
        self._listed.discard(name)

    def _refresh(self) -> None:
        listed = set(os.listdir(self.out)) if self.out.is_dir() else set()  # noqa: PTH208 - several times faster
        for name in self._listed - listed:
            self.remove(name)
        for name in listed - self._listed:
            self._spellings[comparable(name)] = name
            with suppress(CineError):
                self.add(StudyFolder(self.out / name))
        self._listed = listed


def _terms(images: Images) -> set[str]:
    return {images.source, images.key, images.pixels, images.format_1_digest} - {""}
