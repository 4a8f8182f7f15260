"""Measures how well `doubt_score` ranks the errors of the ejection fraction, on ACDC's ED and ES pairs.

    python benchmarks/doubt.py DATA [--model MODEL]                        # on the 20 validation patients
    python benchmarks/doubt.py DATA [--model MODEL] --cross-validate WORK  # on the 80 training patients

The shipped weights have seen those 80. So a network of the same design is trained from scratch for each fold, in WORK,
and scores the patients that it has not seen. The same command resumes a run that was stopped.
"""

import argparse
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accuracy import Case, Lines, report
from ejection_fraction import VALIDATION_PATIENTS, Data, ef_errors, measured
from function import warnings_of
from scipy.stats import spearmanr

import cineseg
from cineseg.measures import Measures
from cineseg.models import find_bundle
from data_prep.training.datasets import find_labelled, split_by_patient

# A patient who gets no EF counts as the worst.
NO_EF_ERROR_POINTS = 100.0


class Scored(NamedTuple):
    case: Case
    measures: Measures


def scored(model: str | Path, cases: list[Case]) -> list[Scored]:
    segmenter = cineseg.Segmenter(model)
    return [Scored(case, measured(segmenter, case.cine)) for case in cases]


def out_of_fold(data: Path, model: str, work: Path, folds: int, epochs: int) -> Iterator[Scored]:
    acdc, config = data / "acdc", find_bundle(model) / "configs" / "train.json"
    pairs = Data(data, patients="").pairs
    for fold in range(1, folds + 1):
        bundle = work / f"{model}-{fold}-of-{folds}"
        settings = {"dataset_dir": acdc, "excluded_patients": VALIDATION_PATIENTS, "output_dir": bundle}
        settings |= {"folds": folds, "fold": fold, "epochs": epochs, "calibration_clips": 0}
        options = [f"--{name}={value}" for name, value in settings.items()]
        subprocess.run([sys.executable, "-m", "monai.bundle", "run", f"--config_file={config}", *options], check=True)
        split = split_by_patient(find_labelled(str(acdc)), folds=folds, fold=fold, exclude=VALIDATION_PATIENTS)
        unseen = {item["truth"].patient for item in split["validation"]}
        yield from scored(bundle, [case for case in pairs if case.patient in unseen])


def rank_correlation(scores: np.ndarray, errors: np.ndarray) -> str:
    """Spearman's r and its 95% bootstrap interval."""
    resamples = np.random.default_rng(0).integers(len(scores), size=(500, len(scores)))
    low, high = np.nanpercentile([spearmanr(scores[at], errors[at]).statistic for at in resamples], [2.5, 97.5])
    return f"{spearmanr(scores, errors).statistic:.2f} ({low:.2f} to {high:.2f})"


def ranking(patients: list[Scored]) -> Lines:
    warnings = [warnings_of(each.measures) for each in patients]
    codes = dict(Counter(code for found in warnings for code in found))
    yield "patients with a warning", f"{sum(map(bool, warnings))} of {len(patients)} {codes}"

    scores = np.array([each.measures.doubt_score for each in patients])
    lv, rv = np.nan_to_num(np.abs([ef_errors(*each) for each in patients]), nan=NO_EF_ERROR_POINTS).T
    for name, errors in (("LV", lv), ("RV", rv), ("larger of LV and RV", np.maximum(lv, rv))):
        yield f"Spearman's r with the {name} EF error", rank_correlation(scores, errors)
        quarters = np.array_split(errors[np.argsort(-scores)], 4)
        yield f"mean {name} EF error by quarter, most doubted first", [f"{each.mean():.1f}" for each in quarters]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="tmem_unet")
    parser.add_argument("--cross-validate", type=Path, metavar="WORK")
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=10, help="of each fold's training")
    arguments = parser.parse_args()
    if work := arguments.cross_validate:
        patients = list(out_of_fold(arguments.data, arguments.model, work, arguments.folds, arguments.epochs))
    else:
        patients = scored(arguments.model, Data(arguments.data, VALIDATION_PATIENTS).pairs)
    report(f"{arguments.model}, doubt", ranking(patients))


if __name__ == "__main__":
    main()
