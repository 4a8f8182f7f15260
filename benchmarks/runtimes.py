"""Times each network alone on one thread in the candidate runtimes, on clips of 20 frames of 96 x 96.

    python benchmarks/runtimes.py

To act as a CPU with only AVX2, set ONEDNN_MAX_CPU_ISA=AVX2 and ATEN_CPU_CAPABILITY=avx2. ONNX Runtime ignores both.
"""

import io
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from cineseg.inference.process import import_onnxruntime, import_openvino
from cineseg.inference.runtimes.precision import fast_dtype
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.pipeline import Pipeline

FRAMES = 20


def candidates(network: nn.Module, clip: Tensor) -> Iterator[tuple[str, Callable[[], object]]]:
    core = import_openvino().Core()
    onnxruntime = import_onnxruntime()
    import nncf  # after those, so that it reports nothing either

    has_bfloat16 = fast_dtype(clip.device) == torch.bfloat16
    yield "torch float32", partial(network, clip)
    yield (
        "torch float32, frozen and fused",
        partial(torch.jit.optimize_for_inference(torch.jit.trace(network, clip)), clip),
    )
    if has_bfloat16:
        yield "torch bfloat16", partial(torch.autocast("cpu", torch.bfloat16)(network), clip)

    torch.onnx.export(network, (clip,), exported := io.BytesIO(), input_names=["clip"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    yield "ONNX Runtime float32", partial(session.run, None, {"clip": clip.numpy()})

    model = core.read_model(exported.getvalue())
    quantised = nncf.quantize(model, nncf.Dataset([clip.numpy()]), subset_size=1)
    variants = {"float32": (model, "f32"), "int8": (quantised, "bf16" if has_bfloat16 else "f32")}
    for name, (graph, precision) in (variants | ({"bfloat16": (model, "bf16")} if has_bfloat16 else {})).items():
        compiled = core.compile_model(graph, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision})
        yield f"OpenVINO {name}", partial(compiled.create_infer_request().infer, clip.numpy())


def images_a_second(call: Callable[[], object]) -> float:
    times = []
    for _ in range(10):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return FRAMES / float(np.median(times[3:]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in SHIPPED:
        network = Pipeline(find_bundle(name), {"device": "cpu"}).network
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            for runtime, call in candidates(network, torch.randn(1, 1, 96, 96, FRAMES)):
                print(f"{name}, {runtime}: {images_a_second(call):.0f} images a second", flush=True)
