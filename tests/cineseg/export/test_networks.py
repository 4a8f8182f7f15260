import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from cineseg.export.networks import write_onnx
from cineseg.inference.process import import_onnxruntime
from cineseg.workflow.pipeline import Pipeline
from data_prep.cine import CineError

WATCH_THE_IMPORT = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
import pathlib, torch
from cineseg.export.networks import write_onnx
write_onnx(torch.nn.ReLU(), pathlib.Path(sys.argv[1]))
"""


def test_torchscript_and_onnx_agree_with_torch_on_other_shapes(exported):
    network = Pipeline(exported.folder, {"device": "cpu"}).network
    scripted = torch.jit.load(exported.folder / "models/model.ts")
    session = import_onnxruntime().InferenceSession(exported.folder / "models/model.onnx")
    assert session.get_outputs()[0].shape == ["batch", 4, "x", "y", "time"]
    for shape in [(1, 1, 96, 80, 1), (4, 1, 16, 16, 2), (1, 1, 48, 112, 23)]:
        image = torch.randn(shape, generator=torch.Generator().manual_seed(1))
        with torch.no_grad():
            for logits in (scripted(image), torch.from_numpy(session.run(None, {"image": image.numpy()})[0])):
                torch.testing.assert_close(logits, network(image), atol=2e-3, rtol=0)


def test_a_network_whose_trace_freezes_the_time_axis_is_refused(tmp_path):
    class Frozen(nn.Module):
        def forward(self, image):
            return image / int(image.shape[4])

    with pytest.raises(CineError, match="As ONNX, the network disagrees"):
        write_onnx(Frozen(), tmp_path / "model.onnx")


def test_telemetry_is_off_before_onnx_runtime_is_imported(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", WATCH_THE_IMPORT, tmp_path / "model.onnx"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout.split() == ["1"], result.stderr
