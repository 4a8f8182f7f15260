"""Runs a network on resampled clips and returns labels: the part that runtimes share, and plain torch."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cineseg.workflow.precision import autocast

Job = TypeVar("Job")
Result = TypeVar("Result")


def to_labels(logits: Tensor, canvas: Tensor) -> Tensor:
    """Labels `(image, y, x)` of the size of `canvas` from logits `(batch, class, y, x, time)`.

    Logits are interpolated, not labels, so contours stay smooth. Comparisons are several times faster than `argmax`.
    """
    planes = functional.interpolate(logits.permute(0, 4, 1, 2, 3).flatten(0, 1), canvas.shape, mode="bilinear").unbind(
        1
    )
    best, labels = planes[0], torch.zeros_like(planes[0][:1, :1, :1])
    for label, plane in enumerate(planes[1:], start=1):
        labels, best = torch.where(plane > best, float(label), labels), torch.maximum(best, plane)
    return labels.to(torch.uint8)


class Runtime:
    """Plain torch, on the network's device."""

    name = "torch"

    def __init__(self, network: nn.Module, transforms: Callable, dtype: torch.dtype) -> None:
        self.network, self.transforms, self.dtype = network, transforms, dtype
        self.device = next(network.parameters()).device
        self.size_multiple: int = getattr(network, "size_multiple", 16)

    def arguments(self, clips: NDArray[np.float32], frames: range) -> dict[str, Any]:
        """What the network is called with, after the transforms."""
        image = torch.from_numpy(clips).to(self.device).permute(0, 2, 3, 1)[:, None]
        chosen = torch.arange(frames.start, frames.stop, device=self.device).repeat(len(clips), 1)
        return self.transforms({"image": image, "frames": chosen})

    def label(self, clips: NDArray[np.float32], frames: range, size: tuple[int, int]) -> NDArray[np.uint8]:
        """Labels `(clip * frame, *size)` for the chosen `frames` of `clips` `(clip, time, y, x)`."""
        with torch.inference_mode():
            arguments = self.arguments(clips, frames)
            with autocast(self.device, self.dtype):
                logits = self.network(**arguments)
            return to_labels(logits.float(), torch.empty(size, device="meta")).cpu().numpy()

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Does independent jobs that call `label`, side by side if that is faster."""
        return [work(job) for job in jobs]

    def on_each_worker(self, work: Callable[[], object]) -> None:
        """Calls `work` once wherever `map` may send a job."""
        work()
