"""The fast path on a CPU: a compiled graph in OpenVINO, with a clip to each core. It needs no torch."""

import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cineseg.inference.process import openvino_core, openvino_works_here
from cineseg.inference.runtimes.graph_inputs import graph_inputs
from cineseg.inference.runtimes.runtime import Prediction, Runtime
from cineseg.inference.runtimes.workers import Job, Result, Workers

# Two threads that make their first call into the bindings at once can deadlock, so first calls take turns.
FIRST_CALL = threading.Lock()
# Each worker holds its own buffers, and a stack has only about a dozen slices to distribute.
MAX_WORKERS = 6


class GraphTraits(NamedTuple):
    """The attributes of a `Runtime` that its graph decides, after OpenVINO's name for the type of its floats."""

    float_type: str
    precision: str
    size_multiple: int
    reads_context: bool
    has_presence: bool


def worker_options(float_type: str, threads: int = 1) -> dict[str, Any]:
    """With a model of one stream each, a job runs in its worker's own thread."""
    return {
        "INFERENCE_PRECISION_HINT": float_type,  # an exported model does not remember it
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
    }


class OpenVINORuntime(Runtime):
    """Clips are small, so whole jobs side by side on one thread each are faster than threads that share every layer.

    Args:
        graph: a model of `conversion.convert`, compiled for this CPU and exported.
        in_torch: makes the runtime that stands in for this one in a forked child.
        max_workers: fewer workers take less memory, and each gets more threads.

    Raises:
        RuntimeError: if OpenVINO cannot load the graph.
    """

    name = "openvino"

    def __init__(
        self,
        graph: bytes,
        traits: GraphTraits,
        cores: int,
        in_torch: Callable[[], Runtime],
        max_workers: int | None = None,
    ) -> None:
        self.graph, self.traits, self._in_torch = graph, traits, in_torch
        float_type, self.precision, self.size_multiple, self.reads_context, self.has_presence = traits
        self.workers = min(cores, max_workers or MAX_WORKERS)
        self._this_worker = threading.local()
        self._pool = Workers(self.workers)
        core, options = openvino_core(), worker_options(float_type, cores // self.workers)

        def start_worker() -> None:
            self._this_worker.request = core.import_model(graph, "CPU", options).create_infer_request()
            self._this_worker.has_run = False

        self.on_each_worker(start_worker)

    def _run(
        self, clips: NDArray[np.float32], frames: range, size: tuple[int, int], context: NDArray | None
    ) -> Prediction:
        inputs = graph_inputs(clips, frames, size, context if self.reads_context else None)
        with nullcontext() if self._this_worker.has_run else FIRST_CALL:
            self._this_worker.has_run = True
            return Prediction(*self._this_worker.request.infer(inputs, share_inputs=True).values())

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        return self._pool.map(work, jobs)

    def on_each_worker(self, work: Callable[[], object]) -> None:
        self._pool.on_each(work)

    def in_this_process(self) -> Runtime:
        return self if openvino_works_here() else self._in_torch().in_this_process()
