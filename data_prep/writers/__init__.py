"""Cines and segmentations out, as standard files. Each appears whole or not at all.

`dicom_seg.write_dicom_seg` is not imported here, because it needs highdicom.
"""

from pathlib import Path

import numpy as np

from data_prep.cine import Cine, Segmentation
from data_prep.writers.atomic import whole_or_nothing
from data_prep.writers.nifti import write_nifti
from data_prep.writers.slicer import write_seg_nrrd
from data_prep.writers.slicer_scene import write_slicer_scene

__all__ = ["whole_or_nothing", "write_cine", "write_seg_nrrd", "write_segmentation", "write_slicer_scene"]


def write_segmentation(segmentation: Segmentation, path: str | Path) -> None:
    """Writes the labels as NIfTI, with the shape, geometry and frame time of the input."""
    write_nifti(segmentation.labels.astype(np.uint8, copy=False), segmentation.cine, path)


def write_cine(cine: Cine, path: str | Path) -> None:
    """Writes the images as NIfTI, on the same grid as their segmentation."""
    write_nifti(cine.pixels, cine, path)
