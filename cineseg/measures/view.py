"""Whether the labels show a heart in short axis at all. If they do not, no figure is given."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import limits
from cineseg.measures.sections import Sections
from data_prep.cine import Cine, Flag, Structure

MIN_CAVITY_MM2 = 100.0
TYPICAL_APEX_RAS = np.array([-0.65, 0.6, -0.466])  # left, anterior and inferior; of unit length
MAX_TILT_DEG = 60.0  # long-axis planes lie near 90 degrees


@dataclass(frozen=True)
class View:
    """Medians over the slices whose LV cavity is at least half the widest, in the frame of the largest LV.

    `open_share` is the mean over all frames if that is worse: a network can close a long-axis view in a few.
    `contrast` is the difference between cavity and wall in standard deviations of their pixels; None for a constant
    image, which is what labels without their images come with.
    """

    elongation: float
    open_share: float
    contrast: float | None


def view_of(sections: Sections) -> View:
    frame = int(sections.volume_ml[Structure.LV].argmax())
    area_mm2 = sections.area_mm2[Structure.LV]
    is_wide = area_mm2 >= area_mm2.max(axis=0) / 2
    wide, open_shares = (
        np.flatnonzero(is_wide[:, frame]).tolist(),
        np.nanmedian(np.where(is_wide, sections.open_share, np.nan), axis=0),
    )
    contrasts = []
    for index in wide:
        labels, pixels = sections.labels[:, :, index, frame], sections.pixels[:, :, index, frame].astype(np.float64)
        blood, muscle = pixels[labels == Structure.LV], pixels[labels == Structure.MYOCARDIUM]
        if muscle.size and np.ptp(pixels):
            noise = np.sqrt((blood.var() + muscle.var()) / 2) + 1e-6 * np.ptp(pixels)
            contrasts.append(abs(blood.mean() - muscle.mean()) / noise)
    return View(
        float(np.median([sections.cavity_shape(index, frame)[1] for index in wide])),
        float(max(open_shares[frame], open_shares[sections.labelled].mean())),
        float(np.median(contrasts)) if contrasts else None,
    )


def apex_direction(cine: Cine) -> NDArray[np.float64] | None:
    """The slices' normal that points to the apex, in RAS; None if the plane is far from any usual short axis."""
    normal = np.cross(cine.affine[:3, 0], cine.affine[:3, 1])
    normal /= np.linalg.norm(normal)
    alignment = normal @ TYPICAL_APEX_RAS
    return normal * np.sign(alignment) if abs(alignment) > np.cos(np.radians(MAX_TILT_DEG)) else None


def view_flag(sections: Sections) -> Flag | None:
    """The warning that rules out every figure, if there is one."""
    if sections.area_mm2[Structure.LV].max() < MIN_CAVITY_MM2:
        return Flag("no_heart", "warning", "No left ventricle was found, so nothing is measured.")
    view = view_of(sections)
    if view.contrast is not None and view.contrast < limits.MIN_CONTRAST:
        message = (
            "The labelled cavity and wall look alike in the images: this is no heart, or the labels are misplaced."
        )
        return Flag("no_heart", "warning", f"{message} Nothing is measured.")
    off_plane = sections.cine.orientation_known and apex_direction(sections.cine) is None
    if view.elongation > (limits.OFF_PLANE_ELONGATION if off_plane else limits.ELONGATION):
        found = f"The LV cavity is {view.elongation:.1f} times as long as it is wide"
        found += ", in a plane far from the usual short axis" if off_plane else ""
    elif view.open_share > (limits.OPEN_INNER_RING if off_plane else limits.OPEN_RING):
        found = "The wall (label 2) is no ring around the LV cavity (label 3) in most slices"
    else:
        return None
    return Flag(
        "not_short_axis", "warning", f"{found}. This does not look like a short-axis cine, so nothing is measured."
    )
