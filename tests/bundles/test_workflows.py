import csv
import json
import os
import re
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow, run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import cineseg
from cineseg.cli import main
from cineseg.inference.compiled import CompiledPipeline
from cineseg.models import find_bundle
from cineseg.workflow.errors import root_cause
from cineseg.workflow.training.handlers import Progress
from data_prep.phantom import make_phantom
from tests.datasets import dice, write_patient

TINY = {"epochs": 2, "steps_per_epoch": 2, "batch_size": 2, "phantom_share": 0, "calibration_clips": 0}


def workflow(name, bundle, config, dataset, out, **settings):
    config = str(bundle / "configs" / config)
    run(name, config_file=config, logging_file=False, dataset_dir=str(dataset), output_dir=str(out), **settings)


def train(bundle, dataset, out, **settings):
    workflow("training", bundle, "train.json", dataset, out, **TINY | settings)
    return torch.load(out / "models/model.pt", weights_only=True)


def labels_in(folder):
    return np.asarray(nib.load(folder / "heart" / "segmentation.nii.gz").dataobj)


def test_command_line_python_and_monai_give_the_same_labels(bundle, cine_file, tmp_path, segmenters):
    workflow("evaluating", bundle, "inference.json", cine_file.parent, tmp_path / "monai")
    assert main(["segment", str(cine_file), "--out", str(tmp_path / "cli"), "--model", bundle.name]) == 0
    labels = segmenters(bundle.name).segment(cineseg.read_cine(cine_file)).labels
    assert set(np.unique(labels)) == {0, 1, 2, 3}
    np.testing.assert_array_equal(labels_in(tmp_path / "monai"), labels)
    np.testing.assert_array_equal(labels_in(tmp_path / "cli"), labels)
    compiled = cineseg.Segmenter(bundle.name)
    np.testing.assert_array_equal(compiled.segment(cineseg.read_cine(cine_file)).labels, labels)
    assert isinstance(compiled.start(), CompiledPipeline)


def test_a_copy_runs_from_its_folder_with_its_own_edits_and_replaces_nothing(cine_file, tmp_path, monkeypatch):
    copy = shutil.copytree(find_bundle("msunet"), tmp_path / "copy")
    config = json.loads((copy / "configs/inference.json").read_text()) | {"runtime": "torch"}
    config["postprocessing"]["transforms"].append({"_target_": "ThresholdIntensityd", "keys": "pred", "threshold": 2})
    (copy / "configs/inference.json").write_text(json.dumps(config))
    monkeypatch.chdir(copy)
    workflow("evaluating", copy.relative_to(copy), "inference.json", cine_file, tmp_path)
    edited = labels_in(tmp_path)
    assert set(np.unique(edited)) == {0, 3}
    np.testing.assert_array_equal(cineseg.Segmenter(copy).segment(cineseg.read_cine(cine_file)).labels, edited)
    with pytest.raises(RuntimeError) as error:
        workflow("evaluating", find_bundle("msunet"), "inference.json", cine_file, tmp_path, runtime="torch")
    assert "was not replaced" in str(root_cause(error.value))
    np.testing.assert_array_equal(labels_in(tmp_path), edited)


def test_msunet_gives_the_same_labels_with_the_full_ica_rotation(cine_file):
    cine, exact = cineseg.read_cine(cine_file), {"runtime": "torch", "precision": "float32"}
    white, rotated = (
        cineseg.Segmenter("msunet", overrides=exact | {"ica_rotation": rotate}).segment(cine).labels
        for rotate in (False, True)
    )
    assert np.count_nonzero(white != rotated) <= 1e-4 * np.count_nonzero(white)


def test_evaluation_scores_every_patient_phase_and_structure(bundle, acdc_folder, tmp_path):
    workflow("evaluating", bundle, "evaluate.json", acdc_folder, tmp_path)
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert len({(row["patient"], row["phase"], row["structure"]) for row in rows}) == len(rows) == 3 * 2 * 3
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["dice"]["mean"] == pytest.approx(np.mean([float(row["dice"]) for row in rows]))
    assert summary["dice"]["mean"] > 0.85
    assert json.loads((tmp_path / "agreement.json").read_text())["lv_ef_percent"]["n"] == 3


def test_training_leaves_a_bundle_that_loads_with_its_own_sizes(bundle, acdc_folder, cine_file, tmp_path):
    shipped = (bundle / "models/model.pt").read_bytes()
    sizes = {"channels": [4, 8, 8, 8, 8]} if bundle.name == "tmem_unet" else {"span": 10, "components": 3}
    train(bundle, acdc_folder, tmp_path, spacing_mm=2.0, **{f"network_def#{k}": v for k, v in sizes.items()})
    segmenter, cine = cineseg.Segmenter(tmp_path), cineseg.read_cine(cine_file)
    assert segmenter.segment(cine).labels.shape == cine.pixels.shape
    assert (segmenter.made_by["runtime"], segmenter.pipeline.inferer.spacing_mm) == ("openvino", 2.0)
    assert sizes.items() <= segmenter.pipeline.network.settings.items()
    assert {"train_loss", "val_mean_dice"} <= set(EventAccumulator(str(tmp_path / "logs")).Reload().Tags()["scalars"])
    assert (bundle / "models/model.pt").read_bytes() == shipped


