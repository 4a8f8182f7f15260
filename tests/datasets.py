"""Phantoms as labelled data sets, and a score against their labels."""

import nibabel as nib
import numpy as np

from data_prep.phantom import make_phantom

SPACING_MM = (2.0, 2.0, 20.0)


def save(voxels, path):
    nib.save(nib.Nifti1Image(voxels, np.diag([*SPACING_MM, 1])), path)


def write_patient(root, name, seed=0, sequence=True, ids=(0, 1, 2, 3)):
    """A folder as in ACDC, with ED in frame 1 and ES in frame 3. `ids` renumbers the labels."""
    phantom, folder = make_phantom(seed=seed, shape=(112, 120, 4, 6), spacing_mm=SPACING_MM), root / name
    folder.mkdir(parents=True)
    (folder / "Info.cfg").write_text("ED: 1\nES: 3\nGroup: NOR\nHeight: 170.0\nNbFrame: 6\nWeight: 70.0\n")
    if sequence:
        save(phantom.cine.pixels, folder / f"{name}_4d.nii.gz")
    for number in (1, 3):
        save(phantom.cine.pixels[..., number - 1], folder / f"{name}_frame0{number}.nii.gz")
        save(np.array(ids, np.uint8)[phantom.labels[..., number - 1]], folder / f"{name}_frame0{number}_gt.nii.gz")
    return folder


def dice(first, second):
    """Mean over the three structures."""
    pairs = [(first == label, second == label) for label in (1, 2, 3)]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])
