"""The fast path on a CPU: the network converted to OpenVINO, with a clip to each core."""

import copy
import os
import threading
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from cineseg.inference.process import import_openvino, limit_torch_threads_after_fork, openvino_core
from cineseg.inference.runtimes.graph_cache import cached_folder, graph_key
from cineseg.inference.runtimes.nested import flatten, unflatten
from cineseg.inference.runtimes.runtime import Prediction, Runtime
from cineseg.inference.runtimes.torch_runtime import TorchRuntime, interpolation_matrix, predict
from cineseg.inference.runtimes.workers import Job, Result, Workers

# Two threads that make their first call into the bindings at once can deadlock, so first calls take turns.
FIRST_CALL = threading.Lock()
# Each worker holds its own buffers, and a stack has only about a dozen slices to distribute.
MAX_WORKERS = 6
IMAGE_KEYS = ("image", "context")
PRECISIONS = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}


def _graph_inputs(arguments: dict[str, Any]) -> tuple[list[Tensor], Any]:
    """The tensors of a call and their structure. Images have time before space, as they lie in memory."""
    return flatten(arguments | {key: arguments[key].movedim(-1, 1) for key in IMAGE_KEYS if key in arguments})


class _Graph(nn.Module):
    """`predict` as one graph over `_graph_inputs`."""

    def __init__(self, network: nn.Module, structure: Any) -> None:
        super().__init__()
        self.network = network
        self.structure = structure

    def forward(self, along_y: Tensor, along_x: Tensor, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        arguments = unflatten(list(tensors), self.structure)
        arguments |= {key: arguments[key].permute(0, 2, 3, 4, 1) for key in IMAGE_KEYS if key in arguments}
        return predict(self.network, arguments, along_y, along_x)


class OpenVINORuntime(TorchRuntime):
    """Converts the network once, with free batch, time and image sizes. It holds a copy of the weights.

    The transforms run in torch. Clips are small, so whole jobs side by side on one thread each are faster than threads
    that share every layer.
    """

    name = "openvino"
    _started_in_pid: ClassVar[int | None] = None

    @classmethod
    def is_usable(cls) -> bool:
        """False in a process forked from one that used OpenVINO: it would wait for ever for the parent's threads."""
        return cls._started_in_pid in (None, os.getpid())

    def __init__(self, network: nn.Module, transforms: Callable, precision: str) -> None:
        OpenVINORuntime._started_in_pid = os.getpid()
        on_cpu = next(network.parameters()).device.type == "cpu"
        super().__init__(network if on_cpu else copy.deepcopy(network).cpu(), transforms, precision)
        threads = torch.get_num_threads()
        self.workers = min(threads, MAX_WORKERS)
        # With a model of one stream each, a job runs in its worker's own thread.
        options = {
            "INFERENCE_PRECISION_HINT": PRECISIONS[self.precision],
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": threads // self.workers,
            "ENABLE_CPU_PINNING": False,
        }
        self._this_worker = threading.local()
        self._pool = Workers(self.workers)
        self.on_each_worker(partial(self._start_worker, openvino_core(), self._converted_model(), options))
        torch.set_num_threads(threads)  # the workers' setting would otherwise pass to threads made later

    def _converted_model(self) -> Any:
        """From the cache if it is there."""
        openvino = import_openvino()
        size = 2 * self.size_multiple
        clips = np.random.default_rng(0).random((2, 3, size, size), dtype=np.float32)
        context = np.random.default_rng(1).random((2, 2, 3, size, size), dtype=np.float32)
        tensors, structure = _graph_inputs(self.arguments(clips, range(1, 3), context))
        example = (interpolation_matrix(size, size + 1), interpolation_matrix(size, size + 3), *tensors)
        graph = _Graph(self.network, structure).eval()

        @cache
        def convert() -> Any:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                return openvino.convert_model(graph, example_input=example, share_weights=False)

        def save(folder: Path) -> None:
            openvino.save_model(convert(), folder / "graph.xml", compress_to_fp16=False)

        if key := graph_key(graph, openvino.__version__, torch.__version__):
            # Without a usable cache, start-up is only slower.
            with suppress(OSError, RuntimeError):
                return openvino_core().read_model(cached_folder(key, save) / "graph.xml")
        return convert()

    def _start_worker(self, core: Any, model: Any, options: dict[str, Any]) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        self._this_worker.request = core.compile_model(model, "CPU", options).create_infer_request()
        self._this_worker.has_run = False

    def _run(
        self, clips: NDArray[np.float32], frames: range, size: tuple[int, int], context: NDArray | None
    ) -> Prediction:
        with torch.inference_mode():
            matrices = map(interpolation_matrix, clips.shape[2:], size)
            tensors, _ = _graph_inputs(self.arguments(clips, frames, context))
            arrays = [tensor.contiguous().numpy() for tensor in (*matrices, *tensors)]
        with nullcontext() if self._this_worker.has_run else FIRST_CALL:
            self._this_worker.has_run = True
            return Prediction(*self._this_worker.request.infer(arrays, share_inputs=True).values())

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        return self._pool.map(work, jobs)

    def on_each_worker(self, work: Callable[[], object]) -> None:
        self._pool.on_each(work)

    def in_this_process(self) -> Runtime:
        runtime = self if self.is_usable() else TorchRuntime(self.network, self.transforms, self.precision)
        limit_torch_threads_after_fork()
        return runtime
