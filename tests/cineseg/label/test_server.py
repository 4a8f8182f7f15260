"""A real server, driven by MONAI Label's own client with the requests that its Slicer plug-in makes."""

import gzip
import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
import time
import warnings
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO

import nibabel as nib
import numpy as np
import psutil
import pytest
import requests
import SimpleITK as sitk

from cineseg.cli import main
from cineseg.label.environment import DEFAULT_FOLDER, find_python, part_of
from cineseg.models import SHIPPED, find_bundle
from cineseg.studies.digests import file_digest
from data_prep.phantom import make_phantom
from data_prep.writers import write_cine
from tests import scanner

FRAMES, RUINED_FRAME = 8, 5
AS_SLICER = {"result_extension": ".nrrd", "result_dtype": "uint8", "keep_submitted": True}
IDENTIFYING = (b"PID-4711", b"Phantom^Heart", b"20240229", scanner.STUDY_UID.encode(), b"Jane Doe")
# Every Python process of the server loads this. It notes and stops any call that would leave the machine.
WATCHER = """
import os, sys

def note(text):
    with open(os.path.join(os.path.dirname(__file__), "calls"), "a") as file:
        print(text, file=file)

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments if "get" in event else arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost"):
            note(address)
            raise OSError("no network in this test")

note("watching")
sys.addaudithook(watch)
"""


def wait_for(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.3)
    return found


class Server:
    def __init__(self, studies, work, options=()):
        find_python()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            module = runpy.run_path(part_of(DEFAULT_FOLDER, "purelib") / "monailabel" / "client" / "client.py")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.studies, self.work, self.options = studies, work, options
        self.app, self.log = studies / "cineseg-label", work / "log"
        self.Client, self.Refusal = module["MONAILabelClient"], module["MONAILabelClientException"]
        (work / "sitecustomize.py").write_text(WATCHER)

    def start(self):
        command = [sys.executable, "-m", "cineseg", "label", "--studies", self.studies, "--port", str(self.port)]
        variables = {name: value for name, value in os.environ.items() if name != "CI"} | {"PYTHONPATH": str(self.work)}
        with self.log.open("a") as log:
            self.process = psutil.Popen([*command, *self.options], stdout=log, stderr=subprocess.STDOUT, env=variables)
        wait_for(self._answers)

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        if not (address := re.search(rf"http://127.0.0.1:{self.port}/\w+", self.log.read_text())):
            return None
        self.url, self.client = address[0], self.Client(address[0], tmpdir=str(self.work), client_id="test")
        with suppress(ConnectionError):
            return self.client.info()

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def finish(self, task):
        def ended():
            status = requests.get(self.url + task).json()
            return status if status["status"] in ("DONE", "ERROR") else None

        assert wait_for(ended)["status"] == "DONE", self.log.read_text()

    def submit(self, image_id, labels):
        """Slicer turns a left-handed volume over, and numbers the segments in the order of its list."""
        sitk.WriteImage(labels[:, :, ::-1], path := self.work / "submitted.nii.gz")
        info = [{"name": name, "idx": idx} for idx, name in enumerate(self.client.info()["labels"], start=1)]
        self.client.save_label(image_id, str(path), params={"label_info": info})

    def calls(self):
        return (self.work / "calls").read_text().splitlines()


@contextmanager
def running(server):
    try:
        server.start()
        yield server
    finally:
        if server.process.poll() is None:
            server.stop()


def phantom_cine(seed):
    cine = make_phantom(seed=seed, shape=(112, 120, 5, FRAMES), spacing_mm=(2.0, 2.0, 16.0), rotation_deg=20).cine
    return replace(cine, pixels=cine.pixels.round().astype(np.uint16))


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path)).T


