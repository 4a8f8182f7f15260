"""Puts a changed contour into an image's labels `(x, y)`, so that they still show a heart."""

import numpy as np
from scipy.ndimage import binary_dilation, binary_fill_holes, distance_transform_edt

from cineseg.inference.postprocess.repair import repair_chambers
from cineseg.review.actions import Contour
from cineseg.review.strokes import Mask
from cineseg.studies.history import Labels
from data_prep.cine import Structure

STRUCTURES_WITHIN = {
    "endocardium": (Structure.LV,),
    "epicardium": (Structure.LV, Structure.MYOCARDIUM),
    "rv": (Structure.RV,),
}
EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


def mask_of(image: Labels, contour: Contour) -> Mask:
    return np.isin(image, STRUCTURES_WITHIN[contour])


def with_contour(image: Labels, contour: Contour, mask: Mask) -> Labels:
    """The other contours give way: myocardium stays between the cavity and the outside, and the RV on the septum.

    Where the myocardium was open already, as in the outflow tract, it stays open unless the change reaches there.
    """
    was_cavity, was_lv, was_rv = mask_of(image, "endocardium"), mask_of(image, "epicardium"), mask_of(image, "rv")
    cavity, lv, rv = was_cavity, was_lv, was_rv
    if contour == "endocardium":
        cavity = binary_fill_holes(mask)
        lv = was_lv | binary_dilation(cavity & ~was_cavity, EIGHT_NEIGHBOURS)
    elif contour == "epicardium":
        lv = binary_fill_holes(mask)
        cavity = was_cavity & ~binary_dilation(was_lv & ~lv, EIGHT_NEIGHBOURS)
        if was_rv.any():
            outside = ~was_lv & ~was_rv
            rv = was_rv | (was_lv & (distance_transform_edt(~was_rv) < distance_transform_edt(~outside)))
    else:
        rv = binary_fill_holes(mask)
        rv |= binary_fill_holes(rv | lv) & ~binary_fill_holes(lv)  # gaps between the RV and the septum

    result = np.zeros(image.shape, np.uint8)
    result[rv], result[lv], result[cavity] = Structure.RV, Structure.MYOCARDIUM, Structure.LV
    padded = np.pad(result, 1)[np.newaxis]
    repair_chambers(padded)
    return padded[0, 1:-1, 1:-1]
