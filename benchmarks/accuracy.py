"""Measures the accuracy figures of docs/results.md.

    python benchmarks/accuracy.py DATA [--models MODEL ...]

DATA holds `acdc`, `acdc-cine-crops` and `sunnybrook`; docs/training.md describes them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from monai.bundle import run
from numpy.typing import NDArray
from scipy import ndimage
from torch.utils._pytree import tree_map

import cineseg
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.scoring import MeanDice, overlap
from data_prep.cine import Cine, Structure
from data_prep.datasets import find_labelled
from data_prep.datasets.contours import Contours

SPAN = 5
LEAST_MOVING_AREA = 100


def evaluate(model: str, dataset: Path, patients: str, **settings: object) -> dict:
    """The summary and agreement files of the bundle's own `evaluate.json`."""
    with tempfile.TemporaryDirectory() as out:
        config = str(find_bundle(model) / "configs" / "evaluate.json")
        options = {"dataset_dir": str(dataset), "output_dir": out, "patients": patients, "logging_file": False}
        run("evaluating", config_file=config, **options, **settings)
        return {name: json.loads(Path(out, f"{name}.json").read_text()) for name in ("summary", "agreement")}


def sunnybrook_dice(model: str, study: Path) -> str:
    """LV cavity Dice over the contoured images, through the command line."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "cineseg", "segment", study / "dicom", "--out", out, "--model", model]
        subprocess.run(command, check=True, capture_output=True)
        labels = cineseg.read_cine(next(Path(out).glob("*/segmentation.nii.gz"))).pixels
    annotations = Contours(study).read(cineseg.read_cine(study / "dicom"))
    pairs = [
        (labels[:, :, z, annotation.frame] == Structure.LV, annotation.labels[..., z] == Structure.LV)
        for annotation in annotations
        for z in np.flatnonzero(annotation.known[:, Structure.LV])
    ]
    by_image, pooled = np.mean([overlap(*pair)["dice"] for pair in pairs]), overlap(*np.stack(pairs, axis=1))["dice"]
    return f"{by_image:.4f} as a mean of {len(pairs)} images, {pooled:.4f} pooled"


def streamed(segmenter: cineseg.Segmenter, cine: Cine) -> NDArray[np.uint8]:
    """The labels of a second beat, when the cine is replayed as a live stack."""
    stream, length = segmenter.stream(cine.spacing_mm), cine.pixels.shape[3]
    return np.stack([stream.push(cine.pixels[..., frame % length]) for frame in range(-SPAN, length)][SPAN:], axis=-1)


def streamed_coarse_and_noisy(segmenter: cineseg.Segmenter, cine: Cine) -> NDArray[np.uint8]:
    """As in real-time MRI: 2.5 mm pixels, with Rician noise of a tenth of the bright pixels' level."""
    zoom = np.round(np.multiply(cine.pixels.shape[:2], cine.spacing_mm[:2]) / 2.5) / cine.pixels.shape[:2]
    smooth = ndimage.gaussian_filter(cine.pixels.astype(np.float32), (*(0.4 / zoom), 0, 0))
    pixels = np.stack([resized(volume, zoom, 1) for volume in np.moveaxis(smooth, 3, 0)], axis=-1)
    noise = np.random.default_rng(0).normal(0, 0.1 * np.percentile(pixels, 95), (2, *pixels.shape))
    coarse = Cine(np.hypot(pixels + noise[0], noise[1]), cine.affine @ np.diag([*(1 / zoom), 1, 1]))
    return resized(streamed(segmenter, coarse), 1 / zoom, 0)


def resized(voxels: NDArray, zoom: NDArray, order: int) -> NDArray:
    return ndimage.zoom(voxels, (*zoom, *[1] * (voxels.ndim - 2)), order=order, mode="nearest", grid_mode=True)


def as_stills(segmenter: cineseg.Segmenter, cine: Cine) -> NDArray[np.uint8]:
    frames = np.split(cine.pixels, cine.pixels.shape[3], axis=3)
    return np.concatenate([segmenter.segment(replace(cine, pixels=frame)).labels for frame in frames], axis=3)


def mean_dice(items: list[dict], cines: list[Cine], labels: list[NDArray]) -> float:
    metric = MeanDice()
    for item, cine, predicted in zip(items, cines, labels, strict=True):
        metric.update({"cine": cine, "truth": item["truth"], "pred": predicted[None]})
    return metric.compute()


