"""The app's own folder, which is all that the server writes to."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing

FORMAT_VERSION = 2
FORMAT_1_INDEX = "cines.json"


class AppFolder:
    """`labels` is a results folder, with a study for each cine.

    `cache` holds only what can be made again. It is hidden so that its images are never taken for studies.
    """

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.marker, self.labels = self.root / "app.json", self.root / "labels"
        self.uploads, self.models, self.cache = self.root / "uploads", self.root / "models", self.root / ".cache"

    def claim(self) -> None:
        """Makes the folder, unless it holds files that are not the app's, and keeps other servers out of it."""
        is_an_app_folder = self.marker.exists() or (self.root / FORMAT_1_INDEX).exists()
        if any(self.root.glob("*")) and not is_an_app_folder:
            raise CineError(f"{self.root}: holds files, but no {self.marker.name}. Name another folder with --app.")
        try:
            if not self.marker.exists():
                write_json({"format_version": FORMAT_VERSION}, self.marker)
            self.cache.mkdir(exist_ok=True)
            self._lock = FileLock(self.cache / "lock")
            self._lock.acquire(timeout=0)
        except Timeout as error:
            raise CineError(f"{self.root}: another server is using it. Stop that, or name another --app.") from error
        except OSError as error:
            raise CineError(f"{self.root}: cannot be written ({error.strerror}). Name another with --app.") from error

    def release(self) -> None:
        self._lock.release()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.cache) as name:
            yield Path(name)


def read_json(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else default
    except ValueError as error:
        raise CineError(f"{path}: is damaged ({error}). Restore it.") from error


def write_json(content: Any, path: Path) -> None:
    with whole_or_nothing(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
