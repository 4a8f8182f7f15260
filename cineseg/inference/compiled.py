"""A bundle's pipeline as plain settings and a runtime, which is all that cineseg's own steps need."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from cineseg.inference.postprocess.cleanup import Repair, clean
from cineseg.inference.postprocess.ring_presence import CountByRing
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.segment import segment_images
from cineseg.inference.settings import InferenceSettings
from cineseg.inference.stream import FrameStream
from data_prep.cine import Cine, Segmentation
from data_prep.end_slices import EndSlices

REPAIRS = {repair.__name__: repair for repair in get_args(Repair)}


@dataclass(frozen=True)
class Plan:
    """What an `inference.json` says, besides the network and its transforms.

    Attributes:
        count_by_ring: for a network without a presence head.
        window_frames: None unless the config's stream is cineseg's own, with these same parts.
    """

    settings: InferenceSettings
    count_by_ring: CountByRing | None
    repairs: tuple[Repair, ...]
    window_frames: int | None

    def to_json(self) -> dict[str, Any]:
        return {
            "settings": {field.name: getattr(self.settings, field.name) for field in fields(InferenceSettings)},
            "count_by_ring": self.count_by_ring and asdict(self.count_by_ring),
            "repairs": [(type(repair).__name__, asdict(repair)) for repair in self.repairs],
            "window_frames": self.window_frames,
        }

    @classmethod
    def from_json(cls, plan: dict[str, Any]) -> "Plan":
        return cls(
            InferenceSettings(**plan["settings"]),
            plan["count_by_ring"] and CountByRing(**plan["count_by_ring"]),
            tuple(REPAIRS[name](**numbers) for name, numbers in plan["repairs"]),
            plan["window_frames"],
        )


@dataclass(frozen=True)
class CompiledPipeline:
    """Calls the functions that the config's inferer and transforms wrap, without their tensors and dictionaries."""

    plan: Plan
    runtime: Runtime

    def __call__(self, cine: Cine) -> Segmentation:
        pixels = np.require(cine.pixels, cine.pixels.dtype.newbyteorder("="), "F")
        found = segment_images(pixels.T, cine.spacing_mm[::-1], self.runtime, self.plan.settings)
        labels, end_slices, cleaned_pixels = self._postprocess(found, self.runtime.map)
        return Segmentation(labels, cine, end_slices=end_slices, cleaned_pixels=cleaned_pixels)

    def stream(self, spacing_mm: Sequence[float]) -> FrameStream:
        def postprocess(found: EndSlices) -> NDArray[np.uint8]:
            return self._postprocess(found, map)[0]

        assert self.plan.window_frames is not None
        return FrameStream(self.runtime, self.plan.settings, postprocess, self.plan.window_frames, spacing_mm)

    def _postprocess(
        self, found: EndSlices, on_workers: Callable
    ) -> tuple[NDArray[np.uint8], EndSlices | None, NDArray[np.intp] | None]:
        """The fields `labels`, `end_slices` and `cleaned_pixels` of a `Segmentation`."""
        if not self.runtime.has_presence:
            if self.plan.count_by_ring is None:
                labels = found.labels()
                return labels, None, self._repair(labels, on_workers)
            found = self.plan.count_by_ring(found.labels())
        cleaned_pixels = self._repair(found.contours, on_workers)
        return found.labels(), found, cleaned_pixels

    def _repair(self, contours: NDArray[np.uint8], on_workers: Callable) -> NDArray[np.intp] | None:
        return clean(contours.T, self.plan.repairs, on_workers) if self.plan.repairs else None
