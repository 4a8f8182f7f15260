from cineseg.measures import flag_thresholds, measure


def test_the_thresholds_are_those_of_the_training_patients(script, real_data):
    derived = script["derive_limits"](real_data("acdc"))
    assert derived == {name: getattr(flag_thresholds, name) for name in derived}


def test_expert_labels_give_their_counted_volumes_and_few_warnings(script, real_data):
    patients = script["patients"](real_data("acdc"), validation=True)
    results = [measure(script["expert_segmentation"](patient)) for patient in patients]
    assert max(map(script["counting_error_ml"], patients, results)) < 1e-3
    assert sum(bool(script["warnings_of"](result)) for result in results) <= len(patients) / 10 == 2