def test_training_refuses_to_replace_weights(bundle, acdc_folder, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "copy")
    with pytest.raises(RuntimeError) as error:
        train(copy, acdc_folder, copy)
    assert "already holds models/model.pt" in str(root_cause(error.value))
    assert (copy / "models/model.pt").read_bytes() == (bundle / "models/model.pt").read_bytes()


def test_training_replaces_none_of_the_users_files(acdc_folder, tmp_path):
    (tmp_path / "LICENSE").write_text("mine")
    with pytest.raises(RuntimeError):
        train(find_bundle("msunet"), acdc_folder, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(("typed", "meant"), [("false", False), ("true", True), ("null", None)])
def test_settings_may_be_typed_as_in_json(typed, meant):
    config = str(find_bundle("msunet") / "configs/evaluate.json")
    loaded = ConfigWorkflow(config, logging_file=False, workflow_type="infer", sparse_slices=typed)
    loaded.initialize()
    assert loaded.parser.get_parsed_content("sparse_slices") is meant


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(acdc_folder, tmp_path, monkeypatch):
    bundle, report = find_bundle("msunet"), Progress._report
    unbroken = train(bundle, acdc_folder, tmp_path / "unbroken", epochs=3)
    epochs = []

    def die_once(self, engine):
        epochs.append(engine.state.epoch)
        if epochs == [1, 2]:
            raise MemoryError
        report(self, engine)

    monkeypatch.setattr(Progress, "_report", die_once)
    with pytest.raises(RuntimeError):
        train(bundle, acdc_folder, tmp_path / "broken", epochs=3)
    with pytest.raises(RuntimeError) as error:
        train(bundle, acdc_folder, tmp_path / "broken", epochs=4)
    assert "other settings" in str(root_cause(error.value))
    torch.testing.assert_close(train(bundle, acdc_folder, tmp_path / "broken", epochs=3), unbroken)
    assert epochs == [1, 2, 3]


@pytest.mark.parametrize("config", ["train.json", "inference.json", "evaluate.json"])
def test_a_mistyped_setting_is_named(config, tmp_path):
    with pytest.raises(RuntimeError) as error:
        workflow("run", find_bundle("msunet"), config, tmp_path, tmp_path, ouput_dir="x")
    assert "Did you mean --output_dir" in str(root_cause(error.value))


def test_a_wrong_folder_ends_the_real_command_in_one_line(tmp_path):
    command = [sys.executable, "-m", "monai.bundle", "run", "training", "--config_file", "configs/train.json"]
    command += ["--dataset_dir", tmp_path / "absent", "--output_dir", tmp_path / "out"]
    result = subprocess.run(command, cwd=find_bundle("tmem_unet"), capture_output=True, text=True)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "absent: no such file" in result.stderr.splitlines()[-1]


def test_two_processes_under_torchrun_train_one_bundle(acdc_folder, tmp_path):
    configs = [str(find_bundle("tmem_unet") / "configs" / name) for name in ("train.json", "multi_gpu_train.json")]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    command += [
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
        "-m",
        "--",
        "monai.bundle",
        "run",
        "training",
    ]
    settings = TINY | {"config_file": configs, "dataset_dir": acdc_folder, "output_dir": tmp_path / "two"}
    frozen = {"frozen_layers": "^bottleneck"}  # the processes must not wait for gradients that never come
    command += [f"--{name}={value}" for name, value in (settings | frozen).items()]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Held-out scores after training") == 1
    two = torch.load(tmp_path / "two/models/model.pt", weights_only=True)
    one = train(find_bundle("tmem_unet"), acdc_folder, tmp_path / "one", **frozen)
    assert two.keys() == one.keys()
    assert not torch.allclose(two["head.0.weight"], one["head.0.weight"], atol=1e-4)  # the second saw other clips


def test_fine_tuning_on_lv_labels_reports_before_and_after_and_keeps_the_rv(tmp_path, caplog):
    for number in (1, 2):
        write_patient(tmp_path / "data", f"patient00{number}", seed=number, ids=(0, 0, 0, 1))
    bundle, phantom = find_bundle("msunet"), make_phantom(seed=9, shape=(150, 150, 4, 5), spacing_mm=(1.6, 1.6, 18))
    settings = {"initial_weights": str(bundle / "models/model.pt"), "label_ids": [0, 0, 1], "batch_size": 8}
    with caplog.at_level("INFO"):
        train(bundle, tmp_path / "data", tmp_path / "tuned", **settings, epochs=1, steps_per_epoch=20)
    assert re.findall(r"Held-out scores (\w+) training: .*_lv 0\.9", caplog.text) == ["before", "after"]
    tuned = cineseg.Segmenter(tmp_path / "tuned", overrides={"runtime": "torch"})
    assert dice(tuned.segment(phantom.cine).labels, phantom.labels) > 0.85
