import numpy as np
import pytest
from monai.transforms import Compose

from data_prep.acdc import LabelledCine, find_labelled, split_by_patient
from data_prep.augmentation import RandViewd, ToClipd
from data_prep.cine import CineError
from data_prep.clips import TrainingClips
from tests.datasets import save, write_patient


def test_ed_and_es_without_a_4d_file_are_two_stills_never_a_cine(tmp_path):
    write_patient(tmp_path, "patient001")
    write_patient(tmp_path, "patient002", sequence=False)
    found = [
        (item["image"].name, [(f.phase, f.frame) for f in item["truth"].frames]) for item in find_labelled(tmp_path)
    ]
    assert found == [
        ("patient001_4d.nii.gz", [("ED", 0), ("ES", 2)]),
        ("patient002_frame01.nii.gz", [("ED", 0)]),
        ("patient002_frame03.nii.gz", [("ES", 0)]),
    ]


def test_the_default_split_holds_out_numbers_that_divide_by_5_from_every_folder():
    items = 2 * [{"truth": LabelledCine(f"patient{number:03}", ())} for number in range(1, 101)]
    split = split_by_patient(items)
    assert {int(item["truth"].patient[-3:]) for item in split["validation"]} == set(range(5, 101, 5))
    assert len(split["training"]) == 160
    with pytest.raises(CineError, match="0 of 100"):
        split_by_patient(items, "nobody")


@pytest.mark.parametrize("sequence", [True, False])
def test_labels_stay_on_their_frame_through_every_view(tmp_path, sequence):
    folder = write_patient(tmp_path, "patient001", sequence=sequence)
    # Images that are their own labels, and blank where they have none.
    volumes = [np.zeros((112, 120, 4), np.uint8) for _ in range(6)]
    for number, width in ((1, 40), (3, 20)):
        volumes[number - 1][30 : 30 + width, 50:75] = 3
        for suffix in ("", "_gt"):
            save(volumes[number - 1], folder / f"patient001_frame0{number}{suffix}.nii.gz")
    if sequence:
        save(np.stack(volumes, -1), folder / "patient001_4d.nii.gz")
    transform = Compose([RandViewd(96, 5, 1.5, 3.0, stray_share=0, beat_share=1), ToClipd(5)])
    clips = TrainingClips(find_labelled(tmp_path), transform, length=40, clip_frames=5).set_random_state(0)
    places = set()
    for sample in (clips[index] for index in range(len(clips))):
        places.add(place := sample["frames"].item())
        bright, labelled = sample["image"][0, ..., place] > 0.5, sample["label"][3, ..., 0]
        assert (bright != labelled).sum() < 0.02 * labelled.sum()
    assert places == {0, 1, 2, 3, 4}


@pytest.mark.parametrize(
    ("labels", "complaint"), [(np.zeros((9, 9, 4)), "do not fit"), (np.full((112, 120, 4), 7), "0 to 3")]
)
def test_wrong_labels_are_refused_by_name(tmp_path, labels, complaint):
    save(labels.astype(np.uint8), write_patient(tmp_path, "patient001") / "patient001_frame03_gt.nii.gz")
    with pytest.raises(CineError, match=f"patient001_frame03_gt.*{complaint}"):
        TrainingClips(find_labelled(tmp_path), Compose(), length=1, clip_frames=3)
