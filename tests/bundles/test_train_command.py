"""`cineseg train`, and what the bundle that it leaves may claim."""

import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from monai.bundle import run

import cineseg
from cineseg.cli import main
from cineseg.export import zoo
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.pipeline import Pipeline
from data_prep.training.datasets import read_record, record_path
from tests.datasets import save, write_patient
from tests.reading_room import sign

TINY = {"steps_per_epoch": 2, "batch_size": 2, "phantom_share": 0, "calibration_clips": 0}
THIN = {"network_def#channels": [4, 4, 4, 4, 4]}
OWN_NETWORK = """
from torch import nn

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv3d(1, width, 3, padding=1), nn.ReLU(), nn.Conv3d(width, 4, 1))

    def forward(self, x):
        return self.layers(x)
"""


def train(data, out, *options, **settings):
    given = [f"--set={key}={value}" for key, value in (TINY | settings).items()]
    return main(["train", str(data), "--out", str(out), "--epochs", "1", *map(str, options), *given])


def weights_of(bundle):
    return torch.load(bundle / "models/model.pt", weights_only=True)


def config_of(bundle, name):
    return json.loads((bundle / "configs" / name).read_text())


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    root = tmp_path_factory.mktemp("st_mary")
    for seed, name in enumerate(("adams", "baker", "clark"), start=20):
        write_patient(root, name, seed=seed)
    return root


