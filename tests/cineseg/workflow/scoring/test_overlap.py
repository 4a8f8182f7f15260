import json
from dataclasses import replace

import numpy as np
import pytest

from cineseg.workflow.scoring.overlap import MeanDice, distances, overlap
from data_prep.end_slices import EndSlices
from data_prep.readers import read_cine
from data_prep.training.datasets import find_labelled
from tests.datasets import write_patient


def test_a_shifted_cube_has_known_scores_in_millimetres():
    expert = np.zeros((20, 20, 8), bool)
    expert[5:15, 5:15, 2:6] = True
    predicted = np.roll(expert, 1, axis=2)
    assert overlap(predicted, expert) == pytest.approx({"dice": 0.75, "jaccard": 0.6})
    assert distances(predicted, expert, (1.5, 1.5, 8)) == pytest.approx({"hausdorff_mm": 8, "hd95_mm": 8})


def test_a_missed_structure_counts_against_the_score(tmp_path):
    write_patient(tmp_path, "patient001", sequence=False)
    metric = MeanDice(str(tmp_path / "scores"))
    for item in find_labelled(tmp_path):
        cine = read_cine(item["image"])
        labels = item["truth"].read(cine)[0].labels
        metric.update({"cine": cine, "truth": item["truth"], "pred": (labels * (labels > 1))[None, ..., None]})
    assert metric.compute() == pytest.approx(2 / 3)
    diagonal_mm = np.linalg.norm(np.multiply(labels.shape, cine.spacing_mm))
    assert f"patient001,ED,rv,0.0,0.0,{diagonal_mm}" in (tmp_path / "scores/scores.csv").read_text()


def test_predicted_volumes_count_slices_by_their_fractions(tmp_path):
    write_patient(tmp_path, "patient001", sequence=False)
    metric = MeanDice(str(tmp_path / "scores"))
    volumes_ml = []
    for item in find_labelled(tmp_path):
        cine = read_cine(item["image"])
        labels = item["truth"].read(cine)[0].labels[..., None]
        volumes_ml.append(np.count_nonzero(labels == 3) * np.prod(cine.spacing_mm) / 1000)
        end_slices = EndSlices(np.full((2, *labels.shape[2:]), 0.75), labels)
        metric.update({"cine": cine, "truth": item["truth"], "pred": labels[None], "end_slices": end_slices})
    assert metric.compute() == 1
    bias_ml = json.loads((tmp_path / "scores/agreement.json").read_text())["lv_edv_ml"]["bias"]
    assert bias_ml == pytest.approx(-0.25 * max(volumes_ml))


def test_a_patients_name_is_no_formula_in_the_scores(tmp_path):
    write_patient(tmp_path, "patient001", sequence=False)
    metric = MeanDice(str(tmp_path / "scores"))
    item = find_labelled(tmp_path)[0]
    cine, truth = read_cine(item["image"]), replace(item["truth"], patient="=1+1")
    (annotation,) = truth.read(cine)
    metric.update({"cine": cine, "truth": truth, "pred": annotation.labels[None, ..., None]})
    metric.compute()
    assert "\n'=1+1,ED,lv,1.0" in (tmp_path / "scores/scores.csv").read_text()
