"""Lays out the public data that the shipped weights are trained on as ACDC-like folders.

    python recipe/prepare.py DATA OUT

DATA holds `acdc`, `acdc-cine-crops` and `sunnybrook-slices`; docs/training.md describes them.
"""

import argparse
import json
import shutil
from collections import defaultdict
from pathlib import Path

import cv2
import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Structure
from data_prep.readers import read_cine
from data_prep.training.datasets import find_labelled

FEATHER_PIXELS = 4
SUNNYBROOK_SPACING_MM = (1.37, 1.37, 8.0)


def save(voxels: NDArray, spacing_mm: tuple[float, float, float], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(voxels, np.diag([*spacing_mm, 1.0])), path)


def set_crops_into_whole_images(data: Path, out: Path) -> None:
    """Surrounds each real sequence with a blend of its whole ED and ES images, so no network learns the crop's edge."""
    for item in find_labelled(str(data / "acdc-cine-crops")):
        patient, crop = item["truth"].patient, read_cine(item["image"])
        whole = data / "acdc" / "training" / patient
        x, y, z = json.loads((item["image"].parent / "crop.json").read_text())["origin"]
        width, height, slices, length = crop.pixels.shape
        frames = item["truth"].sources
        first, second = (read_cine(whole / f.path.name.replace("_gt", "")).pixels[:, :, z : z + slices] for f in frames)
        share = np.interp(np.arange(length), [frame.frame for frame in frames], [0, 1], period=length)
        pixels = first * (1 - share.astype(np.float32)) + second * share.astype(np.float32)
        ramps = [np.minimum(np.arange(1, n + 1), np.arange(n, 0, -1)) / FEATHER_PIXELS for n in (width, height)]
        inside = pixels[x : x + width, y : y + height]
        inside += np.minimum.outer(*ramps).clip(max=1)[..., None, None] * (crop.pixels - inside)
        save(pixels.round().astype(np.int16), crop.spacing_mm, out / patient / f"{patient}_4d.nii")
        for frame in frames:
            labels = read_cine(whole / frame.path.name).pixels[:, :, z : z + slices, 0]
            save(labels.astype(np.uint8), crop.spacing_mm, out / patient / frame.path.name)
        shutil.copyfile(whole / "Info.cfg", out / patient / "Info.cfg")


def stack_sunnybrook_slices(data: Path, out: Path) -> None:
    """Two stacks of stills a patient: the images with both contours, and those with the cavity's alone."""
    root, stacks = data / "sunnybrook-slices", defaultdict(list)
    for path in sorted((root / "images").glob("*.png")):
        stacks[path.name.split("-IM-")[0], (root / "o_labels" / path.name).exists()].append(path.name)
    for (patient, has_wall), names in stacks.items():

        def stack(kind: str, names: list[str] = names) -> NDArray:
            return np.stack([cv2.imread(str(root / kind / name), cv2.IMREAD_GRAYSCALE).T for name in names], axis=-1)

        wall = (stack("o_labels") > 0) * Structure.MYOCARDIUM if has_wall else 0
        labels = np.where(stack("i_labels") > 0, Structure.LV, wall).astype(np.uint8)
        folder = out / f"{patient}-{'wall' if has_wall else 'cavity'}"
        save(stack("images"), SUNNYBROOK_SPACING_MM, folder / f"{patient}_frame01.nii.gz")
        save(labels, SUNNYBROOK_SPACING_MM, folder / f"{patient}_frame01_gt.nii.gz")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    set_crops_into_whole_images(arguments.data, arguments.out / "sequences")
    stack_sunnybrook_slices(arguments.data, arguments.out / "sunnybrook")
