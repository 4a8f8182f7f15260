"""A cine, its segmentation, and the flags that travel with them."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

import numpy as np
from numpy.typing import NDArray


class CineError(ValueError):
    """Input that cannot be used. The message is one line: the file, what was found and what to do."""


class Structure(IntEnum):
    """Label ids, in ACDC's order."""

    BACKGROUND = 0
    RV = 1
    MYOCARDIUM = 2
    LV = 3


@dataclass(frozen=True)
class Flag:
    """Something to know before trusting a result. `slice` and `frame` count from 0."""

    code: str
    severity: Literal["note", "warning"]
    message: str
    slice: int | None = None
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Cine:
    """Pixels `(x, y, slice, frame)` and their geometry. `affine` maps `(x, y, slice)` to RAS millimetres."""

    pixels: NDArray
    affine: NDArray[np.float64]
    frame_time_ms: float | None = None
    flags: tuple[Flag, ...] = ()

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        """Pixel size along x and y, and the distance between slices."""
        x, y, z = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return x, y, z


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Labels shaped like `cine.pixels`. `made_by` names the model, its weights' hash, runtime and precision."""

    labels: NDArray[np.uint8]
    cine: Cine
    made_by: dict[str, str] = field(default_factory=dict)
    flags: tuple[Flag, ...] = ()
