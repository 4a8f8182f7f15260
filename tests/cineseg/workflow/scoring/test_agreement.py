import json

import cv2
import numpy as np
import pytest

from cineseg.workflow.scoring.agreement import agreement, write_agreement


def test_a_known_error_gives_its_bias_and_limits():
    rng = np.random.default_rng(0)
    expert = rng.normal(150, 40, 20_000)
    result = agreement(expert + rng.normal(5, 30, expert.shape), expert)
    assert [result[name] for name in ("bias", "lower_limit", "upper_limit")] == pytest.approx([5, -53.8, 63.8], abs=1)
    assert result["correlation"] == pytest.approx(0.8, abs=0.01)


def test_missing_and_too_few_pairs_are_said_and_not_invented(tmp_path):
    predicted = [{"ef": 50.0, "edv": 100.0, "rv": np.nan}, {"ef": np.nan, "edv": 110.0, "rv": np.nan}]
    write_agreement(predicted, [{"ef": 52.0, "edv": 100.0, "rv": 1.0}] * 2, tmp_path)
    ef, edv, rv = json.loads((tmp_path / "agreement.json").read_text()).values()
    assert (ef["n"], ef["missing"], ef["bias"], ef["upper_limit"]) == (1, 1, -2, None)
    assert (edv["bias"], edv["correlation"], rv["bias"]) == (5, None, None)
    assert cv2.imread(str(tmp_path / "bland_altman.png")).std() > 0


def test_unpaired_patients_are_refused(tmp_path):
    with pytest.raises(ValueError, match="1 predictions for 2 patients"):
        write_agreement([{"ef": 1}], [{"ef": 1}] * 2, tmp_path)
