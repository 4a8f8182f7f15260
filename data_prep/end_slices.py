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

    def changed(self, labels: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Where `labels` differ from `labels()`, as `(ventricle, slice, frame)`."""
        changed = np.zeros(self.fractions.shape, bool)
        is_labelled = self.fractions >= MIN_LABELLED_FRACTION
        for z, frame in np.ndindex(changed.shape[1:]):  # image by image, which spares a copy of the whole cine
            before, after = self.contours[:, :, z, frame], labels[:, :, z, frame]
            for ventricle in np.flatnonzero(~is_labelled[:, z, frame]).tolist():
                before = before - _only(ventricle, before)
            if np.array_equal(before, after):
                continue
            for ventricle in (RV, LV):
                changed[ventricle, z, frame] = not np.array_equal(_only(ventricle, before), _only(ventricle, after))
        return changed

    def updated(self, labels: NDArray[np.uint8]) -> "EndSlices":
        """After `labels` may have been changed. Where a ventricle was, someone has decided: it counts whole or not.

        Whoever changes a ventricle's last slice has decided where it ends, so the slices beyond stop counting too.
        A contour that is not in `labels` is kept, so that a reader can still include it. If nothing has changed, the
        result is this very object.
        """
        changed = self.changed(labels)
        if not changed.any():
            return self
        contours, fractions = labels.copy(order="F"), self.fractions.copy()
        for ventricle, z, frame in np.argwhere(changed).tolist():
            fractions[ventricle, z, frame] = _only(ventricle, labels[:, :, z, frame]).any()

        was_labelled = self.fractions >= MIN_LABELLED_FRACTION
        was_labelled[RV] &= (self.contours == Structure.RV.value).any(axis=(0, 1))
        was_labelled[LV] &= (self.contours >= Structure.MYOCARDIUM.value).any(axis=(0, 1))
        for ventricle, z, frame in np.argwhere(fractions < MIN_LABELLED_FRACTION).tolist():
            image = contours[:, :, z, frame]
            image += _only(ventricle, self.contours[:, :, z, frame]) * (image == Structure.BACKGROUND.value)
            if _nearest_is_changed(z, changed[ventricle, :, frame], was_labelled[ventricle, :, frame]):
                fractions[ventricle, z, frame] = 0
        return EndSlices(fractions, contours)


def _nearest_is_changed(z: int, changed: NDArray[np.bool_], was_labelled: NDArray[np.bool_]) -> bool:
    """Whether a changed slice is at least as near to slice `z` as any labelled one."""
    distances = abs(np.arange(len(changed)) - z)
    return bool(changed.any() and distances[changed].min() == distances[changed | was_labelled].min())


def clear_ventricles(labels: NDArray[np.uint8], where: NDArray[np.bool_]) -> None:
    """Clears from `labels` `(x, y, slice, frame)` what `where` `(ventricle, slice, frame)` marks, in place."""
    for ventricle, z, frame in np.argwhere(where).tolist():
        image = labels[:, :, z, frame]
        image -= _only(ventricle, image)


def _only(ventricle: int, labels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    is_rv = labels == Structure.RV.value
    return labels * (is_rv if ventricle == RV else ~is_rv)
