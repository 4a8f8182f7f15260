"""Writes down what a run trains on, and keeps what the weights have seen out of its validation."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ignite import distributed as idist
from monai.bundle import ConfigParser
from tqdm import tqdm

from cineseg.terminal import counted, printable
from cineseg.workflow.bundle_files import CHECKPOINT, TRAIN_CONFIG, WEIGHTS
from cineseg.workflow.running import running_config
from cineseg.workflow.scoring.seen import (
    REVIEWED_REFERENCE,
    any_approved,
    named_as_in_training,
    seen_patients,
    warn_of_same_names,
)
from cineseg.workflow.settings import PRIVATE, leaves
from data_prep.cine import CineError
from data_prep.training.datasets import (
    TrainingRecord,
    TrainingRun,
    check_labelled,
    fingerprints_of,
    read_record,
    record_path,
    write_record,
)
from data_prep.training.datasets.joining import with_frames_joined
from data_prep.training.datasets.selection import Items

# The settings whose defaults follow from others.
COMPUTED = ("epochs", "learning_rate", "fold", "clip_frames")
logger = logging.getLogger(__name__)


def record_run(
    split: Mapping[str, Items], dataset_dir: str | Sequence[str], output_dir: str, initial_weights: str | None
) -> TrainingRecord:
    """The record of the weights that this run leaves: that of the weights it begins from, and then its own."""
    folders = [dataset_dir] if isinstance(dataset_dir, str | Path) else dataset_dir
    items: Any = tqdm(split["training"], desc="Fingerprints", unit="cine", disable=None, leave=False)
    run = TrainingRun(
        data=[Path(folder).resolve().name for folder in folders],
        training_patients=_patients(split["training"]),
        validation_patients=_patients(split["validation"]),
        settings=_settings(running_config()),
        fingerprints=fingerprints_of(items),
    )
    latest_weights = Path(output_dir, WEIGHTS)
    if Path(output_dir, CHECKPOINT).exists() and record_path(latest_weights).exists():
        earlier = read_record(latest_weights)
        # If the data have changed since the run stopped, its first part stays on record as a run of its own.
        if earlier.runs[-1].fingerprints == run.fingerprints:
            earlier = replace(earlier, runs=earlier.runs[:-1])
    else:
        earlier = read_record(initial_weights) if initial_weights else TrainingRecord()
    return earlier.followed_by(run)


def add_record(record: TrainingRecord, output_dir: str) -> None:
    """Gives a record to a bundle that was trained without one."""
    weights = Path(output_dir, WEIGHTS)
    if not weights.is_file():
        raise CineError(f"{output_dir}: has no {WEIGHTS}. Name the trained bundle with --output_dir.")
    if read_record(weights).is_complete:
        raise CineError(f"{record_path(weights)}: is already the record of these weights, and is never replaced.")
    write_record(record, weights)
    logger.info(f"Wrote {record_path(weights)}.")


def unseen_items(items: Items, record: TrainingRecord) -> Items:
    """The held-out patients whose images the weights never learn from, joined as for scoring. It logs who they are."""
    check_labelled(items)
    seen = seen_patients(items, record.seen_images())
    unseen = [item for item in items if item["truth"].patient not in seen]
    if idist.get_rank() == 0:
        _log_split(record, _patients(unseen), seen)
        warn_of_same_names(named_as_in_training(_patients(unseen), record))
        if any_approved(unseen):
            logger.warning(REVIEWED_REFERENCE)
    return with_frames_joined(unseen)


def _log_split(record: TrainingRecord, held_out: list[str], seen: list[str]) -> None:
    logger.info(f"Training on {counted(len(record.runs[-1].training_patients), 'patient', 'patients')}.")
    if held_out:
        logger.info(printable(f"Held out for validation ({len(held_out)}): {', '.join(held_out)}."))
    if seen:
        logger.warning(
            printable(
                f"Held out but not scored, because the initial weights or the training patients have the same "
                f"images ({len(seen)}): {', '.join(seen)}."
            )
        )
    if not held_out:
        logger.warning("Nobody is scored, so this run cannot tell how good its model is.")
    elif not record.is_complete:
        logger.warning("The initial weights have no full record. If they have seen these, the scores are too high.")


def _patients(items: Items) -> list[str]:
    return sorted({item["truth"].patient for item in items})


def _settings(config: ConfigParser) -> dict[str, Any]:
    """The top-level numbers and switches, and the deeper ones and classes that differ from the bundle's `train.json`.

    Other text is left out, since it may hold a path or a patient's name.
    """
    own_file = dict(leaves(ConfigParser.load_config_file(Path(config.get_parsed_content("bundle_root"), TRAIN_CONFIG))))
    settings = {}
    for name, value in leaves(config.get()):
        top_level_name, _, deeper = name.partition("#")
        if top_level_name in PRIVATE or (deeper and name in own_file and own_file[name] == value):
            continue
        if name in COMPUTED:
            value = config.get_parsed_content(name)
        if value is None or isinstance(value, int | float) or name.endswith(("_target_", "frozen_layers")):
            settings[name] = value
    return settings
