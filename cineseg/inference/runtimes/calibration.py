"""Finds the ranges with which a converted model runs in int8, and what that costs. This needs no torch."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cineseg.inference.evidence import BELOW_BASE_MM, LOGIT, SPREAD_MM, as_evidence
from cineseg.inference.process import openvino_core
from cineseg.inference.runtimes.openvino_runtime import worker_options
from cineseg.inference.runtimes.quantisation import Ranges, layer_tensors, quantised
from cineseg.inference.runtimes.runtime import Prediction

# A range holds every value of this fraction of the clips. To hold the others' extremes, its steps would be coarser.
WHOLLY_HELD = 0.95


class Example(NamedTuple):
    """A clip with one labelled frame."""

    inputs: list[NDArray]
    """From `graph_inputs`."""
    allowed: NDArray[np.bool_]
    """`(class, y, x)`: the classes that each pixel may be."""


class Cost(NamedTuple):
    """What int8 changes against float32."""

    dice_lost: float
    """Mean Dice against the labels."""
    disagreement: float
    """1 - mean Dice between the two."""
    presence_change: float
    """The mean absolute change of the probability that an image belongs to a ventricle."""
    base_change: float
    """The mean absolute change of an image's distance below the base, over its spread. That is its vote's logit."""

    def excesses(self, limits: "Cost") -> list[str]:
        """In words. A figure that is no number exceeds its limit too."""
        figures = zip(self._fields, self, limits, strict=True)
        return [f"{name} is {value:.3g}, above {limit:g}" for name, value, limit in figures if not value <= limit]


def find_ranges(model: Any, examples: Iterable[Example]) -> Ranges:
    """For each layer of the model that can run in int8."""
    watched = model.clone()
    tensors = layer_tensors(watched)
    if not tensors:
        return {}
    outputs = watched.add_outputs(list(tensors.values()))
    request = _request(watched)
    positions = [watched.get_result_index(output) for output in outputs]
    extremes = []
    for example in examples:
        values = request.infer(example.inputs, share_outputs=True).to_tuple()
        extremes.append([(-values[position].min(), values[position].max()) for position in positions])
    limits = np.quantile(extremes, WHOLLY_HELD, axis=0).tolist()
    return {name: (-below, above) for name, (below, above) in zip(tensors, limits, strict=True)}


def find_cost(model: Any, ranges: Ranges, examples: Sequence[Example]) -> Cost:
    exact, rounded = _predict(model, examples), _predict(quantised(model, ranges), examples)
    # Both count the same images, or one image on the verge of counting would outweigh all contours.
    exact_labels, rounded_labels = exact.labels(), Prediction(rounded.contours, exact.evidence).labels()
    allowed = np.stack([example.allowed for example in examples], axis=1)
    as_exact = np.stack([exact_labels == label for label in range(len(allowed))])
    exact_chance, rounded_chance = ((1 + np.tanh(each.evidence[:, LOGIT] / 2)) / 2 for each in (exact, rounded))
    moved_mm = np.abs(rounded.evidence[:, BELOW_BASE_MM] - exact.evidence[:, BELOW_BASE_MM])
    return Cost(
        dice_lost=_mean_dice(exact_labels, allowed) - _mean_dice(rounded_labels, allowed),
        disagreement=1 - _mean_dice(rounded_labels, as_exact),
        presence_change=float(np.abs(rounded_chance - exact_chance).mean()),
        base_change=float((moved_mm / exact.evidence[:, SPREAD_MM]).mean()),
    )


def _request(model: Any) -> Any:
    return openvino_core().compile_model(model, "CPU", worker_options("f32")).create_infer_request()


def _predict(model: Any, examples: Sequence[Example]) -> Prediction:
    request = _request(model)
    contours, outputs = zip(*(request.infer(example.inputs).to_tuple() for example in examples), strict=True)
    return Prediction(np.concatenate(contours), as_evidence(np.concatenate(outputs)))


def _mean_dice(labels: NDArray[np.uint8], allowed: NDArray[np.bool_]) -> float:
    """Over the structures, with all images pooled. `allowed` is `(class, image, y, x)`."""
    is_certain = allowed.sum(0) == 1
    scores = []
    for label in range(1, len(allowed)):
        found, expected = labels == label, allowed[label] & is_certain
        hits, misses, extras = (found & expected).sum(), (~found & expected).sum(), (found & ~allowed[label]).sum()
        if hits + misses + extras:
            scores.append(2 * hits / (2 * hits + misses + extras))
    return float(np.mean(scores)) if scores else 1.0
