"""The same scan, stored another way or slightly changed. Each function takes a cine and returns another."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import ndimage

from data_prep.cine import Cine

Change = Callable[[Cine], Cine]


def with_pixels(cine: Cine, pixels: np.ndarray, spacing_mm: tuple[float, ...] | None = None) -> Cine:
    """With nothing else known of it but its spacing, so that only the pixels can matter."""
    affine = np.diag([*(spacing_mm or cine.spacing_mm), 1.0])
    return Cine(np.asfortranarray(pixels), affine, cine.frame_time_ms, orientation_known=False)


def reordered(cine: Cine, flipped_axes: tuple[int, ...], transposed: bool) -> Cine:
    pixels, (x_mm, y_mm, gap_mm) = np.flip(cine.pixels, flipped_axes), cine.spacing_mm
    if transposed:
        return with_pixels(cine, pixels.swapaxes(0, 1), (y_mm, x_mm, gap_mm))
    return with_pixels(cine, pixels)


def shifted(cine: Cine, pixels: tuple[float, float]) -> Cine:
    shifted_pixels = cine.pixels.astype(np.float32)
    for axis, fraction in enumerate(pixels):
        shifted_pixels = (1 - fraction) * shifted_pixels + fraction * np.roll(shifted_pixels, 1, axis)
    return with_pixels(cine, shifted_pixels)


def noisy(cine: Cine, fraction: float = 0.01) -> Cine:
    """Gaussian noise of a fraction of the 99th percentile."""
    noise = np.random.default_rng(0).standard_normal(cine.pixels.shape, np.float32)
    return with_pixels(cine, cine.pixels + noise * np.float32(fraction * np.percentile(cine.pixels[..., 0], 99)))


def resampled(cine: Cine, factor: float) -> Cine:
    """To `factor` times as many pixels a side, by linear interpolation."""
    pixels, spacing_mm = cine.pixels.astype(np.float32), list(cine.spacing_mm)
    for axis in (0, 1):
        before = pixels.shape[axis]
        after = round(before * factor)
        matrix = ndimage.zoom(
            np.eye(before, dtype=np.float32), (after / before, 1), order=1, mode="nearest", grid_mode=True
        )
        pixels = np.moveaxis(np.tensordot(matrix, pixels, (1, axis)), 0, axis)
        spacing_mm[axis] *= before / after
    return with_pixels(cine, pixels, tuple(spacing_mm))


def padded(cine: Cine, widths: tuple[tuple[int, int], ...]) -> Cine:
    return with_pixels(cine, np.pad(cine.pixels, (*widths, (0, 0))))


def spoilt(cine: Cine, frames: list[int], fault: str) -> Cine:
    """Gives some frames Rician "noise" of 25% of the 95th percentile, or a "ghost" half as bright as the body."""
    pixels = cine.pixels.astype(np.float32)
    chosen = pixels[..., frames]
    if fault == "noise":
        real, imaginary = np.random.default_rng(0).normal(0, 0.25 * np.percentile(chosen, 95), (2, *chosen.shape))
        pixels[..., frames] = np.hypot(chosen + real, imaginary)
    else:
        pixels[..., frames] += 0.5 * np.roll(chosen, chosen.shape[1] // 4, axis=1)
    return with_pixels(cine, pixels)


FLIPS = [axes for count in range(4) for axes in itertools.combinations(range(3), count)]
REORDERINGS: list[Change] = [
    partial(reordered, flipped_axes=axes, transposed=transposed)
    for axes, transposed in itertools.product(FLIPS, (False, True))
][1:]
SMALL_CHANGES: dict[str, Change] = {
    "half a pixel along x": partial(shifted, pixels=(0.5, 0)),
    "half a pixel along x and y": partial(shifted, pixels=(0.5, 0.5)),
    "1% noise": noisy,
    "resampled 0.85 times": partial(resampled, factor=0.85),
    "resampled 1.25 times": partial(resampled, factor=1.25),
    "padded": partial(padded, widths=((11, 20), (30, 5), (0, 0))),
    "blank end slices": partial(padded, widths=((0, 0), (0, 0), (1, 2))),
}
