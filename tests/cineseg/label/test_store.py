import numpy as np
import pytest

from cineseg.label.store import FINAL, LabelStore
from data_prep.cine import CineError
from data_prep.readers import read_cine
from data_prep.training.datasets import find_labelled
from data_prep.writers import write_cine
from tests.scanner import small_phantom

TRUTH = small_phantom().labels


@pytest.fixture
def store(studies, scan):
    write_cine(small_phantom().cine, studies / "a.nii.gz")
    return LabelStore(scan(studies))


def submit(store, image_id, labels, tag=FINAL):
    store.save(store.catalogue.find(image_id), labels, tag, {})


def test_no_submitted_label_is_lost_to_a_later_one_or_to_a_withdrawal(store):
    versions = [TRUTH[..., [frame]] for frame in range(3)]
    for version in versions:
        submit(store, "a@1", version)
    np.testing.assert_array_equal(store.read(store.catalogue.find("a@1")).labels, versions[-1])
    store.withdraw(store.catalogue.find("a"), FINAL)
    assert store.labelled_cines() == []
    kept = sorted(store.catalogue.folder.labels.glob("a/final/earlier/*.nii.gz"))
    np.testing.assert_array_equal([read_cine(path).pixels for path in kept], versions)


def test_training_sees_the_submitted_frames_and_nothing_else(store, tmp_path):
    submit(store, "a@1", TRUTH[..., [1]])
    submit(store, "a", TRUTH * np.isin(range(6), [3, 4]))
    submit(store, "a@0", TRUTH[..., [0]], tag="original")
    store.export(store.labelled_cines(), tmp_path / "set")
    (item,) = find_labelled(tmp_path / "set")
    annotations = item["truth"].read(read_cine(item["image"]))
    assert [annotation.frame for annotation in annotations] == [1, 3, 4]
    np.testing.assert_array_equal(np.stack([found.labels for found in annotations], axis=3), TRUTH[..., [1, 3, 4]])


@pytest.mark.parametrize(("scale", "tag", "reason"), [(0, FINAL, "are empty"), (1, "a/b", "cannot be a tag")])
def test_a_refusal_leaves_the_labels_as_they_were(store, scale, tag, reason):
    submit(store, "a@1", TRUTH[..., [1]])
    with pytest.raises(CineError, match=reason):
        submit(store, "a@1", scale * TRUTH[..., [2]], tag)
    np.testing.assert_array_equal(store.read(store.catalogue.find("a@1")).labels, TRUTH[..., [1]])
