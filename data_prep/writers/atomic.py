"""Files that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_PREFIX = ".partial-"


@contextmanager
def whole_or_nothing(path: str | Path) -> Iterator[Path]:
    """Gives a hidden path to write to, which takes the place of `path` once the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())  # a full disk may show only now
        move_into_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in which to prepare several files, before any of them is moved into `parent`."""
    # Not by `tempfile`: on Windows its files are for their owner only, and stay so when they are moved.
    folder = parent / f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)  # what is left goes with the next run


def move_into_place(new: Path, path: Path) -> None:
    """Windows replaces no file that a program, such as Excel, has open."""
    try:
        new.replace(path)
    except PermissionError as error:
        raise PermissionError(
            f"{path}: cannot be replaced ({error.strerror}). Close it in any other program, and run the command again."
        ) from error


def remove_partial_files(folder: Path) -> None:
    """Removes what a killed process left behind."""
    for path in folder.glob(f"{PARTIAL_PREFIX}*"):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
