import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pytest
import torch

import cineseg
from cineseg.inference import segment
from cineseg.inference.crop import Crop, Extent
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.scoring.metric import MeanDice
from data_prep.phantom import make_phantom
from data_prep.training.datasets import find_labelled
from tests.datasets import dice

SMALL = {"shape": (200, 220, 4, 6), "spacing_mm": (1.7, 1.6, 18)}


@pytest.fixture(params=SHIPPED)
def segmenter(request, segmenters):
    return segmenters(request.param)


@pytest.mark.parametrize(
    "changes",
    [
        {"offset_mm": (95, -100)},
        {"offset_mm": (-80, 90), "shape": (200, 220, 4, 1)},
        {"shape": (200, 220, 1, 37)},
        {"scale": 1.35, "rotation_deg": 140},
        {"shape": (420, 300, 4, 2), "spacing_mm": (0.6, 0.9, 18)},
    ],
    ids=["off-centre", "off-centre single frame", "one long slice", "large", "fine pixels"],
)
def test_the_heart_is_found_and_returns_to_the_native_grid(segmenter, changes):
    phantom = make_phantom(seed=11, **SMALL | changes)
    before = phantom.cine.pixels.copy()
    result = segmenter.segment(phantom.cine)
    assert (result.labels.dtype, result.labels.shape) == (np.uint8, before.shape)
    assert dice(result.labels, phantom.labels) > 0.85
    np.testing.assert_array_equal(phantom.cine.pixels, before)


def test_a_crop_that_would_cut_a_large_heart_is_enlarged(segmenter, monkeypatch):
    phantom, inferer = make_phantom(seed=11, scale=1.4, **SMALL), segmenter.pipeline.inferer
    x, y = (int(axis.mean()) for axis in np.nonzero(phantom.labels == 3)[:2])
    box = (Extent(y - 2, y + 2), Extent(x - 2, x + 2))
    monkeypatch.setattr(segment, "locate_heart", lambda images, cropper, *_: [cropper.around(box)] * images.shape[1])
    monkeypatch.setattr(inferer, "min_size", 80)

    def rv_found():
        return np.mean(segmenter.segment(phantom.cine).labels[phantom.labels == 1] == 1)

    assert rv_found() > 0.8
    monkeypatch.setattr(Crop, "cuts", lambda *_: False)
    assert rv_found() < 0.75


@pytest.mark.parametrize("change", [np.ascontiguousarray, lambda p: p.astype(">f8"), lambda p: p.astype(np.uint16)])
def test_memory_layout_and_number_type_do_not_matter(segmenter, change):
    cine = make_phantom(seed=11, **SMALL).cine
    cine = replace(cine, pixels=cine.pixels.round().clip(0))
    changed = replace(cine, pixels=change(cine.pixels))
    np.testing.assert_array_equal(segmenter.segment(changed).labels, segmenter.segment(cine).labels)


@pytest.mark.parametrize(("gain", "offset"), [(1e-7, 0), (1e6, 0), (1, -3000)])
def test_the_unit_of_intensity_does_not_matter(segmenter, gain, offset):
    cine = make_phantom(seed=11, **SMALL).cine
    scaled = replace(cine, pixels=cine.pixels * gain + offset)
    assert dice(segmenter.segment(scaled).labels, segmenter.segment(cine).labels) > 0.995


@pytest.mark.parametrize("value", [0, 731.3])
def test_a_blank_cine_has_no_heart(segmenter, value):
    assert not segmenter.segment(cineseg.Cine(np.full((200, 200, 2, 3), value), np.eye(4))).labels.any()


def test_an_impossible_spacing_is_refused_before_memory_is_taken(segmenter):
    with pytest.raises(cineseg.CineError, match="Check the pixel spacing"):
        segmenter.segment(cineseg.Cine(np.ones((200, 200, 1, 1)), np.diag([1500, 1500, 1, 1.0])))


def test_the_fast_path_agrees_with_plain_float32(segmenter):
    cine = make_phantom(seed=11, **SMALL).cine
    plain = cineseg.Segmenter(segmenter.made_by["model"], overrides={"runtime": "torch", "precision": "float32"})
    assert torch.cuda.is_available() or segmenter.made_by["runtime"] == "openvino"
    assert dice(segmenter.segment(cine).labels, plain.segment(cine).labels) > 0.99


def test_changed_weights_are_never_served_stale():
    segmenter, cine = cineseg.Segmenter("tmem_unet"), make_phantom(seed=11, **SMALL).cine
    assert segmenter.segment(cine).labels.any()
    segmenter.pipeline.network.head[0].bias.data[:4] += 1000
    assert not segmenter.segment(cine).labels.any()


