"""Measures trained weights: their scores on held-out cines, clean and spoilt, the areas over the cycle, and speed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from benchmarks.papers.variants import Variant
from benchmarks.perturbations import spoilt
from cineseg.inference.clips import Clips, plan_clips, predict_clips
from cineseg.inference.crop import Cropper, Extent
from cineseg.inference.runtimes.runtime import Runtime
from cineseg.inference.settings import InferenceSettings
from cineseg.models import find_bundle
from cineseg.workflow.pipeline import Pipeline
from cineseg.workflow.scoring.overlap import distances, overlap
from cineseg.workflow.training.trained_pipeline import MODEL_ENTRIES
from data_prep.cine import Cine, CineError, Structure
from data_prep.readers import read_cine
from data_prep.training.datasets import ALL_STRUCTURES, Annotation, find_labelled

TIMED_FRAMES, TIMED_SIZE, TIMINGS = 20, 160, 9
FAULTS = ("noise", "ghost")
SAME_FOR_ALL = {"device": "cpu", "precision": "float32", "inferer#min_size": 96, "inferer#max_zoom": 1.0}


class Case(NamedTuple):
    patient: str
    cine: Cine
    annotations: list[Annotation]

    def myocardial_slices(self) -> NDArray[np.intp]:
        """The slices on which the expert drew myocardium in every labelled frame."""
        drawn = [(annotation.labels == Structure.MYOCARDIUM.value).any((0, 1)) for annotation in self.annotations]
        return np.flatnonzero(np.all(drawn, axis=0))

    def areas_mm2(self, labels: NDArray[np.uint8], structure: Structure) -> list:
        """A structure's area on each of those slices of `labels` `(x, y, slice[, frame])`."""
        pixels = np.count_nonzero(labels == structure.value, axis=(0, 1))[self.myocardial_slices()]
        return np.round(pixels * np.prod(self.cine.spacing_mm[:2]), 1).tolist()


def read_cases(dataset_dir: str, patients: str) -> list[Case]:
    """The patients that have a whole sequence."""
    cines = ((item["truth"], read_cine(item["image"])) for item in find_labelled(dataset_dir, patients))
    cases = [Case(truth.patient, cine, truth.read(cine)) for truth, cine in cines if cine.pixels.shape[3] > 1]
    if not cases:
        raise CineError(
            f"{dataset_dir}: the held-out patients have only single frames. Give a folder with whole cines."
        )
    return cases


def with_faults(case: Case, turn: int) -> tuple[Cine, dict[str, str]]:
    """The cine with each labelled frame spoilt, and each phase's fault. The faults take turns, to share one pass."""
    cine, faults = case.cine, {}
    for index, annotation in enumerate(case.annotations, start=turn):
        faults[annotation.phase] = FAULTS[index % len(FAULTS)]
        cine = spoilt(cine, [annotation.frame], faults[annotation.phase])
    return cine, faults


def labels_around_heart(case: Case, cine: Cine, runtime: Runtime, settings: InferenceSettings) -> NDArray[np.uint8]:
    """The network's own labels, in a crop placed from the expert's.

    After so short a training, a failed search for the heart would outweigh every difference between the networks.
    """
    images = cine.pixels.T
    frames, slices, height, width = images.shape
    x, y = np.nonzero(np.any([annotation.labels.any(axis=2) for annotation in case.annotations], axis=0))
    cropper = Cropper((height, width), cine.spacing_mm[1::-1], runtime.size_multiple, settings)
    around_heart = cropper.around((Extent(int(y.min()), int(y.max()) + 1), Extent(int(x.min()), int(x.max()) + 1)))
    labels = np.zeros(images.shape, np.uint8)

    def predict(clips: Clips) -> None:
        crop, prediction = predict_clips(images, clips, around_heart, cropper, runtime)
        labels[*clips.labelled_images, *crop.in_image] = prediction.contours

    runtime.map(predict, plan_clips(frames, slices, 0, settings))
    return labels.T


def scores(case: Case, labels: NDArray[np.uint8]) -> Iterator[dict[str, Any]]:
    for annotation in case.annotations:
        for structure in ALL_STRUCTURES:
            if (known := annotation.known[:, structure]).any():
                masks = (labels[..., annotation.frame] == structure.value) & known, annotation.labels == structure.value
                row = {"patient": case.patient, "phase": annotation.phase, "structure": structure.name.lower()}
                yield row | overlap(*masks) | distances(*masks, case.cine.spacing_mm)


def images_per_cpu_second(runtime: Runtime) -> float:
    """From a resampled clip to its labels, ICA included. CPU time depends little on what else the machine does."""
    clip = np.random.default_rng(0).random((1, TIMED_FRAMES, TIMED_SIZE, TIMED_SIZE), dtype=np.float32)

    def seconds(_: int) -> float:
        start = time.process_time()
        runtime.predict(clip, range(TIMED_FRAMES), (TIMED_SIZE, TIMED_SIZE))
        return time.process_time() - start

    return TIMED_FRAMES / float(np.median(runtime.map(seconds, range(TIMINGS))))


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def measure(variant: Variant, weights: Path, cases: list[Case]) -> dict[str, Any]:
    """With the settings of its bundle's `inference.json`, and no clean-up that would hide differences."""
    config = variant.config(compact=True)
    model = {name: config[name] for name in MODEL_ENTRIES} | {"checkpoint": str(weights)}
    result: dict[str, Any] = {"scores": [], "spoilt": [], "myocardium_mm2": {}, "lv_mm2": {}}
    with one_thread():
        pipeline = Pipeline(find_bundle(variant.bundle), model | SAME_FOR_ALL)
        segment = partial(labels_around_heart, runtime=pipeline.runtime(), settings=pipeline.inferer)
        for turn, case in enumerate(cases):
            labels = segment(case, case.cine)
            result["scores"] += scores(case, labels)
            for structure in (Structure.MYOCARDIUM, Structure.LV):
                result[f"{structure.name.lower()}_mm2"][case.patient] = case.areas_mm2(labels, structure)
            cine, faults = with_faults(case, turn)
            result["spoilt"] += [row | {"fault": faults[row["phase"]]} for row in scores(case, segment(case, cine))]
        speed = images_per_cpu_second(pipeline.runtime())
    return result | {"images_per_cpu_second": speed, "made_by": pipeline.made_by}
