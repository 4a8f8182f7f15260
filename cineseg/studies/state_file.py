"""Reading and writing `study.json`."""

import json
from dataclasses import asdict
from pathlib import Path

from cineseg.studies import format_1
from cineseg.studies.layout import STATE
from cineseg.studies.state import FORMAT_VERSION, State
from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing


def load_state(folder: Path) -> State:
    """Writes nothing, so a format-1 folder stays one until `StudyFolder.change` upgrades it."""
    path = folder / STATE
    try:
        stored = json.loads(path.read_bytes())
        if "format_version" not in stored:
            return format_1.read_state(folder, stored)
        if stored["format_version"] == FORMAT_VERSION:
            return State.from_dict(stored)
    except OSError as error:
        raise CineError(f"{path}: cannot be read ({error.strerror}). Restore it, or move its folder away.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise CineError(f"{path}: is damaged. Restore it, or move its folder away.") from error
    raise CineError(f"{path}: has format {stored['format_version']}, which a newer cineseg wrote. Upgrade cineseg.")


def save_state(folder: Path, state: State) -> None:
    with whole_or_nothing(folder / STATE) as partial:
        partial.write_text(json.dumps(asdict(state), indent=2) + "\n")
