"""Keeps a training run's state in `output_dir`, and leaves a complete bundle there."""

import inspect
import json
import logging
from pathlib import Path
from typing import Any

import torch
from ignite import distributed as idist
from ignite.engine import Engine, Events

from cineseg.workflow.bundle_files import (
    ABOUT_THE_WEIGHTS,
    CARD,
    CARD_MARK,
    CHECKPOINT,
    CODE,
    DEFINITION,
    INFERENCE_CONFIG,
    METADATA,
    TRAIN_CONFIG,
    WEIGHTS,
    copy_parts,
    has_users_card,
)
from cineseg.workflow.renamed import rename_in_config
from cineseg.workflow.weights import load_weights
from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing

TRAINED_CARD = f"""{CARD_MARK}
# A model trained with cineseg

These are not cineseg's shipped weights, and no published accuracy holds for them. State `authors` and `data_source` in
`configs/metadata.json`, check [the terms](data_license.txt), and `cineseg export` writes a full model card.
"""
logger = logging.getLogger(__name__)


def check_output_dir(output_dir: str) -> None:
    """Refuses a folder in which the bundle would replace anything but an unfinished run."""
    folder = Path(output_dir)
    taken = [str(name) for name in (WEIGHTS, *DEFINITION, *CODE) if (folder / name).exists()]
    if taken and not (folder / CHECKPOINT).exists():
        raise CineError(f"{folder}: already holds {taken[0]}, which is never replaced. Choose another --output_dir.")


class TrainedBundleWriter:
    """After each epoch, writes the bundle and a checkpoint, from which the same command resumes if it was killed.

    Args:
        parts: the objects with a `state_dict` that a run resumes from; "network" gives the weights.
        settings: top-level config values to carry into the new bundle. The network's own are always carried.
        run_settings: further values that a checkpoint must share with the run that resumes from it.
        initial_weights: a `model.pt` to start from.
    """

    def __init__(
        self,
        bundle_root: str,
        output_dir: str,
        parts: dict[str, Any],
        settings: dict[str, Any],
        run_settings: dict[str, Any],
        initial_weights: str | None = None,
    ) -> None:
        self.source = Path(bundle_root)
        self.target = Path(output_dir)
        self.parts = parts
        self.network = parts["network"]
        self.initial_weights = initial_weights
        self.run_settings = run_settings
        network_def = {"_target_": f"custom_networks.{type(self.network).__name__}", **self.network.settings}
        self.settings = settings | {"network_def": network_def}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._start)
        if idist.get_rank() == 0:
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._save)
            engine.add_event_handler(Events.COMPLETED, self._finish)

    def _start(self, engine: Engine) -> None:
        if (self.target / CHECKPOINT).exists():
            checkpoint = torch.load(self.target / CHECKPOINT, "cpu", weights_only=True)
            if self._in_todays_terms(checkpoint["plan"]) != json.loads(self._plan(engine)):
                raise CineError(
                    f"{self.target}: holds an unfinished run with other settings, {checkpoint['plan']}. "
                    "Repeat its command, or choose another --output_dir."
                )
            for name, part in self.parts.items():
                part.load_state_dict(checkpoint[name])
            engine.state.epoch, engine.state.iteration = checkpoint["epoch"], checkpoint["iteration"]
            logger.info(f"Resuming from epoch {engine.state.epoch} of the run in {self.target}.")
        elif self.initial_weights:
            load_weights(self.network, self.initial_weights)

    def _plan(self, engine: Engine) -> str:
        """What must be the same for a checkpoint to continue this run."""
        length = {"epochs": engine.state.max_epochs, "steps_per_epoch": engine.state.epoch_length}
        return json.dumps(length | self.run_settings | self.settings, default=str)

    def _in_todays_terms(self, stored_plan: str) -> dict[str, Any]:
        """An older checkpoint has older names, and lacks the network's newer options, which were at their defaults."""
        plan = rename_in_config(json.loads(stored_plan))
        parameters = inspect.signature(type(self.network)).parameters
        defaults = {name: parameters[name].default for name in self.network.settings if name in parameters}
        plan["network_def"] = json.loads(json.dumps(defaults, default=str)) | plan["network_def"]
        return plan

    def _save(self, engine: Engine) -> None:
        position = {"epoch": engine.state.epoch, "iteration": engine.state.iteration, "plan": self._plan(engine)}
        with whole_or_nothing(self.target / CHECKPOINT) as path:
            torch.save({name: part.state_dict() for name, part in self.parts.items()} | position, path)
        self._write_configs()
        with whole_or_nothing(self.target / WEIGHTS) as path:
            torch.save({name: value.cpu().contiguous() for name, value in self.network.state_dict().items()}, path)

    def _finish(self) -> None:
        (self.target / CHECKPOINT).unlink()
        logger.info(f"The trained bundle is in {self.target}. Use it with: cineseg segment INPUT --model {self.target}")

    def _write_configs(self) -> None:
        copy_parts(self.source, self.target, (*DEFINITION, *CODE))
        if not has_users_card(self.source):
            with whole_or_nothing(self.target / CARD) as partial:
                partial.write_text(TRAINED_CARD, encoding="utf-8")
        for path in (self.target / file for file in (INFERENCE_CONFIG, TRAIN_CONFIG, METADATA)):
            config = json.loads(path.read_text(encoding="utf-8"))
            config |= {key: value for key, value in self.settings.items() if key in config}
            config = {key: value for key, value in config.items() if key not in ABOUT_THE_WEIGHTS}
            path.write_text(json.dumps(config, indent=4) + "\n", encoding="utf-8")
