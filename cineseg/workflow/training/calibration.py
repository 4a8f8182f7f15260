"""Calibrates a network for int8 on training clips, and keeps the result only if it costs no accuracy."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from torch import nn

from cineseg.inference.process import openvino_works_here
from cineseg.inference.runtimes.calibration import Cost, Example, find_cost, find_ranges
from cineseg.inference.runtimes.conversion import ConversionError, convert
from cineseg.inference.runtimes.graph_cache import weights_sha256
from cineseg.inference.runtimes.graph_inputs import graph_inputs
from cineseg.inference.runtimes.int8_file import Calibration, write_calibration
from cineseg.inference.runtimes.quantisation import Ranges
from cineseg.inference.runtimes.torch_runtime import reads_context
from cineseg.workflow.bundle_files import INT8_RANGES, WEIGHTS
from cineseg.workflow.probe import layer_responses
from cineseg.workflow.weights import load_weights
from data_prep.cine import CineError

# The layers that decide how far a slice counts, and so the EF.
HEADS = ("presence.", "base_distance.")
logger = logging.getLogger(__name__)


@dataclass
class Int8Calibration:
    """Finds the range of what each convolution reads, and then compares int8 with float32 on other clips.

    Args:
        transforms: the bundle's `clip_transforms`.
        dataset: the `TrainingClips`.
        clips: how many give the ranges; as many again give the cost. With 0 the bundle runs in floating point.
        max_dice_lost, max_disagreement, max_presence_change, max_base_change: the highest `Cost` that is accepted.
    """

    network: nn.Module
    transforms: Callable
    dataset: Any
    clips: int = 200
    max_dice_lost: float = 0.002
    max_disagreement: float = 0.015
    max_presence_change: float = 0.01
    max_base_change: float = 0.15

    def write(self, bundle: Path) -> None:
        """For the network's present weights."""
        if not self.clips:
            return
        logger.info("Calibrating for int8.")
        try:
            ranges, cost = self._ranges_and_cost()
            responses = layer_responses(self.network, self.transforms)
        except Exception as error:  # a user's code can fail in any way, which must not spoil a finished training
            logger.warning(f"The bundle will not run in int8, because {' '.join(str(error).split())[:200]}.")
            return

        if excesses := self._excesses(cost):
            logger.warning(f"The bundle will run in floating point, because in int8 its {' and '.join(excesses)}.")
            ranges = {}
        else:
            logger.info(f"{len(ranges)} convolutions will run in int8, which changes Dice by {-cost.dice_lost:+.4f}.")
        calibration = Calibration(ranges, responses)
        write_calibration(bundle / INT8_RANGES, weights_sha256(self.network), calibration, cost._asdict())

    def _ranges_and_cost(self) -> tuple[Ranges, Cost]:
        if not openvino_works_here():
            raise ConversionError("OpenVINO cannot run in a forked process")
        model, examples = convert(self.network, self.transforms), self._examples()
        ranges = find_ranges(model, islice(examples, self.clips))
        if not ranges:
            raise ConversionError("it has no 2D convolution that would gain from it")
        others = list(islice(examples, self.clips))
        cost = find_cost(model, ranges, others)
        if self._excesses(cost) and any(name.startswith(HEADS) for name in ranges):
            ranges = {name: limits for name, limits in ranges.items() if not name.startswith(HEADS)}
            cost = find_cost(model, ranges, others)
        return ranges, cost

    def _excesses(self, cost: Cost) -> list[str]:
        limits = Cost(self.max_dice_lost, self.max_disagreement, self.max_presence_change, self.max_base_change)
        return cost.excesses(limits)

    def _examples(self) -> Iterator[Example]:
        """Augmented clips are harder than scans, and hold the locator's views and motion even if the data do not."""
        self.dataset.set_random_state(0)
        while True:
            sample = self.dataset[0]  # any index draws a new clip
            clip, context = (sample[key].numpy().transpose(3, 0, 1, 2)[None] for key in ("image", "context"))
            frame, size = int(sample["frames"]), clip.shape[-2:]
            context = context if reads_context(self.network) else None
            inputs = graph_inputs(clip[:, :, 0], range(frame, frame + 1), size, context)
            yield Example(inputs, sample["label"].numpy()[..., 0].astype(bool))


def calibrate_bundle(calibration: Int8Calibration, output_dir: str) -> None:
    """For a bundle whose weights have been replaced, or were trained without calibration."""
    weights = Path(output_dir, WEIGHTS)
    if not weights.is_file():
        raise CineError(f"{output_dir}: has no {WEIGHTS}. Name the trained bundle with --output_dir.")
    load_weights(calibration.network, weights)
    calibration.write(Path(output_dir))
