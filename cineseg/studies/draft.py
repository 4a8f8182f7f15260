"""A study's labels and fractions while a reader's edit is worked out. `Change.apply` keeps the result."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from cineseg.studies.carrying import neighbours
from cineseg.studies.history import Labels
from cineseg.studies.state import Version
from data_prep.cine import Structure
from data_prep.end_slices import LV, MIN_LABELLED_FRACTION, RV, EndSlices, clear_ventricle, ventricle_mask


class Draft:
    """A ventricle is `RV` or `LV` of `data_prep.end_slices`, and `index` a slice.

    Attributes:
        decided: The reader's fractions `(ventricle, slice, frame)`; NaN where the network's hold.
        drawn: The slice and frame of each image that the reader has drawn in this draft.
    """

    def __init__(self, labels: Labels, automatic: EndSlices, decided: NDArray[np.float64], version: Version) -> None:
        self.labels, self.decided = labels.copy(order="F"), decided
        self.drawn: set[tuple[int, int]] = set()
        self.changed_frames: set[int] = set()
        self._automatic, self._version = automatic, version
        self._fractions = automatic.with_fractions(labels, decided).updated(labels).fractions.copy()

    def contours(self, ventricle: int, index: int, frame: int) -> Labels:
        """A copy of an image's labels, with the network's contour of the ventricle if they have none."""
        image = self.labels[:, :, index, frame].copy(order="F")
        if not ventricle_mask(ventricle, image).any():
            predicted = self._automatic.contours[:, :, index, frame]
            is_free = image == Structure.BACKGROUND.value if ventricle == RV else True  # the septum comes first
            np.copyto(image, predicted, where=ventricle_mask(ventricle, predicted) & is_free)
        return image

    def has_contour(self, ventricle: int, index: int, frame: int) -> bool:
        is_labelled = ventricle_mask(ventricle, self.labels[:, :, index, frame]).any()
        return bool(is_labelled or ventricle_mask(ventricle, self.contours(ventricle, index, frame)).any())

    def fraction(self, ventricle: int, index: int, frame: int) -> float:
        """How far the image counts now; 0 if it has no contour."""
        return float(self._fractions[ventricle, index, frame]) if self.has_contour(ventricle, index, frame) else 0.0

    def fixed_frames(self, index: int, phases: Collection[int]) -> set[int]:
        """The frames that nothing is carried to: ED and ES, and those in which a person drew this slice."""
        return {*phases, *(frame for frame in range(self.labels.shape[3]) if self._version.is_drawn(index, frame))}

    def set_fraction(self, ventricle: int, index: int, frame: int, fraction: float) -> None:
        """The labels follow: they hold the contour if it counts by at least half."""
        if fraction == self.fraction(ventricle, index, frame) or not self.has_contour(ventricle, index, frame):
            return
        image = self.contours(ventricle, index, frame)
        if fraction < MIN_LABELLED_FRACTION:
            clear_ventricle(ventricle, image)
        self.set_image(index, frame, image, ventricle, fraction)

    def set_image(self, index: int, frame: int, image: Labels, ventricle: int, fraction: float) -> None:
        """New labels, and the fraction of the ventricle that was edited. The other keeps its own if it gives way."""
        other = LV if ventricle == RV else RV
        was_other, is_other = ventricle_mask(other, self.labels[:, :, index, frame]), ventricle_mask(other, image)
        if not np.array_equal(was_other, is_other):
            self._decide(other, index, frame, self._fractions[other, index, frame] if is_other.any() else 0.0)
        self._decide(ventricle, index, frame, fraction)
        self.labels[:, :, index, frame] = image
        self.changed_frames.add(frame)

    def carry_fraction(self, ventricle: int, index: int, frame: int, phases: Collection[int]) -> None:
        """Lets the slice enter or leave the ventricle gradually between this frame and the next fixed ones.

        The network's fractions are shifted to meet those at both ends, and stay between them.
        """
        network = self._automatic.fractions[ventricle, index]
        here = self.fraction(ventricle, index, frame)
        for neighbour in neighbours(frame, len(network), self.fixed_frames(index, phases), reach_in_beats=1):
            at_end = self.fraction(ventricle, index, neighbour.end)
            shift_here, shift_at_end = here - network[frame], at_end - network[neighbour.end]
            shifted = network[neighbour.frame] + neighbour.weight * shift_here + (1 - neighbour.weight) * shift_at_end
            fraction = np.clip(shifted, min(here, at_end), max(here, at_end))
            self.set_fraction(ventricle, index, neighbour.frame, round(float(fraction), 4))

    def _decide(self, ventricle: int, index: int, frame: int, fraction: float) -> None:
        self.decided[ventricle, index, frame] = self._fractions[ventricle, index, frame] = fraction
