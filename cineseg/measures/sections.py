"""What each image of a segmentation shows: areas, the openness of the wall, and the shape of the cavity."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError, Segmentation, Structure

MARGIN_PIXELS = 2


@dataclass(frozen=True, eq=False)
class Sections:
    """A segmentation, cut to the box around its labels.

    Attributes:
        labels: `(x, y, slice, frame)` within the box, like `pixels`.
        area_mm2: `(structure, slice, frame)`.
        open_share: The share of the LV cavity's border that touches no wall, `(slice, frame)`.
        positions_mm: Of each slice along the normal.
    """

    cine: Cine
    labels: NDArray[np.uint8]
    pixels: NDArray
    area_mm2: NDArray[np.float64]
    open_share: NDArray[np.float64]
    positions_mm: NDArray[np.float64]

    @cached_property
    def disc_ml(self) -> NDArray[np.float64]:
        """`(structure, slice, frame)`. Each slice stands for the space up to halfway to its neighbours."""
        gaps_mm = np.gradient(self.positions_mm) if len(self.positions_mm) > 1 else np.array(self.cine.spacing_mm[2:])
        return self.area_mm2 * gaps_mm[:, None] / 1000

    @cached_property
    def volume_ml(self) -> NDArray[np.float64]:
        """`(structure, frame)`."""
        return self.disc_ml.sum(axis=1)

    @property
    def labelled(self) -> NDArray[np.bool_]:
        """Whether each frame shows any LV cavity."""
        return np.asarray(self.area_mm2[Structure.LV].any(axis=0))

    def cavity_shape(self, index: int, frame: int) -> tuple[NDArray[np.float64], float]:
        """Centre of an LV cavity, in millimetres from the box's corner, and its long axis over its short one."""
        moments = cv2.moments((self.labels[:, :, index, frame] == Structure.LV).T.astype(np.uint8))
        pixel_mm = np.array(self.cine.spacing_mm[:2])
        spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / moments["m00"]
        short, long = np.linalg.eigvalsh(
            (spread + np.eye(2) / 12) * np.outer(pixel_mm, pixel_mm)
        )  # 1/12: a pixel's own
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"] * pixel_mm, float(np.sqrt(long / short))


def label_box(labels: NDArray, margin: tuple[int, int]) -> tuple[slice, slice]:
    """The range of x and y that holds every label and a margin; all of the image if there is no label."""
    found = np.asarray(labels.any(axis=(2, 3)))
    x, y = (np.flatnonzero(found.any(axis=axis) | ~found.any()) for axis in (1, 0))
    return slice(max(x[0] - margin[0], 0), x[-1] + margin[0] + 1), slice(
        max(y[0] - margin[1], 0), y[-1] + margin[1] + 1
    )


def sections_of(segmentation: Segmentation) -> Sections:
    cine, labels = segmentation.cine, np.asarray(segmentation.labels)
    if labels.ndim != 4 or labels.shape != cine.pixels.shape:
        raise CineError(f"The labels are shaped {labels.shape} but the cine {cine.pixels.shape}. They must be equal.")
    box = label_box(labels, (MARGIN_PIXELS, MARGIN_PIXELS))
    labels = labels[box]
    slices, frames = labels.shape[2:]
    counts, open_share = np.zeros((len(Structure), slices, frames)), np.zeros((slices, frames))
    for index in range(slices):
        images = np.ascontiguousarray(labels[:, :, index].T)
        masks = [images == structure for structure in Structure]
        counts[:, index] = [[np.count_nonzero(image) for image in mask] for mask in masks]
        open_share[index] = _open_share(masks[Structure.LV], masks[Structure.MYOCARDIUM])
    if counts.sum() != labels.size:
        stray = labels[~np.isin(labels, list(Structure))][0]
        raise CineError(f"The labels hold {stray}. Use 0 background, 1 RV cavity, 2 LV myocardium and 3 LV cavity.")
    x_mm, y_mm, gap_mm = cine.spacing_mm
    positions_mm = np.array(cine.slice_positions_mm or np.arange(slices) * gap_mm)
    return Sections(cine, labels.astype(np.uint8), cine.pixels[box], counts * x_mm * y_mm, open_share, positions_mm)


def _open_share(cavity: NDArray[np.bool_], wall: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For masks `(frame, y, x)`. Where the image ends, the wall counts as open."""
    cavity, wall = (np.pad(mask, ((0, 0), (1, 1), (1, 1))) for mask in (cavity, wall))
    border, walled = np.zeros((2, len(cavity)))
    for before, after in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[:, :, 1:], np.s_[:, :, :-1])):
        edges = cavity[before] != cavity[after]
        border += [np.count_nonzero(image) for image in edges]
        walled += [np.count_nonzero(image) for image in edges & (wall[before] | wall[after])]
    return (border - walled) / np.maximum(border, 1)
