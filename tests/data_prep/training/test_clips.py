import numpy as np
import pytest
from monai.transforms import Compose

from data_prep.training.augmentation import RandViewd, ToClipd
from data_prep.training.clips import TrainingClips
from data_prep.training.datasets import find_labelled
from tests.datasets import save, write_patient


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
