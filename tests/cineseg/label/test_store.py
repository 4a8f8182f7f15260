import numpy as np
import pytest

from cineseg import cli
from cineseg.label.store import FINAL, LabelStore
from data_prep.cine import CineError, Segmentation
from data_prep.readers import read_cine
from data_prep.training.datasets import find_labelled
from data_prep.writers import write_cine
from tests.scanner import small_phantom
from tests.stand_in import table

TRUTH = small_phantom().labels


@pytest.fixture
def store(studies, scan):
    write_cine(small_phantom().cine, studies / "a.nii.gz")
    return LabelStore(scan(studies))


def submit(store, image_id, labels, tag=FINAL):
    store.save(store.cines.find(image_id), labels, tag, {})


def test_no_submitted_label_is_lost_to_a_later_one_or_to_a_withdrawal(store):
    versions = [TRUTH[..., [frame]] for frame in range(3)]
    for version in versions:
        submit(store, "a@1", version)
    np.testing.assert_array_equal(store.read(store.cines.find("a@1")).labels, versions[-1])
    store.withdraw(store.cines.find("a"), FINAL)
    assert store.labelled_cines() == []
    kept = sorted(store.cines.folder.labels.glob("a/history/*.nii.gz"))
    np.testing.assert_array_equal([read_cine(path).pixels[..., [1]] for path in kept], versions)
    assert not (store.cines.folder.labels / "a/segmentation.nii.gz").exists()


def test_training_sees_the_submitted_frames_and_nothing_else(store, tmp_path):
    submit(store, "a@1", TRUTH[..., [1]])
    submit(store, "a", TRUTH * np.isin(range(6), [3, 4]))
    submit(store, "a@0", TRUTH[..., [0]], tag="original")
    store.export(store.labelled_cines(), tmp_path / "set")
    (item,) = find_labelled(tmp_path / "set")
    annotations = item["truth"].read(read_cine(item["image"]))
    assert [annotation.frame for annotation in annotations] == [1, 3, 4]
    np.testing.assert_array_equal(np.stack([found.labels for found in annotations], axis=3), TRUTH[..., [1, 3, 4]])


@pytest.mark.parametrize(
    ("scale", "tag", "reason"),
    [(0, FINAL, "are empty"), (1, "a/b", "cannot be a tag"), (1, "history", "cannot be a tag")],
)
def test_a_refusal_leaves_the_labels_as_they_were(store, scale, tag, reason):
    submit(store, "a@1", TRUTH[..., [1]])
    with pytest.raises(CineError, match=reason):
        submit(store, "a@1", scale * TRUTH[..., [2]], tag)
    np.testing.assert_array_equal(store.read(store.cines.find("a@1")).labels, TRUTH[..., [1]])


@pytest.mark.parametrize("segmented_first", [True, False])
def test_a_submitted_frame_is_a_correction_that_the_measures_reflect_whatever_the_model(store, segmented_first):
    (entry,) = store.cines.entries
    cine = store.cines.read(entry)
    if segmented_first:
        store.with_corrections(entry, Segmentation(TRUTH, cine, {"model": "first"}))
    submit(store, "a@0", TRUTH[..., [5]] * (np.arange(5) != 4)[:, None])  # smaller than frame 5, which is uncorrected
    edv_ml = np.sum(TRUTH[:, :, :4, 5] == 3) * np.prod(cine.spacing_mm) / 1000
    for model in ("first", "second", "first", "second"):
        current, measures = store.with_corrections(entry, Segmentation(TRUTH, cine, {"model": model}))
        assert (measures.ed_frame, measures.lv.edv_ml) == (0, pytest.approx(edv_ml))
        np.testing.assert_array_equal(current.labels[..., 1:], TRUTH[..., 1:])
    labels = store.cines.folder.labels
    assert len(list(labels.glob("a/history/*"))) <= 6
    assert cli.main(["measure", str(labels)]) == 0
    assert float(table(labels)["a"]["lv_edv_ml"]) == pytest.approx(edv_ml, abs=1e-3)
    store.withdraw(store.cines.find("a@0"), FINAL)
    np.testing.assert_array_equal(read_cine(labels / "a/segmentation.nii.gz").pixels, TRUTH)
    assert float(table(labels)["a"]["lv_edv_ml"]) > edv_ml + 1
