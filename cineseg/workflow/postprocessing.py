"""Post-processing as a MONAI transform."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform

from cineseg.inference.postprocess.cleanup import clean, removal_flags


class CleanLabelsd(MapTransform):
    """Applies `clean` to labels `(1, x, y, slice[, frame])` in place, and adds to "flags" if it removes much.

    Args:
        rv_above_base: keep the RV in slices above the LV's base, where ACDC's experts never draw it.
    """

    def __init__(self, keys: KeysCollection, rv_above_base: bool = False) -> None:
        super().__init__(keys)
        self.rv_above_base = rv_above_base

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        flags = list(data.get("flags", ()))
        for key in self.keys:
            volume = np.asarray(data[key][0])
            if volume.ndim == 3:  # a single frame
                volume = volume[..., np.newaxis]
            flags += removal_flags(clean(volume.T, self.rv_above_base))
        return {**data, "flags": flags}
