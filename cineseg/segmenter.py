"""Segments cines and live frames from Python."""

import logging
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cineseg.inference.cache import Entry
from cineseg.inference.process import openvino_works_here, usable_cores
from cineseg.models import find_bundle
from cineseg.workflow.compiled_bundles import BundleEntry, GpuFailedError, NotCompilableError
from data_prep.cine import Cine, Segmentation

if TYPE_CHECKING:
    from cineseg.inference.compiled import CompiledPipeline
    from cineseg.inference.stream import FrameStream
    from cineseg.workflow.pipeline import Pipeline

logger = logging.getLogger(__name__)


class Segmenter:
    """Runs a bundle's `inference.json`. The first time it is compiled, and from then on it needs no torch or MONAI.

    Args:
        model: "tmem_unet", "msunet" or a bundle's folder.
        overrides: entries of the config to replace, such as `{"precision": "float32"}`.
        max_workers: how many clips a compiled model runs at once, at most. Fewer take less memory, and share the cores.
    """

    def __init__(
        self,
        model: str | Path = "tmem_unet",
        *,
        overrides: Mapping[str, Any] | None = None,
        max_workers: int | None = None,
    ) -> None:
        if max_workers is not None and max_workers < 1:
            raise ValueError(f"max_workers must be at least 1, but is {max_workers}.")
        self._folder, self._overrides = find_bundle(model), dict(overrides or {})
        self._cores, self._max_workers = usable_cores(), max_workers
        self._lock = threading.RLock()
        self._pipeline: Pipeline | None = None
        self._compiled: CompiledPipeline | None = None
        self._in_cache = BundleEntry(self._folder, self._overrides)
        self._entry = self._in_cache.read()
        if self._entry is None and self._in_cache.can_be_kept:
            logger.warning(f"Compiling {self._folder.name} for this computer. Only the first run waits for that.")
        if self._entry is None or not self._entry.graph:
            self._compile()

    @property
    def made_by(self) -> dict[str, str]:
        """The model's name, hashes of its weights and of its whole definition, the runtime and the precision."""
        entry = self._entry
        return {"model": self._folder.name} | (entry.description["made_by"] if entry else self.pipeline.made_by)

    @property
    def is_compiled(self) -> bool:
        """Whether another `Segmenter` like this one would start without torch."""
        entry = self._in_cache.read()
        return bool(entry and entry.graph)

    @property
    def runs_on_cpu(self) -> bool:
        return self._entry is not None or self.pipeline.device.type == "cpu"

    @property
    def pipeline(self) -> "Pipeline":
        """The config's objects in torch and MONAI. Once asked for, they are what runs, so a change to them counts."""
        with self._lock:
            if self._pipeline is None:
                from cineseg.workflow.pipeline import Pipeline

                pipeline = Pipeline(self._folder, self._overrides)
                pipeline.runtime()
                self._pipeline, self._entry, self._compiled = pipeline, None, None
            return self._pipeline

    def segment(self, cine: Cine) -> Segmentation:
        """Labels for every slice and frame, on the cine's own grid; all background if there is no heart."""
        from cineseg.report.notebook import ShownSegmentation

        if not isinstance(cine, Cine):
            raise TypeError(f"segment takes a Cine, not {type(cine).__name__}. Read a file with cineseg.read_cine.")
        segmentation = self.start()(cine)
        return ShownSegmentation.of(replace(segmentation, made_by=self.made_by))

    def stream(self, spacing_mm: Sequence[float]) -> "FrameStream":
        """A warmed-up stream for live frames whose pixels measure `spacing_mm` along x and y.

        For a stack, a third value is the distance between its slices, which helps to find the base.
        """
        entry = self._entry
        has_own_stream = entry and not entry.description["plan"]["window_frames"]
        return (self.pipeline if has_own_stream else self.start()).stream(spacing_mm)

    def start(self) -> "CompiledPipeline | Pipeline":
        """Loads the runtime, which otherwise waits for the first use."""
        with self._lock:
            if self._entry is None or not openvino_works_here():
                return self.pipeline
            if self._compiled is None:
                with suppress(RuntimeError):  # OpenVINO refuses the graph
                    self._compiled = self._load(self._entry)
            return self._compiled or self._compile()

    def _load(self, entry: Entry) -> "CompiledPipeline":
        from cineseg.inference.compiled import CompiledPipeline, Plan
        from cineseg.inference.runtimes.openvino_runtime import GraphTraits, OpenVINORuntime

        traits = GraphTraits(**entry.description["traits"])
        runtime = OpenVINORuntime(entry.graph, traits, self._cores, lambda: self.pipeline.runtime(), self._max_workers)
        return CompiledPipeline(Plan.from_json(entry.description["plan"]), runtime)

    def _compile(self) -> "Pipeline":
        """Builds the pipeline, and leaves it in the cache for later runs."""
        pipeline = self.pipeline
        try:
            self._in_cache.write(pipeline.compile(), *pipeline.dependencies)
        except NotCompilableError as reason:
            if not isinstance(reason, GpuFailedError):
                logger.info(f"{self._folder.name} starts slowly, through MONAI, because {reason}.")
            with suppress(NotCompilableError):  # an entry without a graph says that this is no first run
                self._in_cache.write(Entry({}), *pipeline.dependencies)
        return pipeline
