"""How MONAI's trainer feeds clips to a network."""

import copy
import logging
import math
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import numpy as np
import torch
from ignite import distributed as idist
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.engines import Evaluator
from monai.inferers import Inferer
from monai.transforms import Randomizable
from torch import Tensor, nn

from cineseg.inference.runtimes.precision import autocast, fast_dtype
from cineseg.workflow.bundle_files import load_weights
from data_prep.cine import CineError

logger = logging.getLogger(__name__)


class ClipInferer(Inferer):
    """Applies `transforms` to a batch of clips and decodes the labelled frames, in 16 bits where that is fast."""

    def __init__(self, transforms: Callable) -> None:
        self.transforms = transforms

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> Tensor:
        (frames,) = args
        arguments = self.transforms({"image": inputs, "frames": frames})
        with autocast(inputs.device, fast_dtype(inputs.device, training=True)):
            return network(**arguments)


class PrepareClips:
    """The trainer's `prepare_batch`: passes the labelled frames' places on to the inferer.

    Given the weights that a run starts from, it also lets them decide whatever the labels leave open. Otherwise nothing
    would hold an unlabelled structure in place, and the network would forget it.
    """

    def __init__(self, inferer: ClipInferer, network: nn.Module, teacher_weights: str | None = None) -> None:
        self.inferer, self.teacher = inferer, copy.deepcopy(network).eval() if teacher_weights else None
        if self.teacher is not None and teacher_weights:
            load_weights(self.teacher, teacher_weights)

    def __call__(self, batch: Mapping[str, Tensor], device: torch.device, non_blocking: bool = False) -> tuple:
        image, label, frames = (batch[k].to(device, non_blocking=non_blocking) for k in ("image", "label", "frames"))
        # A few pixels on a contour may be of two classes even with full labels.
        if self.teacher is not None and (partial := label.sum(1).float().mean((1, 2, 3)) > 1.01).any():
            with torch.no_grad():
                logits = self.inferer(image[partial], self.teacher, frames[partial])
            logits = logits.masked_fill(~label[partial], -torch.inf)
            label[partial] = logits == logits.amax(1, keepdim=True)
        return image, label, (frames,), {}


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
