"""An app folder that commit b63034c wrote. `tests/format_1/make.py` shows what was submitted."""

import numpy as np
import pytest

from cineseg.label.folder import AppFolder
from cineseg.label.served import ServedModel
from cineseg.label.start import offer_cines
from cineseg.label.store import FINAL, LabelStore
from cineseg.models import find_bundle
from data_prep.readers import read_cine
from tests.format_1.unpack import unpack

SUBMITTED = {"5_ sent": [5], "exam": [4], "plain": [0, 2], "unlabelled": []}


def start(studies):
    AppFolder(studies / "cineseg-label").claim()  # the claim ends with the object, as it would with its server
    cines, refusals = offer_cines(studies, AppFolder(studies / "cineseg-label"))
    assert refusals == []
    return LabelStore(cines)


def submitted(store):
    return {entry.name: store.labelled_frames(entry) for entry in store.cines.entries}


@pytest.mark.parametrize("moved", [False, True])
def test_labels_uploads_and_runs_are_intact(moved, tmp_path):
    studies = unpack(tmp_path, moved=moved) / "studies"
    labels = studies / "cineseg-label/labels"
    old = {path.relative_to(labels).as_posix(): read_cine(path).pixels for path in labels.rglob("*.nii.gz")}
    for _ in range(2):
        store = start(studies)
        assert submitted(store) == SUBMITTED
        for name, frames in SUBMITTED.items():
            for frame in frames:
                sample = store.cines.find(f"{name}@{frame}")
                np.testing.assert_array_equal(store.read(sample).labels, old[f"{name}/final/frame_{frame:03}.nii.gz"])
                assert store.info(sample, FINAL) == {"reader": "A"}

    draft = store.read(store.cines.find("plain@1"), "original").labels
    np.testing.assert_array_equal(draft, old["plain/original/frame_001.nii.gz"])
    versions = [read_cine(path).pixels for path in sorted(labels.glob("plain/history/*.nii.gz"))]
    assert len(versions) == 3
    for version, frame in zip(versions, (0, 3), strict=False):
        np.testing.assert_array_equal(version[..., [frame]], old[f"plain/final/earlier/frame_{frame:03}-1.nii.gz"])
    model = ServedModel("msunet", find_bundle("msunet"), store.cines)
    assert (model.bundle.name, model.stats()["frames"]["plain"]) == ("msunet-001", [0, 2])


def test_a_cine_that_is_away_gets_its_labels_when_it_is_back(tmp_path):
    studies = unpack(tmp_path, moved=False) / "studies"
    away = (studies / "exam").rename(tmp_path / "away")
    assert "exam" not in submitted(start(studies))
    away.rename(studies / "back")
    assert submitted(start(studies)) == SUBMITTED
