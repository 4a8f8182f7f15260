import pytest

from cineseg.inference.runtimes.graph_cache import weights_sha256
from cineseg.inference.runtimes.int8_file import read_calibration
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.bundle_files import INT8_RANGES
from cineseg.workflow.pipeline import Pipeline
from cineseg.workflow.probe import layer_responses


def is_as_calibrated(model, overrides, further_transform=lambda clips: clips):
    pipeline = Pipeline(find_bundle(model), {"device": "cpu", **overrides})
    calibration = read_calibration(find_bundle(model) / INT8_RANGES, weights_sha256(pipeline.network))
    responses = layer_responses(pipeline.network, lambda clips: further_transform(pipeline.inferer.transforms(clips)))
    return calibration.holds_for(responses)


@pytest.mark.parametrize("model", SHIPPED)
def test_the_same_computation_keeps_its_calibration_however_it_is_spelt(model):
    respelt = {"clip_transforms#transforms#0#keys": ["context", "image"], "clip_transforms#log_stats": False}
    assert is_as_calibrated(model, respelt, lambda clips: clips | {"image": clips["image"] * 3 / 3})


@pytest.mark.parametrize(
    ("model", "overrides"),
    [
        ("msunet", {"network_def#span": 6}),
        ("msunet", {"network_def#components": 3}),
        ("tmem_unet", {"network_def#temporal_padding": "zeros"}),
        ("tmem_unet", {"clip_transforms#transforms#0#keys": "image"}),
    ],
)
def test_a_setting_that_changes_the_computation_but_not_the_weights_loses_it(model, overrides):
    assert not is_as_calibrated(model, overrides)


@pytest.mark.parametrize("change", [lambda x: 1.02 * x, lambda x: x.clamp(-5, 5), lambda x: x.flip(2)])
def test_a_further_transform_loses_it(change):
    assert not is_as_calibrated("tmem_unet", {}, lambda clips: clips | {"image": change(clips["image"])})
