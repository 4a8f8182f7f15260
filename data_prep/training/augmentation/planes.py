"""The 2D images within arrays `(channel, x, y, time)`, as OpenCV takes them."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray


def to_planes(array: ArrayLike) -> NDArray[np.float32]:
    """`(channel * time, x, y)`, without a copy if `from_planes` made the array."""
    images = np.moveaxis(np.asarray(array, np.float32), 3, 1)
    return np.ascontiguousarray(images.reshape(-1, *images.shape[2:]))


def from_planes(planes: NDArray, channels: int) -> NDArray:
    return np.moveaxis(planes.reshape(channels, -1, *planes.shape[1:]), 1, 3)


def resized(planes: NDArray, shape: tuple[int, ...]) -> NDArray:
    method = cv2.INTER_AREA if shape[0] < planes.shape[1] else cv2.INTER_LINEAR
    return np.stack([cv2.resize(plane, shape[::-1], interpolation=method) for plane in planes])


def smooth_field(random: np.random.RandomState, shape: tuple[int, ...], knots: int, channels: int = 1) -> NDArray:
    """Standard normal values at `knots` x `knots` points, interpolated to `shape`. One channel gets no axis."""
    coarse = random.standard_normal((knots, knots, channels)).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def with_rician_noise(random: np.random.RandomState, planes: NDArray, deviation: float) -> NDArray:
    noise = np.random.default_rng(random.randint(2**31)).standard_normal((2, *planes.shape), dtype=np.float32)
    real, imaginary = noise * np.float32(deviation)
    return np.sqrt((planes + real) ** 2 + imaginary**2)
