"""Pixel values that are not signal: padding around the image, and stuck pixels.

Images are standardised by their mean and variance, so a few such values would leave the heart without contrast.
"""

import numpy as np
from numpy.typing import NDArray

SAMPLED_PIXELS = 8000
TAIL_FRACTION = 0.002
MIN_PADDING_FRACTION = 0.01
# How far beyond the signal a value must lie, in widths of the signal's range. Fat near a coil makes a long bright tail.
PADDING_DISTANCE = 0.25
STUCK_DISTANCE = 4.0


def without_outliers(pixels: NDArray) -> NDArray:
    """Padding becomes as dark as the background, and stuck pixels as bright as the brightest tissue.

    An array without either is returned as it is, and no array is changed in place.
    """
    darkest, brightest = float(pixels.min()), float(pixels.max())
    sample = _sample(pixels)
    signal = np.sort(sample[(sample > darkest) & (sample < brightest)])
    tail = int(TAIL_FRACTION * signal.size)
    if not tail:
        return pixels
    low, high = float(signal[tail]), float(signal[-tail])
    if low == high:
        return pixels

    width = high - low
    is_padded_bright = (sample == brightest).mean() > MIN_PADDING_FRACTION
    floor = low - PADDING_DISTANCE * width
    ceiling = high + (PADDING_DISTANCE if is_padded_bright else STUCK_DISTANCE) * width
    if floor <= darkest and brightest <= ceiling:
        return pixels
    repaired = pixels.copy(order="K")
    repaired[pixels < floor] = low
    repaired[pixels > ceiling] = low if is_padded_bright else high
    return repaired


def _sample(pixels: NDArray) -> NDArray:
    """Spread over all axes. The step is odd, or it would meet the same few columns of every image."""
    return pixels.ravel(order="K")[:: pixels.size // SAMPLED_PIXELS | 1]
