import csv
import json
import shutil

import pytest
from monai.bundle import run

import cineseg
from cineseg.cli import main
from cineseg.models import find_bundle
from data_prep.readers import find_studies
from data_prep.training.datasets import TrainingRecord, TrainingRun, find_labelled, fingerprints_of, write_record
from tests.datasets import write_patient

EXACT = {"runtime": "torch", "precision": "float32"}


@pytest.fixture(autouse=True)
def no_drawing(monkeypatch):
    monkeypatch.setattr("cineseg.workflow.scoring.cohort.CohortScores._plots", lambda *_: [])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """`model` was trained on the cine of "old", whose two frames `data` has as Carl at rest."""
    root = tmp_path_factory.mktemp("evaluate")
    model = shutil.copytree(find_bundle("msunet"), root / "model")
    fingerprints = fingerprints_of(find_labelled(write_patient(root, "old", seed=1)))
    write_record(TrainingRecord((TrainingRun([], ["old"], [], {}, fingerprints),)), model / "models/model.pt")
    for seed, name in enumerate(("Carl_rest", "carl_stress", "new"), start=1):
        write_patient(root / "data", name, seed=seed, sequence=False)
    return root


def evaluate(model, data, out, *options, **settings):
    given = [f"--set={name}={value}" for name, value in (EXACT | settings).items()]
    return main(["evaluate", str(model), str(data), "--out", str(out), *options, *given])


def test_it_scores_new_patients_as_segment_measures_them_and_as_monai_does(root, tmp_path, capsys):
    assert evaluate(root / "model", root / "data", tmp_path / "cli") == 0
    assert "Left out 1 patient that the model was trained on: Carl." in capsys.readouterr().out
    folders = {"dataset_dir": str(root / "data"), "output_dir": str(tmp_path / "monai")}
    run("evaluating", config_file=str(root / "model/configs/evaluate.json"), logging_file=False, **folders, **EXACT)
    for name in ("patients.csv", "scores.csv", "summary.json", "agreement.json"):
        assert (tmp_path / "cli" / name).read_bytes() == (tmp_path / "monai" / name).read_bytes()

    segmenter = cineseg.Segmenter(root / "model", overrides=EXACT)
    (study,) = find_studies(root / "data" / "new")
    measures = cineseg.measure(segmenter.segment(study.read()))
    (row,) = csv.DictReader((tmp_path / "cli/patients.csv").read_text("utf-8-sig").splitlines())
    figures = [float(row[name]) for name in ("lv_ef_percent", "rv_edv_ml", "lv_mass_g")]
    assert figures == pytest.approx([measures.lv.ef_percent, measures.rv.edv_ml, measures.lv.mass_g], abs=1e-3)
    summary = json.loads((tmp_path / "cli/summary.json").read_text())
    assert (summary["weights_sha256"], summary["patients"]) == (segmenter.made_by["weights_sha256"], 1)


def test_seen_patients_are_scored_only_on_request(root, tmp_path, capsys):
    assert evaluate(root / "model", root / "data", tmp_path, patients="stress") == 1
    assert "--set include_seen=true" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
    assert evaluate(root / "model", root / "data", tmp_path, patients="carl", include_seen="true") == 0
    assert "flatter" in capsys.readouterr().out
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["seen_patients_scored"], summary["patients"], summary["studies"]) == (["Carl"], 1, 2)


def test_other_label_values_are_scored_with_the_option_that_their_refusal_names(root, tmp_path, capsys):
    data = write_patient(tmp_path, "swapped", seed=3, sequence=False, ids=(0, 3, 2, 1))
    assert evaluate(root / "model", data, tmp_path / "out") == 1
    printed = "".join(capsys.readouterr())
    assert "--label-ids '[3,2,1]'" in printed
    assert "--label_ids" not in printed
    assert evaluate(root / "model", data, tmp_path / "out", "--label-ids", "[3,2,1]") == 0
    (row,) = csv.DictReader((tmp_path / "out/patients.csv").read_text("utf-8-sig").splitlines())
    assert float(row["lv_ed_dice"]) > 0.8


@pytest.mark.parametrize(
    ("option", "setting"),
    [("--label-ids=3,2,1", {"label_ids": [1, 2, 3]}), ("--no-sparse-slices", {"sparse_slices": True})],
)
def test_a_setting_may_not_contradict_its_option(root, tmp_path, option, setting):
    assert evaluate("msunet", root / "data", tmp_path, option, **setting) == 2


def test_an_older_bundle_is_scored_with_a_warning(root, old_bundle, tmp_path, capsys):
    (old_bundle / "models/checkpoint.pt").unlink()
    assert evaluate(old_bundle, root / "data" / "new", tmp_path / "out") == 0
    assert "may include training patients" in capsys.readouterr().out
    assert not json.loads((tmp_path / "out/summary.json").read_text())["training_record_is_complete"]


@pytest.mark.parametrize("setting", [{"patient": "a"}, {"patients": "("}, {"include_seen": "maybe"}])
def test_a_wrong_setting_is_a_usage_error(root, tmp_path, setting):
    assert evaluate("msunet", root / "data", tmp_path, **setting) == 2
