import shutil
import sys
from dataclasses import replace

import pytest

from cineseg.label.fine_tuning import fine_tune
from cineseg.label.served import ServedModel
from cineseg.label.store import FINAL, LabelStore
from cineseg.models import find_bundle
from data_prep.cine import CineError
from data_prep.phantom import make_phantom
from data_prep.writers import write_cine

TINY = {"max_epochs": 1, "steps_per_epoch": 2, "batch_size": 2}


def labelled_store(studies, scan, count, spacing_known=True):
    for seed in range(count):
        phantom = make_phantom(seed=seed, shape=(112, 120, 4, 5), spacing_mm=(2.0, 2.0, 20.0))
        write_cine(replace(phantom.cine, spacing_known=spacing_known), studies / f"p{seed}.nii.gz")
    store = LabelStore(scan(studies))
    for entry in store.cines.entries:
        store.save(store.cines.find(f"{entry.name}@0"), phantom.labels[..., :1], FINAL, {})
    return store


def test_five_patients_give_held_out_scores_before_and_after(studies, scan):
    store = labelled_store(studies, scan, 5)
    model = ServedModel("msunet", find_bundle("msunet"), store.cines)
    stats = fine_tune(model, store, TINY, sys.executable)
    assert 0.3 < stats["metric_before"] <= 1
    assert 0.3 < stats["best_metric"] <= 1
    assert (model.bundle.name, model.stats()) == ("msunet-001", stats)


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"max_epoch": 2}, "Did you mean max_epochs"),
        ({"max_epochs": 0}, "max_epochs must be a whole number"),
        ({"learning_rate": "$1 / 1000"}, "learning_rate must be a number"),
        ({"client_id": "me", "run_id": "", "local_rank": 0, "gpus": "all"}, "nothing to train on"),
    ],
)
def test_a_refused_run_says_why_and_changes_no_weights(studies, scan, request_, reason):
    store = labelled_store(studies, scan, 1, spacing_known=False)
    model = ServedModel("msunet", find_bundle("msunet"), store.cines)
    with pytest.raises(CineError, match=reason):
        fine_tune(model, store, request_, sys.executable)
    assert reason in model.stats()["error"]
    assert model.bundle == model.base


def test_a_run_that_fails_in_training_reports_its_last_words(studies, scan, tmp_path):
    store, base = labelled_store(studies, scan, 1), shutil.copytree(find_bundle("msunet"), tmp_path / "mine")
    (base / "models" / "model.pt").write_text("not weights")
    model = ServedModel("mine", base, store.cines)
    with pytest.raises(CineError, match=r"Training stopped.*model\.pt"):
        fine_tune(model, store, TINY, sys.executable)
    assert model.bundle == base


def test_a_bundle_of_an_older_cineseg_is_fine_tuned_as_it_is(studies, scan, old_bundle):
    store = labelled_store(studies, scan, 1)
    config = (old_bundle / "configs/train.json").read_bytes()
    model = ServedModel("old", old_bundle, store.cines)
    fine_tune(model, store, TINY, sys.executable)
    assert model.bundle.name == "old-001"
    assert model.result(store.cines.entries[0]).labels.any()
    assert (old_bundle / "configs/train.json").read_bytes() == config
