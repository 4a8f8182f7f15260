import json
import os
import subprocess
import sys

import numpy as np
import pytest

from cineseg.inference.process import import_openvino, openvino_core
from cineseg.inference.runtimes.calibration import Cost, Example, find_cost, find_ranges
from cineseg.inference.runtimes.conversion import convert
from cineseg.inference.runtimes.graph_cache import weights_sha256
from cineseg.inference.runtimes.graph_inputs import graph_inputs
from cineseg.inference.runtimes.int8_file import Calibration, read_calibration, write_calibration
from cineseg.inference.runtimes.openvino_runtime import worker_options
from cineseg.inference.runtimes.precision import int8_is_fast
from cineseg.inference.runtimes.quantisation import READ_BY, quantised, rounded_kernels
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.bundle_files import INT8_RANGES
from cineseg.workflow.pipeline import Pipeline
from data_prep.phantom import make_phantom

pytestmark = pytest.mark.skipif(not int8_is_fast(), reason="int8 needs an x86 CPU")
SIZE = (96, 96)
CALIBRATION = Calibration(ranges={"layer": (0, 2.5)}, responses={"layer": 0.5})
WITHOUT_VNNI = """
import sys, numpy as np
from cineseg.inference.process import openvino_core
model = openvino_core().compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
print(model(np.ones((1, 16, 8, 8), np.float32))[0].max())
"""


@pytest.fixture(scope="module")
def examples():
    phantom = make_phantom(seed=3, shape=(*SIZE, 4, 10), spacing_mm=(1.5, 1.5, 15))
    clips, labels = (array.transpose(2, 3, 1, 0) for array in (phantom.cine.pixels, phantom.labels))
    return [
        Example(
            graph_inputs(clip[None], range(4, 5), SIZE, clip[None, 4:5, None].repeat(3, axis=2)),
            np.arange(4)[:, None, None] == label[4],
        )
        for clip, label in zip(clips, labels, strict=True)
    ]


@pytest.fixture(scope="module")
def msunet():
    pipeline = Pipeline(find_bundle("msunet"), {"device": "cpu"})
    return convert(pipeline.network, pipeline.inferer.transforms)


def test_int8_runs_in_integers_and_keeps_msunets_outputs(msunet, examples):
    ranges = find_ranges(msunet, examples)
    compiled = openvino_core().compile_model(quantised(msunet, ranges), "CPU", worker_options("f32"))
    kernels = [node.get_rt_info()["runtimePrecision"].astype(str) for node in compiled.get_runtime_model().get_ops()]
    assert kernels.count("u8") >= len(ranges) > 40
    assert not find_cost(msunet, ranges, examples).excesses(Cost(0.005, 0.01, 0.01, 0.5))


def test_ranges_that_clip_are_seen_to_cost_accuracy(msunet, examples):
    narrow = {name: (low / 20, high / 20) for name, (low, high) in find_ranges(msunet, examples).items()}
    assert find_cost(msunet, narrow, examples).dice_lost > 0.05


def test_a_clips_labels_do_not_depend_on_the_others_in_its_batch(msunet, examples):
    model = quantised(msunet, find_ranges(msunet, examples))
    compiled = openvino_core().compile_model(model, "CPU", worker_options("f32"))
    sizes, *arrays = zip(*(example.inputs for example in examples), strict=True)
    together = compiled([sizes[0], *map(np.concatenate, arrays)]).to_tuple()
    apart = zip(*(compiled(example.inputs).to_tuple() for example in examples), strict=True)
    contours, presence = map(np.concatenate, apart)
    np.testing.assert_array_equal(together[0], contours)
    np.testing.assert_allclose(together[1], presence, atol=1e-4)


def test_the_largest_products_do_not_saturate_without_vnni(tmp_path):
    openvino = import_openvino()
    image = openvino.opset13.parameter([1, 16, 8, 8], np.float32)
    image.output(0).get_tensor().add_names({READ_BY + "only"})
    kernels = np.ones((16, 16, 3, 3), np.float32)
    layer = openvino.opset13.convolution(image, kernels, [1, 1], [0, 0], [0, 0], [1, 1])
    openvino.save_model(quantised(openvino.Model([layer], [image]), {"only": (0, 1)}), tmp_path / "m.xml", False)
    command = [sys.executable, "-c", WITHOUT_VNNI, tmp_path / "m.xml"]
    found = subprocess.check_output(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert float(found) == pytest.approx(16 * 3 * 3, rel=1e-3)


def test_rounded_kernels_keep_their_sums():
    kernels = np.random.default_rng(0).normal(size=(8, 32, 3, 3))
    integers, steps = rounded_kernels(kernels)
    errors = integers - kernels / steps
    assert np.abs(errors).max() <= 1
    assert np.abs(errors.sum((1, 2, 3))).max() <= 0.501


def test_ranges_hold_only_for_their_own_weights(tmp_path):
    write_calibration(file := tmp_path / "int8.json", "these", CALIBRATION, {})
    assert read_calibration(file, "these") == CALIBRATION
    assert read_calibration(file, "others") is None
    assert read_calibration(tmp_path / "missing.json", "these") is None


def test_ranges_hold_for_another_machines_rounding_and_for_no_other_responses():
    assert CALIBRATION.holds_for({"layer": 0.50002})
    for responses in ({"layer": 0.505}, {"layer": float("nan")}, {"layer": 0.5, "another": 1}, {}):
        assert not CALIBRATION.holds_for(responses)


@pytest.mark.parametrize(
    "damage",
    [{"ranges": ranges} for ranges in (None, [], {"layer": [2, 1]}, {"layer": [0, float("nan")]}, {"layer": 1})]
    + [{"responses": responses} for responses in (None, {"layer": "large"})],
)
def test_a_damaged_file_means_floating_point(damage, tmp_path, caplog):
    content = {"weights_sha256": "these", **CALIBRATION._asdict(), **damage}
    (file := tmp_path / "int8.json").write_text(json.dumps(content))
    assert read_calibration(file, "these") is None
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("model", SHIPPED)
def test_the_shipped_weights_are_calibrated(model):
    """If not, run recipe/calibrate.sh."""
    pipeline = Pipeline(find_bundle(model), {"device": "cpu"})
    assert read_calibration(find_bundle(model) / INT8_RANGES, weights_sha256(pipeline.network))
    assert pipeline.runtime().precision == "int8"
