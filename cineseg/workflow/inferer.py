"""Inference as a MONAI inferer and as a stream of live frames: tensors and networks outside, NumPy inside."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from numpy.typing import NDArray
from torch import Tensor, nn

from cineseg.inference.process import limit_torch_threads_after_fork, openvino_works_here
from cineseg.inference.runtimes.conversion import ConversionError
from cineseg.inference.runtimes.graph_cache import openvino_runtime, weights_sha256
from cineseg.inference.runtimes.int8_file import Calibration, read_calibration
from cineseg.inference.runtimes.precision import int8_is_fast
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.runtimes.torch_runtime import TorchRuntime
from cineseg.inference.segment import segment_images
from cineseg.inference.settings import InferenceSettings
from cineseg.inference.stream import FrameStream
from cineseg.workflow.postprocessing import END_SLICES
from cineseg.workflow.probe import layer_responses
from data_prep.end_slices import EndSlices

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class CineInferer(InferenceSettings, Inferer):
    """Locates the heart, crops, applies `transforms`, runs the network and pastes the labels back.

    Its arguments are the fields of `InferenceSettings`, and:
        transforms: dictionary transforms for a batch of clips, `image` `(batch, 1, x, y, time)`. The network is called
            with all that they return.
        runtime: "openvino", "torch", or "auto": OpenVINO on a CPU and torch on a GPU.
        precision: "float32", "bfloat16", "float16", "int8", or "auto": int8 where it can be had, or else 16 bits where
            the hardware has them.
        int8_ranges: the file of a calibration. int8 needs OpenVINO on an x86 CPU, and a calibration of the present
            weights, network and `transforms`.
    """

    transforms: Callable
    runtime: str = "auto"
    precision: str = "auto"
    int8_ranges: str | None = None

    def __post_init__(self) -> None:
        if self.runtime not in ("auto", "openvino", "torch"):
            raise ValueError(f"runtime must be auto, openvino or torch, got {self.runtime!r}")
        if self.precision not in ("auto", "float32", "bfloat16", "float16", "int8"):
            raise ValueError(f"precision must be auto, float32, bfloat16, float16 or int8, got {self.precision!r}")
        self.bound: Runtime | None = None
        self._bound_to: tuple = ()
        self._weights_sha256 = ""

    @property
    def made_by(self) -> dict[str, str]:
        """The weights' hash, the runtime and the precision of the latest call or `bind`."""
        if self.bound is None:
            return {}
        return {"weights_sha256": self._weights_sha256, "runtime": self.bound.name, "precision": self.bound.precision}

    def __call__(self, inputs: Tensor, network: Callable, *args: Any, **kwargs: Any) -> MetaTensor:
        """Labels shaped like `inputs`, a `MetaTensor` `(1, x, y, slice[, frame])` or a batch of one such.

        If the network has a presence head, their `meta` holds the `EndSlices` too.
        """
        is_batch = inputs.shape[:2] == (1, 1)
        cine_shape = inputs.shape[2:] if is_batch else inputs.shape[1:]
        if not isinstance(inputs, MetaTensor) or len(inputs) != 1 or len(cine_shape) not in (3, 4):
            raise ValueError(f"expected one MetaTensor (1, x, y, slice[, frame]), got {tuple(inputs.shape)}")
        assert isinstance(network, nn.Module)
        runtime = self.bind(network)

        spacing_mm = inputs.affine[..., :3, :3].reshape(3, 3).norm(dim=0).tolist()
        pixels = inputs.as_tensor().detach().cpu().numpy().reshape(*cine_shape[:3], -1, order="F")
        end_slices = segment_images(pixels.T, spacing_mm[::-1], runtime, settings=self)

        # MONAI Label sends a batch, and would write a volume that keeps its single frame's axis as channels.
        is_single_frame = pixels.shape[3] == 1
        shape = inputs.shape[:5] if is_batch and is_single_frame else inputs.shape
        labels = MetaTensor(torch.from_numpy(end_slices.labels().reshape(shape, order="F")), affine=inputs.affine)
        if runtime.has_presence:
            labels.meta[END_SLICES] = end_slices
        return labels

    def bind(self, network: nn.Module) -> Runtime:
        """The runtime for the network's present weights. It is made anew when they change."""
        limit_torch_threads_after_fork()
        network = getattr(network, "module", network).eval()  # inside DistributedDataParallel
        device = next(network.parameters()).device
        self._weights_sha256 = weights_sha256(network)
        state = (network, device, self._weights_sha256, self.transforms, self.runtime, self.precision, self.int8_ranges)
        if self.bound is None or self._bound_to != state:
            self.bound = self._new_runtime(network, device)
            self._bound_to = state
            if self.precision == "int8" != self.bound.precision:
                logger.warning(
                    f"The network runs in {self.bound.precision}, because int8 needs OpenVINO, an x86 CPU and "
                    "a calibration that these weights have passed with this network_def and these clip_transforms."
                )
        self.bound = self.bound.in_this_process()
        return self.bound

    def _new_runtime(self, network: nn.Module, device: torch.device) -> Runtime:
        float_precision = "auto" if self.precision == "int8" else self.precision
        wants_openvino = self.runtime == "openvino" or (self.runtime == "auto" and device.type == "cpu")
        if wants_openvino and openvino_works_here():
            try:
                return self._in_openvino(network, float_precision)
            except ConversionError as reason:
                logger.warning(f"The network runs in torch, which is slower, because {reason}.")
        return TorchRuntime(network, self.transforms, float_precision)

    def _in_openvino(self, network: nn.Module, float_precision: str) -> Runtime:
        calibration = self._calibration()
        if calibration and self._is_as_calibrated(network, calibration):
            return openvino_runtime(network, self.transforms, float_precision, calibration.ranges)
        runtime = openvino_runtime(network, self.transforms, float_precision, ranges={})
        if calibration and self.precision == "auto":  # `bind` tells whoever asked for int8
            logger.warning(
                f"{self.int8_ranges}: was made for another network_def or other clip_transforms, so the network runs "
                f"in {runtime.precision}. For int8, make the same change in train.json and calibrate again."
            )
        return runtime

    def _is_as_calibrated(self, network: nn.Module, calibration: Calibration) -> bool:
        try:
            return calibration.holds_for(layer_responses(network, self.transforms))
        except Exception:  # a user's code can fail in any way, which the calibrated code did not
            return False

    def _calibration(self) -> Calibration | None:
        """None unless int8 is wanted and can be had."""
        if self.precision in ("auto", "int8") and self.int8_ranges and int8_is_fast():
            return read_calibration(self.int8_ranges, self._weights_sha256)
        return None


class Stream(FrameStream):
    """A `FrameStream` made of a config's inferer, network and dictionary transforms for "pred"."""

    def __init__(
        self,
        inferer: CineInferer,
        network: nn.Module,
        postprocessing: Callable,
        window_frames: int,
        spacing_mm: Sequence[float],
    ) -> None:
        runtime = inferer.bind(network)

        def postprocess(end_slices: EndSlices) -> NDArray[np.uint8]:
            labels = MetaTensor(torch.from_numpy(end_slices.labels()[..., 0])[None])
            if runtime.has_presence:
                labels.meta[END_SLICES] = end_slices
            return np.asarray(postprocessing({"pred": labels})["pred"][0]).astype(np.uint8, copy=False)

        super().__init__(runtime, inferer, postprocess, window_frames, spacing_mm)
