"""Whether the labels show a heart in short axis at all. If they do not, all figures are withheld."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import flag_thresholds
from cineseg.measures.overrule import overruled
from cineseg.measures.sections import Sections
from data_prep.anatomy import APEX_DIRECTION_RAS, MAX_SHORT_AXIS_TILT_DEG
from data_prep.cine import Cine, Structure
from data_prep.flags import Flag, make_flag
from data_prep.image_order import order_flag
from data_prep.outliers import without_outliers

MIN_CAVITY_MM2 = 100.0


@dataclass(frozen=True)
class View:
    """How the LV looks. Each figure is the median over the wide slices, in the frame of the largest LV.

    Attributes:
        elongation: The cavity's long axis over its short axis.
        open_edge_fraction: As in `Sections`. It is the mean over all frames if that is worse, because a network can
            close a long-axis view in a few frames.
        contrast: The difference between cavity and myocardium, in standard deviations of their pixels. None for a
            constant image, which is what labels without their images come with.
        off_plane: Whether the header puts the slices far from any usual short axis.
    """

    elongation: float
    open_edge_fraction: float
    contrast: float | None
    off_plane: bool


def view_flags(sections: Sections, *, trust_view: bool = False, frames_given: bool = False) -> list[Flag]:
    """A flag for each failed check of the view.

    `trust_view` overrules them all, if there is any LV. A user who has given both ED and ES has looked at the cine, so
    that overrules `not_short_axis` too, unless the labels themselves speak against measuring.
    """
    flags = []
    if disorder := order_flag(sections.cine):
        if not trust_view:
            return [disorder]
        flags.append(overruled(disorder.code, "The images look out of order."))
    if not sections.has_lv.any():
        return [make_flag("no_heart", "No LV cavity was found in any image.")]
    view = view_of(sections)

    if found := _too_small(sections) or _too_little_contrast(view):
        if not trust_view:
            return [make_flag("no_heart", found)]
        flags.append(overruled("no_heart", found))
    if found := _not_short_axis(view):
        if not (trust_view or (frames_given and _may_be_short_axis(view))):
            return [make_flag("not_short_axis", found)]
        flags.append(overruled("not_short_axis", found))
    return flags


def view_of(sections: Sections, wide_fraction: float = 0.5) -> View:
    """A slice is wide if its LV cavity has at least `wide_fraction` of the largest area in its frame."""
    frame = sections.largest_lv_frame
    area_mm2 = sections.area_mm2[Structure.LV]
    is_wide = area_mm2 >= wide_fraction * area_mm2.max(axis=0)
    wide_slices = np.flatnonzero(is_wide[:, frame]).tolist()

    elongations = [sections.cavity_elongation(index, frame) for index in wide_slices]
    open_by_frame = np.nanmedian(np.where(is_wide, sections.open_edge_fraction, np.nan), axis=0)
    contrasts = [_contrast(sections, index, frame) for index in wide_slices]
    known_contrasts = [contrast for contrast in contrasts if contrast is not None]
    return View(
        elongation=float(np.median(elongations)),
        open_edge_fraction=float(max(open_by_frame[frame], open_by_frame[sections.has_lv].mean())),
        contrast=float(np.median(known_contrasts)) if known_contrasts else None,
        off_plane=sections.cine.orientation_known and apex_direction(sections.cine) is None,
    )


def apex_direction(cine: Cine, max_tilt_deg: float = MAX_SHORT_AXIS_TILT_DEG) -> NDArray[np.float64] | None:
    """The slices' normal that points to the apex, in RAS; None if the plane is far from any usual short axis."""
    normal = np.cross(cine.affine[:3, 0], cine.affine[:3, 1])
    normal /= np.linalg.norm(normal)
    tilt_cosine = normal @ APEX_DIRECTION_RAS
    if abs(tilt_cosine) > np.cos(np.radians(max_tilt_deg)):
        return normal * np.sign(tilt_cosine)
    return None


def _contrast(sections: Sections, index: int, frame: int) -> float | None:
    labels = sections.labels[:, :, index, frame]
    pixels = without_outliers(sections.pixels[:, :, index, frame].astype(np.float64))
    blood = pixels[labels == Structure.LV.value]
    myocardium = pixels[labels == Structure.MYOCARDIUM.value]
    if not myocardium.size or not np.ptp(pixels):
        return None
    noise = np.sqrt((blood.var() + myocardium.var()) / 2)
    noise_floor = 1e-6 * np.ptp(pixels)  # a drawn image has no noise to divide by
    return float(abs(blood.mean() - myocardium.mean()) / (noise + noise_floor))


def _too_small(sections: Sections, min_cavity_mm2: float = MIN_CAVITY_MM2) -> str | None:
    largest_mm2 = sections.area_mm2[Structure.LV].max()
    if largest_mm2 >= min_cavity_mm2:
        return None
    return f"The largest LV cavity covers only {largest_mm2:.0f} square mm."


def _too_little_contrast(view: View, min_contrast: float = flag_thresholds.MIN_CONTRAST) -> str | None:
    if view.contrast is None or view.contrast >= min_contrast:
        return None
    return (
        f"The labelled LV cavity and myocardium differ in brightness by only {view.contrast:.2f} standard deviations: "
        "this is no heart, or the labels are misplaced."
    )


def _not_short_axis(view: View) -> str | None:
    """A short-axis LV is round and ringed by myocardium. In an unusual plane it must be clearly so."""
    if view.off_plane:
        max_elongation = flag_thresholds.MAX_ELONGATION_OFF_PLANE
        max_open_edge_fraction = flag_thresholds.MAX_OPEN_EDGE_FRACTION_OFF_PLANE
    else:
        max_elongation = flag_thresholds.MAX_ELONGATION
        max_open_edge_fraction = flag_thresholds.MAX_OPEN_EDGE_FRACTION
    if view.elongation > max_elongation:
        found = f"The LV cavity is {view.elongation:.1f} times as long as it is wide"
    elif view.open_edge_fraction > max_open_edge_fraction:
        amount = "Under 1%" if view.open_edge_fraction < 0.01 else f"{view.open_edge_fraction:.1%}"
        found = f"{amount} of the border of the LV cavity (label 3) has no myocardium (label 2)"
    else:
        return None
    plane = ", in a plane far from the usual short axis" if view.off_plane else ""
    return f"{found}{plane}. This does not look like a short-axis view."


def _may_be_short_axis(view: View) -> bool:
    """A flattened LV or an unusual plane each occur in patients. Together they mean a long-axis view.

    An open myocardium means a long-axis view too, or labels that are numbered in another order.
    """
    is_long_axis = view.off_plane and view.elongation > flag_thresholds.MAX_ELONGATION
    return view.open_edge_fraction <= flag_thresholds.MAX_OPEN_EDGE_FRACTION and not is_long_axis