@pytest.fixture(scope="module")
def from_scratch(clinic, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("runs") / "scratch"
    assert train(clinic, bundle, "--from-scratch", **THIN, **{"network_def#mem": "false"}, seed=3) == 0
    return bundle


def test_it_gives_the_weights_of_monais_command(clinic, from_scratch, tmp_path):
    settings = TINY | THIN | {"network_def#mem": False, "seed": 3, "epochs": 1, "logging_file": False}
    config = str(find_bundle("tmem_unet") / "configs/train.json")
    run("training", config_file=config, dataset_dir=str(clinic), output_dir=str(tmp_path), **settings)
    torch.testing.assert_close(weights_of(tmp_path), weights_of(from_scratch), atol=0, rtol=0)
    assert config_of(from_scratch, "inference.json")["network_def"]["mem"] is False
    assert read_record(tmp_path / "models/model.pt") == read_record(from_scratch / "models/model.pt")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("batchsize=2", "Did you mean --set batch_size?"),
        ("train#seed=2", "Did you mean --set seed?"),
        ("network_def#mem=no", "--set network_def#mem must be true or false"),
        ("batch_size=2.5", "--set batch_size must be a whole number above 0"),
        ("learning_rate=-1", "must be a number above 0"),
        ("validation_patients=(", "must be a regular expression"),
        ("output_dir=x", "give this as --out"),
    ],
)
def test_a_bad_setting_is_a_usage_error_and_writes_nothing(setting, message, clinic, tmp_path, capsys):
    assert main(["train", str(clinic), "--out", str(tmp_path / "out"), "--set", setting]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_the_record_holds_the_data_split_and_settings(from_scratch, clinic):
    record = read_record(from_scratch / "models/model.pt")
    (only,) = record.runs
    assert record.is_complete
    assert (only.data, only.training_patients, only.validation_patients) == (
        [clinic.name],
        ["adams", "baker"],
        ["clark"],
    )
    assert {"seed": 3, "learning_rate": 0.004, "network_def#mem": False}.items() <= only.settings.items()
    assert len(only.fingerprints) == 2


def test_fine_tuning_adds_to_the_record_and_does_not_score_whom_the_weights_have_seen(
    clinic, from_scratch, tmp_path, capsys
):
    assert train(clinic, tmp_path, "--model", from_scratch, validation_patients="baker|clark") == 0
    printed = capsys.readouterr().out
    assert "Held out for validation (1): clark." in printed
    assert "same images (1): baker." in printed
    runs = read_record(tmp_path / "models/model.pt").runs
    assert [each.training_patients for each in runs] == [["adams", "baker"], ["adams"]]


def test_a_bundle_without_a_record_can_be_given_one(clinic, from_scratch, tmp_path):
    bundle = shutil.copytree(from_scratch, tmp_path / "older")
    record_path(bundle / "models/model.pt").unlink()
    config = str(find_bundle("tmem_unet") / "configs/train.json")
    run("recording", config_file=config, dataset_dir=str(clinic), output_dir=str(bundle), logging_file=False)
    given, own = (read_record(folder / "models/model.pt") for folder in (bundle, from_scratch))
    assert given.is_complete
    assert given.runs[0].fingerprints == own.runs[0].fingerprints


@pytest.mark.parametrize("name", SHIPPED)
def test_the_shipped_weights_have_their_record(name):
    assert read_record(find_bundle(name) / "models/model.pt").is_complete


def test_an_export_from_scratch_has_no_names_paths_or_borrowed_terms(clinic, from_scratch, tmp_path, monkeypatch):
    for writer in ("write_torchscript", "write_onnx"):
        monkeypatch.setattr(zoo, writer, lambda *_: None)
    bundle = shutil.copytree(from_scratch, tmp_path / "mine")
    filled_in = {"dataset_dir": str(clinic), "validation_patients": "clark"}
    (bundle / "configs/train.json").write_text(json.dumps(config_of(bundle, "train.json") | filled_in))
    exported = zoo.export_bundle(bundle, tmp_path / "out")
    with zipfile.ZipFile(exported.archive) as archive:
        texts = {name: archive.read(name) for name in archive.namelist() if not name.endswith((".py", ".pt"))}
    for word in ("adams", "clark", clinic.name, str(tmp_path), "BY-NC", "non-commercial", "Bernard", "children"):
        assert [name for name, text in texts.items() if word.encode() in text] == [], word
    record = read_record(exported.folder / "models/model.pt")
    assert record.is_complete
    assert record.runs[0].fingerprints == read_record(bundle / "models/model.pt").runs[0].fingerprints
    assert any("state the terms" in remark for remark in exported.remarks)


def test_frozen_layers_stay_and_the_terms_follow_the_initial_weights(clinic, from_scratch, tmp_path):
    shipped = find_bundle("tmem_unet")
    network = {
        f"network_def#{key}": config_of(shipped, "train.json")["network_def"][key] for key in ("channels", "mem")
    }
    settings = {"initial_weights": shipped / "models/model.pt", "frozen_layers": "^encoder", "folds": 1}
    assert train(clinic, tmp_path, "--model", from_scratch, **network, **settings) == 0
    before, after = weights_of(shipped), weights_of(tmp_path)
    unchanged = {name for name in before if torch.equal(before[name], after[name])}
    assert {name for name in before if name.startswith("encoder")} <= unchanged
    assert "head.0.weight" not in unchanged
    assert (tmp_path / "docs/data_license.txt").read_text() == (shipped / "docs/data_license.txt").read_text()
    assert "BY-NC-SA" in config_of(tmp_path, "metadata.json")["copyright"]


def test_an_edit_of_the_clip_transforms_reaches_inference_with_what_it_refers_to(clinic, tmp_path):
    source = shutil.copytree(find_bundle("tmem_unet"), tmp_path / "source")
    config = config_of(source, "train.json") | {"imports": ["$import math"], "limit": "$math.e"}
    config["clip_transforms"]["transforms"].append(
        {"_target_": "Lambdad", "keys": "image", "func": "$lambda x: x.clamp(max=@limit)", "track_meta": False}
    )
    (source / "configs/train.json").write_text(json.dumps(config))
    assert train(clinic, tmp_path / "out", "--model", source, "--from-scratch", **THIN, folds=1) == 0
    spike = torch.zeros(1, 1, 8, 8, 1).index_fill(2, torch.tensor([0]), 1) * torch.eye(8)[..., None]
    assert Pipeline(tmp_path / "out").inferer.transforms({"image": spike})["image"].max() == pytest.approx(np.e)


def test_fine_tuning_other_layers_is_refused_with_advice(clinic, tmp_path, capsys):
    assert train(clinic, tmp_path, **{"network_def#mem": "false"}) == 1
    assert "train the changed one from scratch" in capsys.readouterr().err


def test_a_results_folder_is_a_training_set_whose_labels_favour_their_model(clinic, tmp_path, capsys):
    cines = [str(clinic / name / f"{name}_4d.nii.gz") for name in ("adams", "baker", "clark")]
    assert main(["segment", *cines, "--out", str(tmp_path / "results"), "--model", "msunet"]) == 0
    for name in ("adams_4d", "clark_4d"):
        sign(tmp_path / "results" / name, "approved")
    assert train(tmp_path / "results", tmp_path / "run", "--model", "msunet") == 0
    assert "they favour that model" in capsys.readouterr().out
    latest = read_record(tmp_path / "run/models/model.pt").runs[-1]
    assert (latest.training_patients, latest.validation_patients) == (["adams"], ["clark"])


def test_a_random_clip_transform_is_refused(clinic, tmp_path, capsys):
    noise = {"_target_": "RandGaussianNoised", "keys": "image"}
    assert train(clinic, tmp_path, "--from-scratch", **THIN, clip_transforms=noise) == 1
    assert "would make inference random" in capsys.readouterr().err


def test_a_network_in_the_users_own_file_travels_with_the_bundle(clinic, cine_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_net.py").write_text(OWN_NETWORK)
    assert train(clinic, "run", "--from-scratch", network_def={"_target_": "my_net.Net", "width": 3}) == 0
    Path("my_net.py").unlink()
    del sys.modules["my_net"]
    cine, segmenter = cineseg.read_cine(cine_file), cineseg.Segmenter(Path("run").rename("moved"))
    assert segmenter.segment(cine).labels.shape == cine.pixels.shape
    assert type(segmenter.pipeline.network).__module__ == "scripts.my_net"


@pytest.mark.parametrize("ids", [(0, 1, 2, 3), (0, 0, 0, 3)])
def test_papillary_muscles_outside_the_cavity_survive_post_processing(ids, from_scratch, tmp_path):
    folder = write_patient(tmp_path / "data", "patient001")
    for file in folder.glob("*_gt.nii.gz"):
        labels = np.asarray(nib.load(file).dataobj)
        for z in np.flatnonzero((labels == 3).sum((0, 1)) > 100):
            x, y = np.argwhere(labels[..., z] == 3).mean(0).astype(int)
            labels[x : x + 3, y : y + 3, z] = 2
        save(np.array(ids, np.uint8)[labels], file)
    label_ids = ",".join(map(str, ids[1:]))
    assert train(folder.parent, tmp_path / "tuned", "--model", from_scratch, "--label-ids", label_ids, folds=1) == 0

    def cleaned(bundle):
        return np.asarray(Pipeline(bundle).postprocessing({"pred": torch.tensor(labels)[None]})["pred"][0])

    assert (cleaned(from_scratch) == 3).sum() > (labels == 3).sum()
    np.testing.assert_array_equal(cleaned(tmp_path / "tuned") == 3, labels == 3)
    steps = config_of(tmp_path / "tuned", "inference.json")["postprocessing"]["transforms"]
    assert [step["part"] for step in steps if step.get("_disabled_")] == ["lv_cavity"]


def test_validation_runs_the_bundles_post_processing(clinic, tmp_path, capsys):
    source = shutil.copytree(find_bundle("msunet"), tmp_path / "source")
    config = config_of(source, "inference.json")
    config["postprocessing"]["transforms"].append({"_target_": "ThresholdIntensityd", "keys": "pred", "threshold": 2})
    (source / "configs/inference.json").write_text(json.dumps(config))
    assert train(clinic, tmp_path / "out", "--model", source) == 0
    scores = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Held-out scores")]
    assert len(scores) == 2
    assert all("_rv 0.0000" in line and "_lv 0.0000" not in line for line in scores)


def test_validation_gives_the_dice_of_evaluate_for_ed_and_es_files(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("cineseg.workflow.scoring.cohort.CohortScores._plots", lambda *_: [])
    for seed, name in enumerate(("adams", "baker")):
        write_patient(tmp_path / "data", name, seed=seed, sequence=False)
    assert train(tmp_path / "data", tmp_path / "run", "--model", "msunet") == 0
    validation = re.search(r"after training: val_mean_dice ([\d.]+)", capsys.readouterr().out)[1]
    folders = [str(tmp_path / "run"), str(tmp_path / "data"), "--out", str(tmp_path / "scores")]
    assert main(["evaluate", *folders, "--set=runtime=torch"]) == 0
    summary = json.loads((tmp_path / "scores/summary.json").read_text())
    assert (summary["seen_patients_left_out"], f"{summary['dice']['mean']:.4f}") == (["adams"], validation)
