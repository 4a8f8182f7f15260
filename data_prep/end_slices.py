"""How far each slice belongs to each ventricle. The valves move through a slice as the heart beats."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Structure

# The structures of each ventricle, the cavity first. Arrays with an axis for the ventricle have it in this order.
VENTRICLES = ((Structure.RV,), (Structure.LV, Structure.MYOCARDIUM))
RV, LV = range(len(VENTRICLES))
# A label file holds whole slices only: those that belong to a ventricle at least this far.
MIN_LABELLED_FRACTION = 0.5


@dataclass(frozen=True, eq=False)
class EndSlices:
    """What a network found at the ends of the ventricles, of which a label file can hold only a part.

    Attributes:
        fractions: `(ventricle, slice, frame)`, from 0 to 1.
        contours: Labels `(x, y, slice, frame)` as they would be if every slice at or next to a ventricle counted.
    """

    fractions: NDArray[np.float64]
    contours: NDArray[np.uint8]

    def labels(self) -> NDArray[np.uint8]:
        """The contours of the slices that belong in a label file."""
        labels = self.contours.copy(order="F")
        clear_ventricles(labels, self.fractions < MIN_LABELLED_FRACTION)
        return labels

    def updated(self, labels: NDArray[np.uint8]) -> "EndSlices":
        """After `labels` may have been changed. Where a ventricle was, someone has decided: it counts whole or not.

        A contour that is not in `labels` is kept, so that a reader can still include it.
        """
        contours, fractions = labels.copy(order="F"), self.fractions.copy()
        for ventricle, z, frame in np.argwhere(self.fractions < 1).tolist():
            image = contours[:, :, z, frame]
            own, found = _only(ventricle, self.contours[:, :, z, frame]), _only(ventricle, labels[:, :, z, frame])
            if found.any():
                is_unchanged = fractions[ventricle, z, frame] >= MIN_LABELLED_FRACTION and np.array_equal(own, found)
                if not is_unchanged:
                    fractions[ventricle, z, frame] = 1
            else:
                if fractions[ventricle, z, frame] >= MIN_LABELLED_FRACTION:
                    fractions[ventricle, z, frame] = 0
                image += own * (image == Structure.BACKGROUND.value)
        return EndSlices(fractions, contours)


def clear_ventricles(labels: NDArray[np.uint8], where: NDArray[np.bool_]) -> None:
    """Clears from `labels` `(x, y, slice, frame)` what `where` `(ventricle, slice, frame)` marks, in place."""
    for ventricle, z, frame in np.argwhere(where).tolist():
        image = labels[:, :, z, frame]
        image -= _only(ventricle, image)


def _only(ventricle: int, labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    is_rv = labels == Structure.RV.value
    return labels * (is_rv if ventricle == RV else ~is_rv)
