"""Whether a cine's spacing can be believed, and supplying one that its file has lost."""

from dataclasses import replace

import numpy as np

from data_prep import anatomy
from data_prep.cine import Cine
from data_prep.flags import make_flag
from data_prep.geometry import scaled_to

Spacing = tuple[float, float, float]
UNSET_SPACING_MM = 1.0  # what writers leave in the field


def checked_spacing(cine: Cine) -> Cine:
    """Marks a spacing as unknown if it was erased, or if no scanner gives it."""
    x_mm, y_mm, slice_mm = cine.spacing_mm
    slice_distance_known = slice_mm in anatomy.SLICE_DISTANCE_MM and not np.isclose(slice_mm, UNSET_SPACING_MM)
    pixel_size_erased = np.allclose((x_mm, y_mm), UNSET_SPACING_MM) and not slice_distance_known
    pixel_size_known = x_mm in anatomy.PIXEL_SIZE_MM and y_mm in anatomy.PIXEL_SIZE_MM and not pixel_size_erased
    is_single_slice = cine.pixels.shape[2] == 1
    if pixel_size_known and (slice_distance_known or is_single_slice):
        return _respaced(cine, (x_mm, y_mm, slice_mm or UNSET_SPACING_MM))

    found = f"The spacing is {x_mm:.3g} x {y_mm:.3g} x {slice_mm:.3g} mm, so it was erased or is in another unit."
    stand_in_mm = (x_mm, y_mm, anatomy.TYPICAL_SPACING_MM[2]) if pixel_size_known else anatomy.TYPICAL_SPACING_MM
    return without_spacing(cine, found, stand_in_mm)


def without_spacing(cine: Cine, found: str, stand_in_mm: Spacing) -> Cine:
    """The stand-in is good enough to segment with, but gives no lengths or volumes."""
    flags = (*cine.flags, make_flag("spacing_unknown", found))
    return replace(_respaced(cine, stand_in_mm), spacing_known=False, flags=flags)


def with_spacing(cine: Cine, spacing_mm: Spacing) -> Cine:
    """Supplies the pixel size and slice distance of a cine that has none. A known spacing stays as it is."""
    given = "{:g} x {:g} x {:g} mm".format(*spacing_mm)
    if not cine.spacing_known:
        flags = [flag for flag in cine.flags if flag.code != "spacing_unknown"]
        flags.append(make_flag("spacing_given", f"The spacing, {given}, was given by the user."))
        return replace(_respaced(cine, spacing_mm), spacing_known=True, flags=tuple(flags))
    if np.allclose(cine.spacing_mm, spacing_mm, rtol=0.01):
        return cine
    own = "{:.4g} x {:.4g} x {:.4g} mm".format(*cine.spacing_mm)
    flag = make_flag("spacing_kept", f"The file has a spacing of its own, {own}, so the given {given} was not used.")
    return replace(cine, flags=(*cine.flags, flag))


def _respaced(cine: Cine, spacing_mm: Spacing) -> Cine:
    """These are still the voxels of the cine's files, so it keeps its grid and sources."""
    return replace(cine, affine=scaled_to(cine.affine, spacing_mm), copied_from=None)
