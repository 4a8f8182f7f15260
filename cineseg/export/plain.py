"""A bundle as it is, in a folder where the user can edit it."""

from pathlib import Path

from cineseg.export.destination import new_outputs
from cineseg.workflow.bundle_files import CODE, COPIED, WEIGHTS, copy_parts


def copy_bundle(source: Path, out: Path) -> Path:
    """Copies the bundle to `out/<name>`, without what its runs have left there, and returns that folder."""
    with new_outputs(out, source.name) as staged:
        copy_parts(source, staged / source.name, (*COPIED, *CODE, WEIGHTS))
    return out / source.name
