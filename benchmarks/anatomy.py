"""Counts the images whose labels no heart can have. It shares no code with the clean-up that it checks."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from data_prep.cine import Structure


def faults(image: NDArray[np.uint8], mid_ventricle: bool) -> list[str]:
    lv, rv, left = image == Structure.LV, image == Structure.RV, image >= Structure.MYOCARDIUM
    found = {
        "hole": any((ndimage.binary_fill_holes(mask) != mask).any() for mask in (lv, rv, left)),
        "split cavity": ndimage.label(lv, np.ones((3, 3)))[1] > 1,
        "open myocardium": mid_ventricle and (ndimage.binary_dilation(lv) & ~left).any(),
    }
    return [name for name, present in found.items() if present]


def impossible_fraction(segmentations: Iterable[NDArray[np.uint8]]) -> str:
    """Of the images in `(x, y, slice, frame)` that have labels. Mid-ventricle is all but the LV's two end slices."""
    kinds, images, faulty = Counter(), 0, 0
    for labels in segmentations:
        heart = labels[ndimage.find_objects((labels > 0).view(np.uint8))[0]]
        for volume in np.moveaxis(np.pad(heart, ((1, 1), (1, 1), (0, 0), (0, 0))), 3, 0):
            middle = np.flatnonzero((volume == Structure.LV).any((0, 1)))[1:-1]
            for z in np.flatnonzero(volume.any((0, 1))):
                kinds.update(found := faults(volume[..., z], z in middle))
                images, faulty = images + 1, faulty + bool(found)
    return f"{faulty} of {images} images, {faulty / images:.2%} {dict(kinds)}"
