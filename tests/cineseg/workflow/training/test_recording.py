from cineseg.workflow.training.recording import unseen_items
from data_prep.training.datasets import TrainingRecord, TrainingRun, find_labelled, fingerprints_of
from tests.datasets import write_patient


def test_validation_warns_of_another_scan_of_a_patient_whom_the_initial_weights_have_seen(tmp_path, caplog):
    first_scan = find_labelled(write_patient(tmp_path / "earlier", "carl", seed=1))
    earlier = TrainingRun(["earlier"], ["carl"], [], {}, fingerprints_of(first_scan))
    record = TrainingRecord((earlier, TrainingRun(["later"], ["adams"], ["Carl", "baker"], {}, [])))
    for seed, name in enumerate(("Carl", "baker"), start=2):
        write_patient(tmp_path / "later", name, seed=seed)
    assert len(unseen_items(find_labelled(tmp_path / "later"), record)) == 2
    assert "same names, but with other images: Carl." in caplog.text
