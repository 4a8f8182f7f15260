"""What inference asks of a runtime. This is the boundary: NumPy on this side, a network on the other."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from cineseg.inference.runtimes.workers import Job, Result

# An image whose values differ by less than this fraction is blank.
BLANK_TOLERANCE = 1e-6


class Runtime(ABC):
    """Runs a network, with the transforms before it, on resampled clips.

    Attributes:
        name: "torch" or "openvino".
        precision: "float32", "bfloat16" or "float16".
        size_multiple: the sides of an image must be multiples of this.
        workers: how many jobs `map` does at once.
    """

    name: str
    precision: str
    size_multiple: int
    workers: int = 1

    def label(self, clips: NDArray[np.float32], frames: range, size: tuple[int, int]) -> NDArray[np.uint8]:
        """Labels `(clip * frame, *size)` for the chosen `frames` of `clips` `(clip, time, y, x)`."""
        labels = self._run(clips, frames, size)
        # Standardising a blank image blows its rounding errors up into shapes.
        chosen = clips[:, frames.start : frames.stop]
        darkest, brightest = chosen.min((2, 3)).ravel(), chosen.max((2, 3)).ravel()
        labels[brightest - darkest <= BLANK_TOLERANCE * np.abs(brightest)] = 0
        return labels

    @abstractmethod
    def _run(self, clips: NDArray[np.float32], frames: range, size: tuple[int, int]) -> NDArray[np.uint8]:
        """As `label`, whatever the images show."""

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Does independent jobs that call `label`, side by side if that is faster."""
        return [work(job) for job in jobs]

    def on_each_worker(self, work: Callable[[], object]) -> None:
        """Calls `work` once wherever `map` may send a job."""
        work()

    def in_this_process(self) -> "Runtime":
        """This runtime, or in a forked child one that works there. Whoever keeps a runtime asks before each use."""
        return self
