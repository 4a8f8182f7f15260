"""Post-processing as a MONAI transform."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import MapTransform

from cineseg.inference.postprocess.cleanup import clean
from data_prep.cine import Flag

MUCH_REMOVED = 0.15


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
            removed = clean((volume if volume.ndim == 4 else volume[..., None]).T, self.rv_above_base)
            if removed.max() > MUCH_REMOVED:
                frame = int(removed.argmax())
                message = (
                    f"Clean-up removed {removed[frame]:.0%} of the LV or the heart in frame {frame}. Check its base."
                )
                flags.append(Flag("much_cleaned", "warning", message, frame=frame))
        return {**data, "flags": flags}
