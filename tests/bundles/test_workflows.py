import csv
import json
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
import torch
from monai.bundle import run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import cineseg
from cineseg.cli import main
from cineseg.models import find_bundle
from cineseg.workflow.bundle import root_cause
from cineseg.workflow.training import Progress

TINY = {"epochs": 2, "steps_per_epoch": 2, "batch_size": 2, "phantom_share": 0}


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
    assert "already holds trained weights" in str(root_cause(error.value))
    assert (copy / "models/model.pt").read_bytes() == (bundle / "models/model.pt").read_bytes()


def test_a_killed_run_carries_on_to_the_weights_of_an_unbroken_one(acdc_folder, tmp_path, monkeypatch):
    bundle, report = find_bundle("msunet"), Progress._report
    unbroken = train(bundle, acdc_folder, tmp_path / "unbroken")
    epochs = []

    def die_once(self, engine):
        epochs.append(engine.state.epoch)
        if epochs == [1, 2]:
            raise MemoryError
        report(self, engine)

    monkeypatch.setattr(Progress, "_report", die_once)
    with pytest.raises(RuntimeError):
        train(bundle, acdc_folder, tmp_path / "broken")
    torch.testing.assert_close(train(bundle, acdc_folder, tmp_path / "broken"), unbroken)
    assert epochs == [1, 2, 2]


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
    assert "absent: no labels" in result.stderr.splitlines()[-1]