def digests(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return {file: file_digest(file) for file in files if "cineseg-label" not in file.parts}


def assert_as_the_command_line(answer, results):
    served, written = nib.load(answer[0]), nib.load(results / "segmentation.nii.gz")
    assert np.any(written.dataobj)
    np.testing.assert_array_equal(served.dataobj, written.dataobj)
    assert served.header == written.header
    assert answer[1]["measures"] == json.loads((results / "measures.json").read_text())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    studies = tmp_path_factory.mktemp("studies")
    scanner.save(scanner.images(phantom_cine(1), PatientWeight=70, PatientSize=1.8), studies / "exam")
    ruined = phantom_cine(2)
    ruined.pixels[..., RUINED_FRAME] = 0
    write_cine(ruined, studies / "ruined.nii.gz")
    named = nib.Nifti1Image(phantom_cine(3).pixels, ruined.affine)
    named.header["descrip"] = "Jane Doe"
    named.to_filename(studies / "plain.nii.gz")
    with running(Server(studies, tmp_path_factory.mktemp("client"))) as server:
        yield server


@pytest.fixture(scope="module")
def results(server, tmp_path_factory):
    """What the command line makes of the same studies, by model."""
    out = tmp_path_factory.mktemp("results")
    for model in SHIPPED:
        assert main(["segment", str(server.studies), "--out", str(out / model), "--model", model]) == 0
    return out


def test_it_offers_both_models_and_every_frame_on_this_machine_alone(server):
    info = server.client.info()
    assert list(info["models"]) == list(info["trainers"]) == list(SHIPPED)
    assert {f"{name}@{frame:03}" for name in ("exam", "plain", "ruined") for frame in range(FRAMES)} <= set(
        server.client.datastore()["objects"]
    )
    listening = [link.laddr for link in server.process.net_connections() if link.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", server.port)]
    site = server.url.rpartition("/")[0]
    assert requests.get(f"{site}/info/").status_code == 403
    for header, status in (({"Origin": site}, 200), ({"Origin": "null"}, 403), ({"Host": "other"}, 400)):
        assert requests.get(f"{server.url}/info/", headers=header).status_code == status


@pytest.mark.parametrize("model", SHIPPED)
@pytest.mark.parametrize("name", ["exam", "plain"])
def test_a_cine_comes_back_as_from_the_command_line(server, results, model, name):
    assert_as_the_command_line(server.client.infer(model, name, {}), results / model / name)


def test_so_does_one_that_is_sent_with_the_request(server, results):
    archive = shutil.make_archive(server.work / "exam", "zip", server.studies / "exam")
    for name, file in (("exam", archive), ("plain", str(server.studies / "plain.nii.gz"))):
        assert_as_the_command_line(server.client.infer("tmem_unet", "", {}, file=file), results / "tmem_unet" / name)


def test_slicer_steps_through_frames_that_are_segmented_within_their_cine(server, results):
    whole = np.asarray(nib.load(results / "tmem_unet" / "exam" / "segmentation.nii.gz").dataobj)
    steps = [
        ("by_name", {"image": "exam@7"}, 7),
        ("next_frame", {}, 0),
        ("next_frame", {}, 1),
        ("previous_frame", {}, 0),
    ]
    for strategy, options, frame in steps:
        sample = server.client.next_sample(strategy, options)
        assert sample["id"] == f"exam@{frame:03}"
        image = sitk.ReadImage(sample["path"])
        labels = sitk.ReadImage(server.client.infer("tmem_unet", sample["id"], dict(AS_SLICER))[0])
        assert (image.GetDimension(), labels.GetPixelID()) == (3, sitk.sitkUInt8)
        on_image = sitk.Resample(labels, image, sitk.Transform(), sitk.sitkNearestNeighbor)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(on_image).T, whole[..., frame])
    alone, _ = server.client.infer("tmem_unet", "", {}, file=sample["path"])
    assert not np.array_equal(voxels(alone), whole[..., frame])


def test_a_volume_that_slicer_opened_itself_is_segmented_uploaded_and_labelled(server):
    cine, name = phantom_cine(4), "5: cine"
    nib.Nifti1Image(cine.pixels[..., 0], cine.affine).to_filename(path := str(server.work / "volume.nii.gz"))
    session = server.client.create_session(path)["session_id"]
    result, _ = server.client.infer("tmem_unet", name, dict(AS_SLICER), session_id=session)
    server.client.upload_image(path, name)
    server.submit(name, sitk.ReadImage(result))
    np.testing.assert_array_equal(voxels(server.client.download_label(name, "final")), voxels(result))
    requests.delete(f"{server.url}/datastore/label", params={"id": name, "tag": "final"}).raise_for_status()


def test_the_frame_that_the_model_is_least_sure_of_comes_first_and_a_skipped_cine_waits(server):
    scores = requests.post(f"{server.url}/scoring/uncertainty?run_sync=true").json()
    first, second = (server.client.next_sample("least_sure", {}) for _ in range(2))
    assert first["id"] == f"ruined@{RUINED_FRAME:03}"
    assert first["uncertainty"] == max(scores.pop("ruined"))
    assert second["uncertainty"] == max(map(max, scores.values()))


def test_a_batch_is_kept_as_the_models_and_not_as_submitted(server, results):
    before = server.client.info()["datastore"]["completed"]
    requests.post(f"{server.url}/batch/infer/tmem_unet?run_sync=true", json={"images": ["plain@2"]}).raise_for_status()
    whole = nib.load(results / "tmem_unet" / "plain" / "segmentation.nii.gz").dataobj
    np.testing.assert_array_equal(voxels(server.client.download_label("plain@2", "original")), whole[..., 2])
    assert server.client.info()["datastore"]["completed"] == before


@pytest.mark.parametrize(
    ("model", "image", "params", "reason"),
    [
        ("unet", "exam", {}, "Choose tmem_unet or msunet"),
        ("msunet", "nobody", {}, "'nobody' is no cine or frame here"),
        ("msunet", "exam@8", {}, "exam has frames 0 to 7"),
        ("msunet", "exam", AS_SLICER, "NRRD is for one frame"),
        ("msunet", "exam@0", {"save_label": True, "label_tag": "final"}, "never saved as"),
    ],
)
def test_a_wrong_request_is_told_why(server, model, image, params, reason):
    with pytest.raises(server.Refusal) as refusal:
        server.client.infer(model, image, dict(params))
    assert "Status: 400" in refusal.value.msg
    assert reason in refusal.value.msg


def test_an_upload_that_is_no_image_is_told_why(server):
    with pytest.raises(server.Refusal) as refusal:
        server.client.infer("msunet", "", {}, file=__file__)
    assert "DICOM" in refusal.value.msg


def test_nothing_that_it_writes_or_sends_names_the_patient(server):
    sent = [requests.get(f"{server.url}/datastore/image?image={name}").content for name in ("exam", "plain", "plain@1")]
    sent += [json.dumps([server.client.datastore(), server.client.infer("msunet", "exam", {})[1]]).encode()]
    written = [file.read_bytes() for file in (*server.app.rglob("*"), server.log) if file.is_file()]
    plain = [gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content for content in (*sent, *written)]
    assert [mark for mark in IDENTIFYING if any(mark in content for content in plain)] == []


def test_correct_train_and_serve_the_new_weights_even_after_a_restart(server, tmp_path):
    def weights(model):
        return server.client.infer(model, "exam@0", {})[1]["measures"]["made_by"]["weights_sha256"]

    # A server of its own, since this changes what is served.
    studies = shutil.copytree(server.studies, tmp_path / "studies", ignore=shutil.ignore_patterns("cineseg-label"))
    untouched = digests(studies, *map(find_bundle, SHIPPED))
    with running(Server(studies, tmp_path, ["--model", "msunet"])) as server:
        client, shipped = server.client, weights("msunet")
        labels = sitk.ReadImage(client.infer("msunet", "exam@3", dict(AS_SLICER))[0])
        corrected = sitk.GrayscaleDilate(labels, (1, 1, 0))
        server.submit("exam@3", corrected)
        expected = np.zeros((*corrected.GetSize(), FRAMES), np.uint8)
        expected[..., 3] = sitk.GetArrayFromImage(corrected).T
        np.testing.assert_array_equal(nib.load(client.download_label("exam", "final")).dataobj, expected)
        np.testing.assert_array_equal(voxels(client.infer("msunet", "exam@3", dict(AS_SLICER))[0]), expected[..., 3])
        volumes_ml = client.infer("msunet", "exam", {})[1]["measures"]["lv"]["volume_curve_ml"]
        assert volumes_ml[3] == pytest.approx(np.sum(expected == 3) * 2 * 2 * 16 / 1000, abs=0.01)
        archive = zipfile.ZipFile(BytesIO(requests.get(f"{server.url}/datastore/dataset").content))
        assert {"images/exam.nii.gz", "labels/exam.nii.gz"} <= set(archive.namelist())

        ruined = client.next_sample("least_sure", {})["id"]
        server.submit(ruined, sitk.ReadImage(client.infer("msunet", "ruined@0", dict(AS_SLICER))[0]))
        assert ruined not in {client.next_sample("least_sure", {})["id"] for _ in range(4)}
        requests.delete(f"{server.url}/datastore/label", params={"id": ruined, "tag": "final"}).raise_for_status()
        untouched |= {file: file_digest(file) for file in server.app.glob("labels/*/history/*.nii.gz")}

        settings = client.info()["trainers"]["msunet"]["config"] | {"steps_per_epoch": 2, "batch_size": 2, "run_id": ""}
        client.train_start("msunet", settings | {"max_epochs": 2})
        server.finish("/train/")
        stats = next(iter(client.info()["train_stats"].values()))
        assert (stats["epoch"], stats["total_epochs"], stats["frames"]) == (2, 2, {"exam": [3]})
        tuned = weights("msunet")
        assert tuned != shipped
        for model in SHIPPED:
            assert not requests.put(f"{server.url}/model/{model}", files={"file": ("model.pt", b"")}).ok
            assert not requests.delete(f"{server.url}/model/{model}").ok

        client.train_start("msunet", settings | {"max_epochs": 10_000})
        wait_for((server.app / "models" / "msunet-002" / "models" / "model.pt").exists)
        training = server.process.children(recursive=True)
        server.stop()
        wait_for(
            lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in training), 30
        )

        server.start()
        assert weights("msunet") == tuned
        assert client.info()["datastore"]["completed"] == 1
        bundle = server.app / "models" / "msunet-001"
        assert main(["segment", str(studies / "exam"), "--out", str(tmp_path / "out"), "--model", str(bundle)]) == 0
        assert_as_the_command_line(client.infer("msunet", "exam", {"keep_submitted": False}), tmp_path / "out" / "exam")
    assert {file: file_digest(file) for file in untouched} == untouched
    assert set(server.calls()) == {"watching"}
    assert len(server.calls()) >= 8  # the command and the server twice, and two processes for each training run


def test_real_exams_come_back_as_from_the_command_line(real_data, tmp_path):
    (studies := tmp_path / "studies").mkdir()
    sources = {"ge": real_data("sunnybrook") / "SCD0000101", "siemens": real_data("siemens-exam")}
    sources["acdc.nii.gz"] = next(real_data("acdc").rglob("patient090_4d.nii.gz"))
    for name, source in sources.items():
        (studies / name).symlink_to(source)
    assert main(["segment", str(studies), "--out", str(tmp_path / "out")]) == 0
    with running(Server(studies, tmp_path)) as server:
        for name in ("ge", "siemens", "acdc"):
            assert_as_the_command_line(server.client.infer("tmem_unet", name, {}), tmp_path / "out" / name)
    assert set(server.calls()) == {"watching"}
