"""The training data set: short clips of one slice, each with one labelled frame."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from monai.data import Dataset
from monai.transforms import Randomizable
from numpy.typing import NDArray
from tqdm import tqdm

from data_prep.cine import Cine, CineError, Structure
from data_prep.phantom import Heart, make_phantom
from data_prep.readers import read_cine
from data_prep.training.datasets import ALL_STRUCTURES, Annotation

PHANTOMS = 4


class _Image(NamedTuple):
    """Where a labelled image lies in the cache, and what is known about it."""

    cine: int
    slice: int
    frame: int
    label: int
    spacing_mm: tuple[float, float]
    centre: tuple[float, float]
    structures: list[int]


def allowed_classes(labels: NDArray, structures: Sequence[int]) -> NDArray[np.uint8]:
    """For each pixel, 255 for each class that it may be: `(..., class)`. Background may hide unlabelled structures."""
    table = np.eye(len(Structure), dtype=np.uint8)
    unlabelled = [structure for structure in Structure if structure not in structures]
    table[np.ix_(unlabelled, unlabelled)] = 1
    return (255 * table).take(labels, axis=0)


class TrainingClips(Randomizable, Dataset):
    """Random clips from the items of `find_labelled`, read through a temporary folder so that memory stays bounded.

    A sample holds `image` `(time, y, x)`, with `time` 1 for a still; `frames`, the labelled frame's place in a clip of
    `clip_frames`; `label` from `allowed_classes`; and the `spacing_mm` and the heart's `centre` in pixels, as `(x, y)`.

    Args:
        length: samples in an epoch.
        newest_share: share of samples whose labelled frame is the clip's last, as in a live stream.
        centred: the others have it in the middle of the clip, and not anywhere.
        still_share: share of a sequence's samples that are taken as stills.
        max_stride: frames are this far apart at most, which varies the frame rate.
        phantom_share: share of samples that come from generated phantoms.
        cache_dir: a folder of this run's own for the temporary one; by default the system's.
    """

    def __init__(
        self,
        data: Sequence[Mapping[str, Any]],
        transform: Callable,
        length: int,
        clip_frames: int,
        newest_share: float = 0.3,
        centred: bool = False,
        still_share: float = 0.15,
        max_stride: int = 3,
        phantom_share: float = 0.0,
        cache_dir: str | None = None,
    ) -> None:
        super().__init__(data, transform)
        self.length, self.clip_frames, self.newest_share, self.centred = length, clip_frames, newest_share, centred
        self.still_share, self.max_stride = still_share, max_stride
        prefix = f".clips-{os.environ.get('RANK', 0)}-"
        if cache_dir := cache_dir if data else None:
            Path(cache_dir).mkdir(parents=True, exist_ok=True)
            for left_by_a_kill in Path(cache_dir).glob(f"{prefix}*"):
                shutil.rmtree(left_by_a_kill)
        self._cache = tempfile.TemporaryDirectory(prefix=prefix, dir=cache_dir)
        self._images: list[_Image] = []
        real = [np.zeros(0)]
        for index, item in enumerate(tqdm(data, desc="Reading", unit="cine", disable=None)):
            cine = read_cine(item["image"])
            if annotations := item["truth"].read(cine):
                real.append(self._add(index, cine, annotations))
        if data and not self._images:
            raise CineError(f"{data[0]['image']}: its labels are empty, like those of every training patient.")
        shares = [np.concatenate(real) / np.concatenate(real).sum() * (1 - phantom_share)]
        for k in range(PHANTOMS if phantom_share and data else 0):
            heart = Heart(radius_mm=25 + 2 * k, wall_mm=10 - k, ef_percent=70 - 10 * k)
            phantom = make_phantom(seed=k + 1, heart=heart)
            known = np.tile(np.arange(len(Structure)) > 0, (phantom.labels.shape[2], 1))
            volumes = enumerate(np.moveaxis(phantom.labels, 3, 0))
            weights = self._add(len(data) + k, phantom.cine, [Annotation("", *volume, known) for volume in volumes])
            shares.append(weights / weights.sum() * phantom_share / PHANTOMS)
        self._cumulative = np.concatenate(shares).cumsum()

    def _add(self, index: int, cine: Cine, annotations: list[Annotation]) -> NDArray:
        """Caches a cine and returns how often to draw each image of its labelled frames."""
        pixels = cine.pixels.transpose(2, 3, 1, 0).astype(np.float32, order="C")
        low, high = np.percentile(pixels[:, 0], [0, 99.5])
        np.save(self._path(index, "image"), ((pixels - low) / max(high - low, 1e-12)).clip(0, 4).astype(np.float16))
        stacked = np.stack([annotation.labels.T for annotation in annotations])
        np.save(self._path(index, "label"), np.ascontiguousarray(stacked))
        y, x = np.nonzero(stacked.any((0, 1)))
        centre = ((x.min() + x.max()) / 2, (y.min() + y.max()) / 2)
        self._images += [
            _Image(index, z, annotation.frame, label, cine.spacing_mm[:2], centre, np.flatnonzero(known).tolist())
            for label, annotation in enumerate(annotations)
            for z, known in enumerate(annotation.known)
        ]
        # Most error lies where a structure begins or ends, so those slices count twice.
        present = np.stack([(stacked == structure.value).any((2, 3)) for structure in ALL_STRUCTURES])
        changes = np.asarray(np.diff(present, axis=2, prepend=False, append=False).any(0))
        drawn = np.stack([annotation.known[:, ALL_STRUCTURES].mean(1) for annotation in annotations])
        # Frames of one cine are much alike: however many are labelled, they count as two.
        return min(1, 2 / len(annotations)) * (drawn * (1 + (changes[:, :-1] | changes[:, 1:]))).ravel()

    def _path(self, index: int, kind: str) -> Path:
        return Path(self._cache.name) / f"{index}-{kind}.npy"

    def set_random_state(self, seed: int | None = None, state: np.random.RandomState | None = None) -> "TrainingClips":
        """Seeds the transforms too: MONAI's loader seeds only the data set in each of its workers."""
        super().set_random_state(seed, state)
        self.transform.set_random_state(self.R.randint(2**31))
        return self

    def __len__(self) -> int:
        return self.length

    def _transform(self, index: int) -> Any:
        drawn = self._images[np.searchsorted(self._cumulative, self.R.random() * self._cumulative[-1], "right")]
        sequence = np.load(self._path(drawn.cine, "image"), mmap_mode="r")[drawn.slice]
        labels = np.load(self._path(drawn.cine, "label"), mmap_mode="r")[drawn.label, drawn.slice]
        target = self.clip_frames // 2 if self.centred else self.R.randint(max(self.clip_frames - 1, 1))
        if self.R.random() < self.newest_share:
            target = self.clip_frames - 1
        steps = (np.arange(self.clip_frames) - target) * self.R.randint(1, self.max_stride + 1)
        still = len(sequence) == 1 or self.R.random() < self.still_share
        sample = {
            "image": sequence[[drawn.frame] if still else (drawn.frame + steps) % len(sequence)],
            "frames": np.array([target]),
            "label": allowed_classes(labels, drawn.structures),
            "spacing_mm": drawn.spacing_mm,
            "centre": drawn.centre,
        }
        return self.transform(sample)