def test_a_damaged_bundle_gets_one_line(tmp_path):
    copy = shutil.copytree(find_bundle("msunet"), tmp_path / "copy")
    shutil.copyfile(find_bundle("tmem_unet") / "models/model.pt", copy / "models/model.pt")
    with pytest.raises(cineseg.CineError, match=r"\A.*copy: the bundle does not load: .*Missing key.*\Z"):
        cineseg.Segmenter(copy)
    with pytest.raises(cineseg.CineError, match="tmem_unet, msunet or a bundle's folder"):
        cineseg.Segmenter("msu")
    with pytest.raises(cineseg.CineError, match="no setting named 'precison'"):
        cineseg.Segmenter(overrides={"precison": "float32"})


NO_SOCKETS = """
import os, sys, threading
log = sys.argv[1]
def refuse(event, arguments):  # forked children inherit this
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request"):
        with open(log, "a") as file:
            print(event, file=file)
        raise OSError("blocked")
sys.addaudithook(refuse)
from cineseg.cli import main
sys.exit(main(["demo", "--out", sys.argv[2]]))
"""


def test_nothing_reports_home(tmp_path):
    """OpenVINO keeps quiet under CI, so that is unset. It would also leave its client id in the home folder."""
    home, log = tmp_path / "home", tmp_path / "attempts"
    home.mkdir()
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "TF_BUILD", "JENKINS_URL")}
    command = [sys.executable, "-c", NO_SOCKETS, log, tmp_path / "demo"]
    subprocess.run(
        command, env=environment | {"HOME": str(home), "XDG_CACHE_HOME": str(home)}, check=True, capture_output=True
    )
    assert (tmp_path / "demo/phantom/report.html").exists()
    assert not log.exists()
    assert not (home / "intel").exists()


@pytest.mark.parametrize(("model", "least"), [("tmem_unet", 0.90), ("msunet", 0.88)])
def test_dice_on_patients_that_training_never_saw(segmenters, real_data, model, least):
    metric = MeanDice()
    for item in find_labelled(real_data("acdc"), patients="[05]$"):
        cine = cineseg.read_cine(item["image"])
        metric.update({"cine": cine, "truth": item["truth"], "pred": segmenters(model).segment(cine).labels[None]})
    assert metric.compute() >= least


def test_a_segmenter_works_in_threads_and_in_a_forked_child(segmenters):
    segmenter, cine = segmenters("tmem_unet"), make_phantom(seed=11, **SMALL).cine
    expected = segmenter.segment(cine).labels
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(segmenter.segment, 3 * [cine]):
            np.testing.assert_array_equal(result.labels, expected)

    def in_child():
        assert dice(segmenter.segment(cine).labels, expected) > 0.99

    child = get_context("fork").Process(target=in_child, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("model", SHIPPED)
def test_the_labels_do_not_depend_on_where_the_cine_starts(model, segmenters):
    cine = make_phantom(seed=4, shape=(128, 128, 3, 12), spacing_mm=(1.8, 1.8, 18)).cine
    later = replace(cine, pixels=np.roll(cine.pixels, 7, axis=3))
    labels = segmenters(model).segment(cine).labels
    assert labels.any()
    np.testing.assert_array_equal(segmenters(model).segment(later).labels, np.roll(labels, 7, axis=3))


@pytest.mark.parametrize("change", [np.s_[::-1], np.s_[:, ::-1, ::-1], "transposed", "blank end slices"])
def test_the_order_of_the_voxels_and_blank_end_slices_do_not_matter(segmenter, change):
    cine = make_phantom(seed=4, shape=(128, 140, 5, 2), spacing_mm=(1.8, 1.8, 18), beats=0.7).cine

    def changed(voxels):
        if change == "transposed":
            return voxels.swapaxes(0, 1)
        return np.pad(voxels, ((0, 0), (0, 0), (1, 2), (0, 0))) if change == "blank end slices" else voxels[change]

    plain, other = segmenter.segment(cine), segmenter.segment(replace(cine, pixels=changed(cine.pixels)))
    assert plain.labels.any()
    np.testing.assert_array_equal(other.labels, changed(plain.labels))
    assert cineseg.measure(other).lv.ef_percent == pytest.approx(cineseg.measure(plain).lv.ef_percent, abs=0.01)


def test_fewer_workers_give_the_same_labels(segmenters, monkeypatch):
    cine = make_phantom(seed=11, **SMALL | {"shape": (200, 220, 4, 40)}).cine
    expected = segmenters("tmem_unet").segment(cine)
    monkeypatch.setattr("cineseg.segmenter.usable_cores", lambda: 6)
    for max_workers, workers in ((2, 2), (None, 6)):
        segmenter = cineseg.Segmenter("tmem_unet", max_workers=max_workers)
        assert segmenter.start().runtime.workers == workers
        found = segmenter.segment(cine)
        np.testing.assert_array_equal(found.cleaned_pixels, expected.cleaned_pixels)
        np.testing.assert_array_equal(found.labels, expected.labels)
    with pytest.raises(ValueError, match="at least 1"):
        cineseg.Segmenter(max_workers=0)