def without_down_tubes(model: str, dataset: Path, patients: str) -> float:
    segmenter, items = cineseg.Segmenter(model, overrides={"runtime": "torch"}), find_labelled(dataset, patients)
    for tube in segmenter.pipeline.network.tubes:
        tube.down.register_forward_hook(lambda _, __, levels: tree_map(torch.zeros_like, levels))
    cines = [cineseg.read_cine(item["image"]) for item in items]
    return mean_dice(items, cines, [segmenter.segment(cine).labels for cine in cines])


def motion(labels: list[NDArray], reference: list[NDArray]) -> str:
    """How LV area moves against a reference's, on the slices where the reference has an LV throughout."""
    curves = [
        (own, other)
        for pair in zip(labels, reference, strict=True)
        for own, other in zip(*((side == Structure.LV).sum((0, 1)) for side in pair), strict=True)
        if other.min() >= LEAST_MOVING_AREA
    ]
    own, other = (np.concatenate([np.roll(pair[side], -2) - pair[side] for pair in curves]) for side in (0, 1))
    steps = np.concatenate([np.abs(np.diff(curve)) for curve, _ in curves])
    between = np.concatenate([np.arange(1, len(curve)) % SPAN == 0 for curve, _ in curves])
    # The phase of the beat's fundamental gives the delay in fractions of a frame.
    lags = [np.angle(np.fft.rfft(b)[1] / np.fft.rfft(a)[1]) * len(a) / (2 * np.pi) for a, b in curves if np.ptp(a)]
    return (
        f"follows {own @ other / (other @ other):.0%} of the change over two frames, step between / inside snippets "
        f"{np.median(steps[between]) / np.median(steps[~between]):.2f}, median lag {np.median(lags):+.2f} frames"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--models", nargs="+", default=SHIPPED, help="the first, on stills, is the reference for motion"
    )
    parser.add_argument("--patients", default="[05]$", help="regular expression for the held-out patients")
    arguments = parser.parse_args()
    data, patients = arguments.data, arguments.patients
    items = find_labelled(str(data / "acdc-cine-crops"), patients)
    studies = sorted((data / "sunnybrook").iterdir())
    cines = [cineseg.read_cine(path) for path in (*(item["image"] for item in items), *studies)]
    crops, reference = cines[: len(items)], None
    for model in arguments.models:
        lines = {}
        scores = evaluate(model, data / "acdc", patients)
        for score in ("dice", "jaccard", "hausdorff_mm", "hd95_mm"):
            lines[f"ACDC {score}"] = {k: np.round(v, 4).tolist() for k, v in scores["summary"][score].items()}
        lines["ACDC LV EF, mean absolute error"] = scores["agreement"]["lv_ef_percent"]["mean_absolute_error"]
        plain = evaluate(model, data / "acdc", patients, runtime="torch", precision="float32")
        lines["ACDC Dice in torch float32"] = plain["summary"]["dice"]["mean"]
        lines["Sunnybrook LV Dice"] = {study.name: sunnybrook_dice(model, study) for study in studies}
        segmenter = cineseg.Segmenter(model)
        whole = [segmenter.segment(cine).labels for cine in cines]
        stills, live = ([way(segmenter, cine) for cine in cines] for way in (as_stills, streamed))
        reference = reference or stills
        if hasattr(segmenter.pipeline.network, "tubes"):
            lines["ACDC Dice with the DownTubes' output zeroed"] = without_down_tubes(model, data / "acdc", patients)
        for name, labels in (("sequences", whole), ("stills", stills), ("streams", live)):
            lines[f"Crops as {name}, Dice"] = mean_dice(items, crops, labels[: len(items)])
            lines[f"LV area as {name}"] = motion(labels, reference)
        coarse = [streamed_coarse_and_noisy(segmenter, cine) for cine in crops]
        lines["Crops as coarse, noisy streams, Dice"] = mean_dice(items, crops, coarse)
        lines["LV area as streams, against sequences"] = motion(live, whole)
        print(model, *(f"  {name}: {value}" for name, value in lines.items()), sep="\n", flush=True)


if __name__ == "__main__":
    main()
