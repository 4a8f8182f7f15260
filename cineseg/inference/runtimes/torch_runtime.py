"""Runs a network on resampled clips and returns labels: the part that runtimes share, and plain torch."""

import os
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cineseg.inference.runtimes.precision import autocast, fast_dtype
from cineseg.inference.runtimes.workers import Job, Result

BLANK_TOLERANCE = 1e-6

# OpenMP hangs in a forked child, such as a worker of `multiprocessing.Pool`, unless it keeps to one thread there.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))


@lru_cache(maxsize=64)
def interpolation(before: int, after: int) -> Tensor:
    """The matrix `(before, after)` that resamples an axis linearly."""
    with torch.inference_mode(False):
        return functional.interpolate(torch.eye(before)[None], after, mode="linear")[0]


def to_labels(logits: Tensor, along_y: Tensor, along_x: Tensor) -> Tensor:
    """Labels `(image, y, x)` from logits `(batch, class, y, x, time)` and an `interpolation` for each axis.

    Logits are resampled, not labels, so contours stay smooth. Matrix products and comparisons are several times
    faster here than `interpolate` and `argmax`.
    """
    resampled = along_y.T @ (logits.permute(0, 4, 1, 2, 3).flatten(0, 1) @ along_x)
    # Flat rows, or OpenVINO would put the classes last in memory only to part them again.
    planes = resampled.flatten(1).chunk(int(logits.shape[1]), dim=1)
    best, labels = planes[0], torch.zeros((), device=logits.device)
    for label, plane in enumerate(planes[1:], start=1):
        labels, best = torch.where(plane > best, float(label), labels), torch.maximum(best, plane)
    return labels.to(torch.uint8).reshape(-1, along_y.shape[1], along_x.shape[1])


class Runtime:
    """Plain torch, on the network's device."""

    name = "torch"
    workers = 1

    def __init__(self, network: nn.Module, transforms: Callable, precision: str) -> None:
        self.network, self.transforms = network, transforms
        self.device = next(network.parameters()).device
        self.size_multiple: int = getattr(network, "size_multiple", 16)
        self.dtype: torch.dtype = fast_dtype(self.device) if precision == "auto" else getattr(torch, precision)

    def arguments(self, clips: NDArray[np.float32], frames: range) -> dict[str, Any]:
        """What the network is called with, after the transforms."""
        image = torch.from_numpy(clips).to(self.device).permute(0, 2, 3, 1)[:, None]
        chosen = torch.arange(frames.start, frames.stop, device=self.device).repeat(len(clips), 1)
        return self.transforms({"image": image, "frames": chosen})

    def label(self, clips: NDArray[np.float32], frames: range, size: tuple[int, int]) -> NDArray[np.uint8]:
        """Labels `(clip * frame, *size)` for the chosen `frames` of `clips` `(clip, time, y, x)`."""
        labels, chosen = self._run(clips, frames, size), clips[:, frames.start : frames.stop]
        low, high = chosen.min((2, 3)).ravel(), chosen.max((2, 3)).ravel()
        # Standardising a blank image would blow its rounding errors up into shapes.
        labels[high - low <= BLANK_TOLERANCE * np.abs(high)] = 0
        return labels

    def _run(self, clips: NDArray[np.float32], frames: range, size: tuple[int, int]) -> NDArray[np.uint8]:
        with torch.inference_mode():
            arguments = self.arguments(clips, frames)
            with autocast(self.device, self.dtype):
                logits = self.network(**arguments)
            matrices = (matrix.to(self.device) for matrix in map(interpolation, clips.shape[2:], size))
            return to_labels(logits.float(), *matrices).cpu().numpy()

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Does independent jobs that call `label`, side by side if that is faster."""
        return [work(job) for job in jobs]

    def on_each_worker(self, work: Callable[[], object]) -> None:
        """Calls `work` once wherever `map` may send a job."""
        work()
