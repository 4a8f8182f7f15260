"""Puts every cine into one order of its voxels, so that flipping or transposing a file cannot change its labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SLICE_AXIS, Y_AXIS, X_AXIS = -3, -2, -1


class Orientation(NamedTuple):
    flipped_axes: tuple[int, ...]
    transposed: bool

    def view(self, images: NDArray) -> NDArray:
        """`(..., slice, y, x)` in the standard order, without a copy. Writing to it writes to `images`."""
        flipped = np.flip(images, self.flipped_axes)
        return flipped.swapaxes(Y_AXIS, X_AXIS) if self.transposed else flipped

    def spacing_mm(self, native_mm: tuple[float, float]) -> tuple[float, float]:
        return (native_mm[1], native_mm[0]) if self.transposed else native_mm

    @property
    def slice_step(self) -> int:
        return -1 if SLICE_AXIS in self.flipped_axes else 1


def standard_orientation(volume: NDArray, native_mm: tuple[float, float]) -> Orientation:
    """For one frame `(slice, y, x)`: the order in which its signal is skewed forwards, and spreads farther along y.

    It has no anatomical meaning and needs none, since the networks learn every orientation. Shifting or padding an
    image leaves it the same.
    """
    signal = volume.astype(np.float64) - volume.min()
    axes = (SLICE_AXIS, Y_AXIS, X_AXIS)
    profiles = {axis: signal.sum(axis=tuple(other for other in axes if other != axis)) for axis in axes}
    flipped_axes = tuple(axis for axis in axes if _central_moment(profiles[axis], 3) < 0)
    y_mm, x_mm = native_mm
    wider_along_x = _central_moment(profiles[X_AXIS], 2) * x_mm**2 > _central_moment(profiles[Y_AXIS], 2) * y_mm**2
    return Orientation(flipped_axes, transposed=wider_along_x)


def _central_moment(profile: NDArray[np.float64], order: int) -> float:
    if not profile.any():
        return 0.0
    positions = np.arange(len(profile))
    centre = np.average(positions, weights=profile)
    return float(np.average((positions - centre) ** order, weights=profile))
