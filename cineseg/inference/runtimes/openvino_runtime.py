"""The fast path on a CPU: the network converted to OpenVINO, with a clip to each core."""

import copy
import os
import sys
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
from torch.utils import _pytree as pytree

from cineseg.inference.runtimes.graph_cache import cached_folder, graph_key
from cineseg.inference.runtimes.torch_runtime import Runtime, interpolation, to_labels
from cineseg.inference.runtimes.workers import Job, Result, Workers

# OpenVINO reports usage over the network from the moment it is imported, unless this package of its own is missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

# Never freed: in a forked child, that would wait for threads that only the parent has.
CORE = openvino.Core()
# Two threads that make their first call into the bindings at once can deadlock, so first calls take turns.
FIRST_CALL = threading.Lock()
# Each worker holds its own buffers, and a stack has only about a dozen slices to share out.
MOST_WORKERS = 6
PRECISIONS = {torch.float32: "f32", torch.bfloat16: "bf16", torch.float16: "f16"}


def _flatten(arguments: dict[str, Any]) -> tuple[list[Tensor], Any]:
    """The tensors of a call, with the image in the order in which it lies in memory."""
    return pytree.tree_flatten(arguments | {"image": arguments["image"].permute(0, 4, 1, 2, 3)})


class _Labeller(nn.Module):
    """A network and `to_labels` as one graph over a flat list of tensors."""

    def __init__(self, network: nn.Module, structure: Any) -> None:
        super().__init__()
        self.network, self.structure = network, structure

    def forward(self, along_y: Tensor, along_x: Tensor, *tensors: Tensor) -> Tensor:
        arguments = pytree.tree_unflatten(tensors, self.structure)
        logits = self.network(**arguments | {"image": arguments["image"].permute(0, 2, 3, 4, 1)})
        return to_labels(logits, along_y, along_x)


class OpenVINORuntime(Runtime):
    """Converts the network once, with free batch, time and image sizes. It holds a copy of the weights.

    Clips are small, so whole jobs side by side on one thread each are faster than threads that share every layer.
    """

    name = "openvino"
    _started_in: ClassVar[set[int]] = set()

    @classmethod
    def is_usable(cls) -> bool:
        """False in a process forked from one that used OpenVINO: it would wait for ever for the parent's threads."""
        return cls._started_in <= {os.getpid()}

    def __init__(self, network: nn.Module, transforms: Callable, precision: str) -> None:
        self._started_in.add(os.getpid())
        self._local = threading.local()
        on_cpu = next(network.parameters()).device.type == "cpu"
        super().__init__(network if on_cpu else copy.deepcopy(network).cpu(), transforms, precision)
        threads = torch.get_num_threads()
        self.workers = min(threads, MOST_WORKERS)
        # With a model of one stream each, a job runs in its worker's own thread.
        settings = {
            "INFERENCE_PRECISION_HINT": PRECISIONS[self.dtype],
            "NUM_STREAMS": 1,
            "INFERENCE_NUM_THREADS": threads // self.workers,
            "ENABLE_CPU_PINNING": False,
        }
        self._pool = Workers(self.workers)
        self.on_each_worker(partial(self._start_worker, self._convert(), settings))
        torch.set_num_threads(threads)  # the workers' setting would otherwise pass to threads made later

    def _convert(self) -> Any:
        size = 2 * self.size_multiple
        clips = np.random.default_rng(0).random((2, 3, size, size), dtype=np.float32)
        tensors, structure = _flatten(self.arguments(clips, range(1, 3)))
        labeller = _Labeller(self.network, structure).eval()
        example = (interpolation(size, size + 1), interpolation(size, size + 3), *tensors)

        @cache
        def convert() -> Any:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                return openvino.convert_model(labeller, example_input=example, share_weights=False)

        def save(folder: Path) -> None:
            openvino.save_model(convert(), folder / "graph.xml", compress_to_fp16=False)

        if key := graph_key(labeller, openvino.__version__, torch.__version__):
            # Without a usable cache, start-up is only slower.
            with suppress(OSError, RuntimeError):
                return CORE.read_model(cached_folder(key, save) / "graph.xml")
        return convert()

    def _start_worker(self, model: Any, settings: dict[str, Any]) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line
        torch.set_num_threads(1)
        self._local.request = CORE.compile_model(model, "CPU", settings).create_infer_request()
        self._local.has_run = False

    def _run(self, clips: NDArray[np.float32], frames: range, size: tuple[int, int]) -> NDArray[np.uint8]:
        with torch.inference_mode():
            tensors = [*map(interpolation, clips.shape[2:], size), *_flatten(self.arguments(clips, frames))[0]]
            arrays = [tensor.contiguous().numpy() for tensor in tensors]
        with nullcontext() if self._local.has_run else FIRST_CALL:
            self._local.has_run = True
            return self._local.request.infer(arrays, share_inputs=True)[0]

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        return self._pool.map(work, jobs)

    def on_each_worker(self, work: Callable[[], object]) -> None:
        self._pool.on_each(work)
