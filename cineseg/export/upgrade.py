"""Brings a bundle of an older cineseg up to date, so that `monai.bundle run` can run it."""

import itertools
import os
from pathlib import Path
from pydoc import locate
from typing import Any, NamedTuple

from cineseg.export.code import carries_code, copy_code
from cineseg.export.configs import read_json, write_json
from cineseg.export.destination import new_outputs
from cineseg.export.requirements import pinned_versions, requirements_text
from cineseg.workflow.bundle_files import (
    CARRIED_PACKAGES,
    METADATA,
    REQUIREMENTS,
    config_files,
    copy_definition,
    copy_parts,
    files_of,
    outdated_configs,
)
from cineseg.workflow.renamed import TARGET
from data_prep.cine import CineError
from data_prep.writers.atomic import partial_folder

ORIGINALS = "before-upgrade"


class Upgrade(NamedTuple):
    """`originals` is the folder with a copy of all that was replaced."""

    configs: list[Path]
    code_replaced: bool
    originals: Path


def upgrade_bundle(bundle: Path) -> Upgrade | None:
    """Renames what the configs name, and replaces the code that an exported bundle carries. None if all is current."""
    configs = list(outdated_configs(bundle))
    if not configs and not carries_code(bundle):
        return None
    with partial_folder(bundle) as current:
        write_current_copy(bundle, current)
        code_replaced = carries_code(bundle) and _code_of(bundle) != _code_of(current)
        if not configs and not code_replaced:
            return None
        _check_targets(bundle, current)

        files = [*configs, METADATA, Path(REQUIREMENTS)] if code_replaced else configs
        packages = CARRIED_PACKAGES if code_replaced else ()
        originals = _free_name(bundle)
        with new_outputs(bundle, originals.name) as staged:
            copy_parts(bundle, staged / originals.name, ["configs", *files])
        for file in files:
            (current / file).replace(bundle / file)
        # `cineseg` comes last, so a run that is killed before then still finds old code, and can be repeated.
        for package in packages:
            if (bundle / package).exists():
                (bundle / package).rename(originals / package)
            (current / package).rename(bundle / package)
    return Upgrade(configs, code_replaced, originals)


def write_current_copy(source: Path, target: Path) -> None:
    """Copies all of a bundle but its weights, with today's names and, if it carries cineseg's code, today's code."""
    copy_definition(source, target)
    if carries_code(source):
        make_self_contained(target)
    else:
        copy_parts(source, target, (*CARRIED_PACKAGES, REQUIREMENTS))


def make_self_contained(bundle: Path) -> dict[str, Any]:
    """Adds cineseg's code, and lists the needed packages at the versions installed now. Returns the new metadata."""
    metadata = read_json(bundle / METADATA)
    metadata |= pinned_versions(bundle, metadata)
    write_json(metadata, bundle / METADATA)
    (bundle / REQUIREMENTS).write_text(requirements_text(metadata), encoding="utf-8")
    copy_code(bundle)
    return metadata


def _code_of(bundle: Path) -> dict[Path, bytes]:
    return {file: (bundle / file).read_bytes() for file in files_of(bundle, CARRIED_PACKAGES)}


def _check_targets(bundle: Path, current: Path) -> None:
    """A name that neither the table nor this cineseg knows, such as a class added to the carried code, would break."""
    for file in config_files(current):
        for match in TARGET.finditer((current / file).read_text("latin-1")):
            target = match["name"]
            if target.partition(".")[0] in CARRIED_PACKAGES and locate(target) is None:
                raise CineError(
                    f"{bundle / file}: names {target}, which this cineseg lacks, so nothing was changed. "
                    "Move code of your own to the bundle's scripts/ folder, and name it there."
                )


def _free_name(bundle: Path) -> Path:
    numbered = (bundle / f"{ORIGINALS}-{number}" for number in itertools.count(1))
    return next(path for path in numbered if not os.path.lexists(path))
