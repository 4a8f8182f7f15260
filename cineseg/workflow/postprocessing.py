"""Post-processing as a MONAI transform."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.transforms import MapTransform

from cineseg.inference.postprocess.cleanup import clean
from cineseg.inference.postprocess.ring_presence import end_slices_by_ring
from data_prep.end_slices import EndSlices

END_SLICES, CLEANED_PIXELS = "end_slices", "cleaned_pixels"


def end_slices_in(item: Mapping[Any, Any], key: Hashable = "pred") -> EndSlices | None:
    """From post-processing, or else as the inferer has left them with the labels."""
    return item.get(END_SLICES) or getattr(item[key], "meta", {}).get(END_SLICES)


class CleanLabelsd(MapTransform):
    """Applies `clean` to labels `(1, x, y, slice[, frame])` in place, and to the contours of their end slices.

    It adds the fields "end_slices" and "cleaned_pixels" of a `Segmentation`.
    """

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        item = dict(data)
        for key in self.keys:
            labels = np.asarray(data[key][0])
            if labels.ndim == 3:  # a single frame
                labels = labels[..., np.newaxis]
            from_network = end_slices_in(data, key)
            end_slices = from_network.updated(labels) if from_network else end_slices_by_ring(labels)
            item[CLEANED_PIXELS] = clean(end_slices.contours.T)
            item[END_SLICES] = end_slices
            labels[:] = end_slices.labels()
        return item
