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

    @classmethod
    def whole(cls, labels: NDArray[np.uint8]) -> "EndSlices":
        """For labels whose slices all count whole."""
        return cls(np.ones((len(VENTRICLES), *labels.shape[2:])), labels)

    def with_fractions(self, labels: NDArray[np.uint8], fractions: NDArray[np.float64]) -> "EndSlices":
        """With a reader's `fractions` wherever they are not NaN. There, the contour in `labels` is no further edit."""
        is_given = ~np.isnan(fractions)
        contours = self.contours.copy(order="F")
        for ventricle, z, frame in np.argwhere(fractions >= MIN_LABELLED_FRACTION).tolist():
            image, labelled = contours[:, :, z, frame], labels[:, :, z, frame]
            clear_ventricle(ventricle, image)
            np.copyto(image, labelled, where=ventricle_mask(ventricle, labelled))
        return EndSlices(np.where(is_given, fractions, self.fractions), contours)

    def changed(self, labels: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """The images in which `labels` show an edit of each ventricle, as `(ventricle, slice, frame)`."""
        changed = np.zeros(self.fractions.shape, bool)
        is_left_out = self.fractions < MIN_LABELLED_FRACTION
        for z, frame in np.ndindex(changed.shape[1:]):  # image by image, which spares a copy of the whole cine
            before, after = self.contours[:, :, z, frame], labels[:, :, z, frame]
            for ventricle in np.flatnonzero(is_left_out[:, z, frame]).tolist():
                before = before.copy(order="K")
                clear_ventricle(ventricle, before)
            if not np.array_equal(before, after):
                changed[:, z, frame] = [_is_edited(ventricle, before, after) for ventricle in (RV, LV)]
        return changed

    def updated(self, labels: NDArray[np.uint8]) -> "EndSlices":
        """These end slices with the edits that `labels` show; this very object if there are none."""
        changed = self.changed(labels)
        if not changed.any():
            return self
        fractions = self.fractions.copy()

        # 1. An edited image counts whole for that ventricle, or not at all if the ventricle was erased from it.
        for ventricle, z, frame in np.argwhere(changed).tolist():
            fractions[ventricle, z, frame] = 1 if ventricle_mask(ventricle, labels[:, :, z, frame]).any() else 0
        left_out = np.argwhere(fractions < MIN_LABELLED_FRACTION).tolist()

        # 2. Whoever edits a ventricle's last slice has decided that it ends there, so the slices beyond stop counting.
        had_contour = np.array([ventricle_mask(ventricle, self.contours).any(axis=(0, 1)) for ventricle in (RV, LV)])
        was_labelled = had_contour & (self.fractions >= MIN_LABELLED_FRACTION)
        for ventricle, z, frame in left_out:
            if _nearest_is_changed(z, changed[ventricle, :, frame], was_labelled[ventricle, :, frame]):
                fractions[ventricle, z, frame] = 0

        # 3. A contour that is left out of the labels is kept where they are empty, so that a reader can still see it.
        contours = labels.copy(order="F")
        for ventricle, z, frame in left_out:
            image, predicted = contours[:, :, z, frame], self.contours[:, :, z, frame]
            is_kept = ventricle_mask(ventricle, predicted) & (image == Structure.BACKGROUND.value)
            np.copyto(image, predicted, where=is_kept)
        return EndSlices(fractions, contours)


def _is_edited(ventricle: int, before: NDArray[np.uint8], after: NDArray[np.uint8]) -> bool:
    """Whether it was redrawn or erased in one image. Losing some pixels to the other ventricle is no edit of it."""
    was_inside, is_inside = ventricle_mask(ventricle, before), ventricle_mask(ventricle, after)
    differs = before != after
    is_drawn = (differs & is_inside).any()
    is_trimmed = (was_inside & (after == Structure.BACKGROUND.value)).any()
    is_gone = was_inside.any() and not is_inside.any()
    return bool(is_drawn or is_trimmed or is_gone)


def _nearest_is_changed(z: int, changed: NDArray[np.bool_], was_labelled: NDArray[np.bool_]) -> bool:
    """Whether a changed slice is at least as near to slice `z` as any labelled one."""
    distances = abs(np.arange(len(changed)) - z)
    return bool(changed.any() and distances[changed].min() == distances[changed | was_labelled].min())


def clear_ventricles(labels: NDArray[np.uint8], where: NDArray[np.bool_]) -> None:
    """Clears from `labels` `(x, y, slice, frame)` what `where` `(ventricle, slice, frame)` marks, in place."""
    for ventricle, z, frame in np.argwhere(where).tolist():
        clear_ventricle(ventricle, labels[:, :, z, frame])


def clear_ventricle(ventricle: int, image: NDArray[np.uint8]) -> None:
    np.copyto(image, Structure.BACKGROUND.value, where=ventricle_mask(ventricle, image))


def ventricle_mask(ventricle: int, labels: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """The LV's myocardium and cavity are the two highest labels, and one comparison is faster than two."""
    return labels == Structure.RV.value if ventricle == RV else labels >= Structure.MYOCARDIUM.value
