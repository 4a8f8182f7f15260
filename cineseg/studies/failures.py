"""Recording why a study has no results, so that its row never shows old figures as if the run had worked."""

import errno
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cineseg.studies.folder import StudyFolder
from cineseg.studies.state import Status
from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing

BESIDE_THE_FOLDERS = ".failures"  # holds the reason for each study whose own folder could not take it


@dataclass(frozen=True)
class Failure:
    status: Status
    reason: str
    disk_full: bool = False

    @classmethod
    def from_error(cls, error: Exception, out: Path) -> "Failure":
        if isinstance(error, CineError):
            return cls("refused", " ".join(str(error).split()))
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return cls("failed", f"{out}: the disk is full. Make room and run the same command again.", disk_full=True)
        return cls("failed", " ".join(f"{type(error).__name__}: {error}".split()))


def record_failure(folder: StudyFolder, failure: Failure) -> None:
    try:
        folder.set_status(failure.status, failure.reason)
    except (OSError, CineError):
        record_beside(folder.path, failure)


def record_beside(folder: Path, failure: Failure) -> None:
    """For a folder that is read-only, or whose state is damaged. If this fails too, so will the table."""
    with suppress(OSError), whole_or_nothing(_record_of(folder)) as partial:
        partial.write_text(json.dumps({"status": failure.status, "reason": failure.reason}))


def forget_failure(folder: Path) -> None:
    _record_of(folder).unlink(missing_ok=True)


def failures_beside(out: Path) -> dict[str, Failure]:
    """By the names of the folders."""
    records = (out / BESIDE_THE_FOLDERS).glob("[!.]*")
    return {path.name: Failure(**json.loads(path.read_bytes())) for path in records}


def _record_of(folder: Path) -> Path:
    return folder.parent / BESIDE_THE_FOLDERS / folder.name
