"""A bundle's calibration for int8. It holds only for the weights and the computation that it was made for."""

import json
import logging
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cineseg.inference.runtimes.quantisation import Ranges
from data_prep.writers import whole_or_nothing

LARGEST = float(np.finfo(np.float32).max)
# Far above the rounding that differs between machines, and below one of the 255 steps of a range.
RESPONSE_TOLERANCE = 0.002
# For each layer, the size of its input when the network runs on a fixed clip.
Responses = dict[str, float]
logger = logging.getLogger(__name__)


class Calibration(NamedTuple):
    """The `ranges`, and the `responses` of the network and transforms that they were measured on."""

    ranges: Ranges
    responses: Responses

    def holds_for(self, responses: Responses) -> bool:
        return responses.keys() == self.responses.keys() and all(
            math.isclose(size, self.responses[layer], rel_tol=RESPONSE_TOLERANCE) for layer, size in responses.items()
        )


def write_calibration(file: Path, weights_sha256: str, calibration: Calibration, cost: Mapping[str, float]) -> None:
    """Without ranges, the file only records what int8 would have cost."""
    content = {"weights_sha256": weights_sha256, "cost": cost, **calibration._asdict()}
    with whole_or_nothing(file) as partial:
        partial.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_calibration(file: str | Path, weights_sha256: str) -> Calibration | None:
    """None unless the file has ranges for these very weights."""
    try:
        content = json.loads(Path(file).read_bytes())
        ranges = {name: (float(low), float(high)) for name, (low, high) in content["ranges"].items()}
        if not all(-LARGEST < low <= high < LARGEST for low, high in ranges.values()):
            raise ValueError("a range is empty or no number")
        if not ranges or content["weights_sha256"] != weights_sha256:
            return None
        return Calibration(ranges, {name: float(size) for name, size in content["responses"].items()})
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        logger.warning(f"{file}: is damaged, so the network runs in floating point. Restore it, or calibrate again.")
        return None
