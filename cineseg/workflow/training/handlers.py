"""The trainer's handlers that report on a run and seed it."""

import logging
import math
from statistics import fmean
from typing import Any

import numpy as np
import torch
from ignite import distributed as idist
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.engines import Evaluator
from monai.transforms import Randomizable

from data_prep.cine import CineError

logger = logging.getLogger(__name__)


class BeforeAndAfter:
    """Ends a run with the held-out scores of its last weights and, when it fine-tunes, of its first."""

    def __init__(self, evaluator: Evaluator, fine_tuning: bool) -> None:
        self.evaluator, self.fine_tuning = evaluator, fine_tuning
        self._lines: list[str] = []

    def attach(self, engine: Engine) -> None:
        if self.evaluator.state.epoch_length:  # with one fold, nobody is held out
            engine.add_event_handler(Events.STARTED, self._before)
            engine.add_event_handler(Events.COMPLETED, self._after)

    def _line(self, moment: str) -> str:
        scores = self.evaluator.state.metrics.items()
        return f"Held-out scores {moment} training: " + ", ".join(f"{name} {value:.4f}" for name, value in scores)

    def _before(self, engine: Engine) -> None:
        if self.fine_tuning and not engine.state.epoch:
            self.evaluator.run()
            self._lines.append(self._line("before"))

    def _after(self, engine: Engine) -> None:
        if self.evaluator.state.epoch != engine.state.epoch or self._lines:
            self.evaluator.run(engine.state.epoch)
        for line in (*self._lines, self._line("after")):
            logger.info(line)


class Progress:
    """A progress bar on a terminal, and each epoch's mean loss in the log. A loss that is no number ends the run."""

    def __init__(self) -> None:
        self._losses: list[float] = []

    def attach(self, engine: Engine) -> None:
        ProgressBar(disable=None).attach(engine, output_transform=lambda output: {"loss": output["loss"].item()})
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._note)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._report)

    def _note(self, engine: Any) -> None:
        self._losses.append(loss := engine.state.output["loss"].item())
        if not math.isfinite(loss):
            raise CineError(
                f"Training diverged: the loss is {loss} at step {engine.state.iteration}. "
                "Start again with a lower --learning_rate and another --output_dir."
            )

    def _report(self, engine: Engine) -> None:
        logger.info(f"Epoch {engine.state.epoch} of {engine.state.max_epochs}: loss {fmean(self._losses):.4f}")
        self._losses.clear()


class SeedEachEpoch:
    """Makes an epoch's samples depend on seed, epoch and rank alone, so that a resumed run equals an unbroken one."""

    def __init__(self, dataset: Randomizable, seed: int) -> None:
        self.dataset, self.seed = dataset, seed

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._seed)

    def _seed(self, engine: Engine) -> None:
        seed = int(np.random.SeedSequence([self.seed, engine.state.epoch, idist.get_rank()]).generate_state(1)[0])
        torch.manual_seed(seed)  # the loader's workers take their seeds from torch
        self.dataset.set_random_state(seed)
