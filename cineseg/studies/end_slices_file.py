"""Beside each model's labels in `history/`: what it found at the ends of the ventricles, as a NumPy `.npz` file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cineseg.measures.sections import label_box
from data_prep.cine import Segmentation
from data_prep.end_slices import EndSlices
from data_prep.writers import whole_or_nothing


def path_beside(labels_file: Path) -> Path:
    return labels_file.with_name(labels_file.name.replace(".nii.gz", "-end-slices.npz"))


def write(segmentation: Segmentation, path: Path) -> None:
    """Keeps the contours of only those images that do not count whole, and only the box around them."""
    end_slices = segmentation.end_slices
    assert end_slices is not None
    contours = end_slices.contours[:, :, (end_slices.fractions < 1).any(axis=0)]
    x, y = label_box(contours[..., np.newaxis], margin=(0, 0))
    arrays = {"fractions": end_slices.fractions, "contours": contours[x, y], "corner": np.array([x.start, y.start])}
    if segmentation.cleaned_pixels is not None:
        arrays["cleaned_pixels"] = segmentation.cleaned_pixels
    with whole_or_nothing(path) as partial:
        np.savez_compressed(partial, allow_pickle=False, **arrays)


def read_into(segmentation: Segmentation, path: Path) -> Segmentation:
    """The labels may have been corrected since. `measure` sees where, and counts those images whole."""
    with np.load(path) as stored:
        fractions, partial_contours, (x, y) = stored["fractions"], stored["contours"], stored["corner"]
        cleaned_pixels = stored.get("cleaned_pixels")
    is_partial = (fractions < 1).any(axis=0)
    width, height = partial_contours.shape[:2]
    contours = segmentation.labels.copy(order="F")
    contours[:, :, is_partial] = 0
    contours[x : x + width, y : y + height, is_partial] = partial_contours
    return replace(segmentation, end_slices=EndSlices(fractions, contours), cleaned_pixels=cleaned_pixels)
