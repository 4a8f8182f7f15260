"""How MONAI's trainer feeds clips to a network."""

import logging
from collections.abc import Callable, Mapping
from statistics import fmean
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from ignite.handlers import ProgressBar
from monai.inferers import Inferer
from monai.transforms import Randomizable
from torch import Tensor

from cineseg.workflow.precision import autocast, fast_dtype

logger = logging.getLogger(__name__)


def prepare_clips(batch: Mapping[str, Tensor], device: torch.device, non_blocking: bool = False) -> tuple:
    """The trainer's `prepare_batch`: passes the labelled frames' places on to the inferer."""
    image, label, frames = (batch[key].to(device, non_blocking=non_blocking) for key in ("image", "label", "frames"))
    return image, label, (frames,), {}


class ClipInferer(Inferer):
    """Applies `transforms` to a batch of clips and decodes the labelled frames, in 16 bits where that is fast."""

    def __init__(self, transforms: Callable) -> None:
        self.transforms = transforms

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> Tensor:
        (frames,) = args
        arguments = self.transforms({"image": inputs, "frames": frames})
        with autocast(inputs.device, fast_dtype(inputs.device, training=True)):
            return network(**arguments)


class Progress:
    """A progress bar on a terminal, and each epoch's mean loss in the log."""

    def __init__(self) -> None:
        self._losses: list[float] = []

    def attach(self, engine: Engine) -> None:
        ProgressBar(disable=None).attach(engine, output_transform=lambda output: {"loss": output["loss"].item()})
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._note)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._report)

    def _note(self, engine: Any) -> None:
        self._losses.append(engine.state.output["loss"].item())

    def _report(self, engine: Engine) -> None:
        logger.info(f"Epoch {engine.state.epoch} of {engine.state.max_epochs}: loss {fmean(self._losses):.4f}")
        self._losses.clear()


class SeedEachEpoch:
    """Makes an epoch's samples depend on the seed and the epoch alone, so that a resumed run equals an unbroken one."""

    def __init__(self, dataset: Randomizable, seed: int) -> None:
        self.dataset, self.seed = dataset, seed

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._seed)

    def _seed(self, engine: Engine) -> None:
        seed = int(np.random.SeedSequence([self.seed, engine.state.epoch]).generate_state(1)[0])
        torch.manual_seed(seed)  # the loader's workers take their seeds from torch
        self.dataset.set_random_state(seed)
