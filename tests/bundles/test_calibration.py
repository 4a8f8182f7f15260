import json

import pytest
import torch

import cineseg
from cineseg.export.plain import copy_bundle
from cineseg.inference.runtimes.precision import int8_is_fast
from cineseg.models import find_bundle
from cineseg.workflow.bundle_files import INT8_RANGES, WEIGHTS
from tests.bundles.test_workflows import train, workflow

pytestmark = pytest.mark.skipif(not int8_is_fast(), reason="int8 needs an x86 CPU")


@pytest.fixture(scope="module")
def tuned(acdc_folder, tmp_path_factory):
    shipped, out = find_bundle("tmem_unet"), tmp_path_factory.mktemp("runs") / "tuned"
    settings = {"initial_weights": str(shipped / WEIGHTS), "learning_rate": 1e-5, "keep_unlabelled": False}
    train(shipped, acdc_folder, out, **settings, epochs=1, folds=1, calibration_clips=30)
    return out


def precision_of(bundle, **overrides):
    return cineseg.Segmenter(bundle, overrides={"device": "cpu", **overrides}).made_by["precision"]


def test_a_trained_bundles_copy_runs_in_int8_until_its_weights_change(tuned, tmp_path, caplog):
    bundle = copy_bundle(tuned, tmp_path)
    assert precision_of(bundle) == "int8"
    weights = torch.load(bundle / WEIGHTS, weights_only=True)
    weights["head.0.bias"] += 0.1
    torch.save(weights, bundle / WEIGHTS)
    assert precision_of(bundle, precision="int8") != "int8"
    assert "because int8 needs" in caplog.text


@pytest.mark.parametrize("precision", ["auto", "int8"])
def test_another_computation_with_the_same_weights_runs_in_floating_point_and_says_so(tuned, precision, caplog):
    assert precision_of(tuned, precision=precision, **{"network_def#temporal_padding": "zeros"}) != "int8"
    (warning,) = (record.message for record in caplog.records if record.name == "cineseg.workflow.inferer")
    assert "network_def" in warning


def test_a_calibration_that_costs_too_much_is_not_kept(tuned, acdc_folder, tmp_path):
    bundle = copy_bundle(tuned, tmp_path)
    strict = {"calibration_clips": 8, "calibration#max_disagreement": 1e-6}
    workflow("calibrating", bundle, "train.json", acdc_folder, bundle, phantom_share=0, folds=1, **strict)
    content = json.loads((bundle / INT8_RANGES).read_text())
    assert content["ranges"] == {}
    assert content["cost"]["disagreement"] > 1e-6
