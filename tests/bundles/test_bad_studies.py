"""`monai.bundle run` on a cohort with bad files: it reports every flag, goes on, and fails at the end."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from monai.bundle import run

import cineseg
from cineseg.cli import main
from cineseg.models import find_bundle
from cineseg.workflow.errors import root_cause
from data_prep.writers import write_cine
from tests.datasets import save, write_patient

CONFIGS = find_bundle("msunet") / "configs"


def evaluate(config, dataset, out, **settings):
    """The error that ends the run, if any."""
    folders = {"dataset_dir": str(dataset), "output_dir": str(out)}
    try:
        run("evaluating", config_file=str(CONFIGS / config), logging_file=False, runtime="torch", **folders, **settings)
    except RuntimeError as error:
        return str(root_cause(error))
    return None


def outcomes(out):
    return {study["study"]: study for study in json.loads((out / "bundle_run.json").read_text())["studies"]}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def with_a_nan(cine):
    pixels = cine.pixels.astype(np.float32)
    pixels[0, 0, 0, 0] = np.nan
    return replace(cine, pixels=pixels)


def test_the_real_command_reports_every_flag_goes_on_and_fails_at_the_end(cine_file, segmenters, tmp_path):
    cine, cohort, out = cineseg.read_cine(cine_file), tmp_path / "cohort", tmp_path / "out"
    write_cine(cine, cohort / "a_cut.nii")
    (cohort / "a_cut.nii").write_bytes((cohort / "a_cut.nii").read_bytes()[:5000])
    write_cine(cineseg.Cine(cine.pixels, np.diag([9.0, 9, 10, 1])), cohort / "b_too_wide.nii")
    write_cine(replace(cine, pixels=np.full_like(cine.pixels, 700)), cohort / "c_blank.nii")
    write_cine(with_a_nan(cine), cohort / "d_good.nii")
    command = [sys.executable, "-m", "monai.bundle", "run", "evaluating", "--config_file", CONFIGS / "inference.json"]
    result = subprocess.run([*command, "--dataset_dir", cohort, "--output_dir", out], capture_output=True, text=True)

    assert result.returncode == 1
    assert "Traceback" not in result.stdout + result.stderr
    assert result.stderr.splitlines()[-1].startswith("cineseg: 4 studies: 1 done, 2 refused, 1 no_heart")
    found = outcomes(out)
    assert [study["status"] for study in found.values()] == ["refused", "refused", "no_heart", "done"]
    assert "a_cut.nii" in found["a_cut"]["reason"]
    assert "Check the pixel spacing" in found["b_too_wide"]["reason"]

    expected = cineseg.measure(segmenters("msunet").segment(cineseg.read_cine(cohort / "d_good.nii"))).to_dict()
    saved = json.loads((out / "d_good/measures.json").read_text())
    assert saved["flags"] == found["d_good"]["flags"] == expected["flags"]
    assert saved["lv"] == expected["lv"]
    assert {"not_a_number", "no_body_size"} <= {flag["code"] for flag in saved["flags"]}
    assert all(flag["message"] in result.stdout for flag in saved["flags"])


def test_flags_of_postprocessing_are_kept(cine_file, tmp_path):
    flag = "__import__('data_prep.flags').flags.make_flag('much_cleaned', 'Half went.')"
    assert (
        evaluate("inference.json", cine_file, tmp_path, postprocessing=f"$lambda d: d | dict(flags=[{flag}])") is None
    )
    assert "much_cleaned" in [flag["code"] for flag in outcomes(tmp_path)["heart"]["flags"]]


def test_a_second_run_replaces_only_its_own_results(cine_file, tmp_path):
    assert evaluate("inference.json", cine_file, tmp_path) is None
    assert evaluate("inference.json", cine_file, tmp_path) is None
    (tmp_path / "heart/measures.json").write_text("mine")
    assert "measures.json: was not written by" in evaluate("inference.json", cine_file, tmp_path)
    assert (tmp_path / "heart/measures.json").read_text() == "mine"


def test_it_never_shares_a_folder_with_cineseg_segment(cine_file, tmp_path):
    segment = ["segment", str(cine_file), "--model", "msunet", "--out"]
    assert main([*segment, str(tmp_path / "segmented")]) == 0
    before = contents(tmp_path)
    other_cine = shutil.copy(cine_file, tmp_path / "other.nii.gz")
    for out in (tmp_path / "segmented", tmp_path / "segmented/heart"):
        assert "holds results of `cineseg segment`" in evaluate("inference.json", other_cine, out)
    assert contents(tmp_path / "segmented") == before

    assert evaluate("inference.json", cine_file, tmp_path / "run") is None
    before = contents(tmp_path / "run")
    assert main([*segment, str(tmp_path / "run")]) == 2
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize("damaged", ["patient001_4d.nii.gz", "patient001_frame03_gt.nii.gz"])
def test_scoring_goes_on_and_its_partial_scores_reach_no_model_card(damaged, tmp_path, capsys):
    first, second = (write_patient(tmp_path / "data", f"patient00{number}", seed=number) for number in (1, 2))
    (first / damaged).write_bytes(b"damaged")
    save(with_a_nan(cineseg.read_cine(second / "patient002_4d.nii.gz")).pixels, second / "patient002_4d.nii.gz")
    scores = tmp_path / "scores"

    assert "1 done, 1 refused" in evaluate("evaluate.json", tmp_path / "data", scores)
    assert damaged in outcomes(scores)["patient001"]["reason"]
    assert "not_a_number" in [flag["code"] for flag in outcomes(scores)["patient002"]["flags"]]
    assert json.loads((scores / "summary.json").read_text())["patients"] == 1
    assert main(["export", "msunet", "--scores", str(scores), "--out", str(tmp_path / "exported")]) == 1
    assert "leave out patient001" in capsys.readouterr().err
