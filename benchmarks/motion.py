"""Other ways to show a cine to a network, and how the LV moves in the labels that come back."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import cineseg
from cineseg.inference.locate import anchor_frame
from data_prep.cine import Cine, Structure

SPAN = 10  # frames in a snippet of msunet
LEAST_MOVING_AREA = 100


def streamed(segmenter: cineseg.Segmenter, cine: Cine) -> NDArray[np.uint8]:
    """The labels of a second beat, when the cine is replayed as a live stack."""
    stream, length = segmenter.stream(cine.spacing_mm), cine.pixels.shape[3]
    return np.stack([stream.push(cine.pixels[..., frame % length]) for frame in range(-SPAN, length)][SPAN:], axis=-1)


def streamed_coarse_and_noisy(segmenter: cineseg.Segmenter, cine: Cine) -> NDArray[np.uint8]:
    """As in real-time MRI: 2.5 mm pixels, with Rician noise of 10% of the bright pixels' level."""
    zoom = np.round(np.multiply(cine.pixels.shape[:2], cine.spacing_mm[:2]) / 2.5) / cine.pixels.shape[:2]
    smooth = ndimage.gaussian_filter(cine.pixels.astype(np.float32), (*(0.4 / zoom), 0, 0))
    pixels = np.stack([resized(volume, zoom, 1) for volume in np.moveaxis(smooth, 3, 0)], axis=-1)
    noise = np.random.default_rng(0).normal(0, 0.1 * np.percentile(pixels, 95), (2, *pixels.shape))
    coarse = Cine(np.hypot(pixels + noise[0], noise[1]), cine.affine @ np.diag([*(1 / zoom), 1, 1]))
    return resized(streamed(segmenter, coarse), 1 / zoom, 0)


def resized(voxels: NDArray, zoom: NDArray, order: int) -> NDArray:
    return ndimage.zoom(voxels, (*zoom, *[1] * (voxels.ndim - 2)), order=order, mode="nearest", grid_mode=True)


def as_single_frames(segmenter: cineseg.Segmenter, cine: Cine, frames: list[int]) -> NDArray[np.uint8]:
    """The labels of these frames, each segmented alone. The others are empty."""
    labels = np.zeros(cine.pixels.shape, np.uint8)
    for frame in frames:
        labels[..., [frame]] = segmenter.segment(replace(cine, pixels=cine.pixels[..., [frame]])).labels
    return labels


def motion(labels: list[NDArray], reference: list[NDArray], cines: list[Cine]) -> str:
    """How LV area moves against a reference's, on the slices where both have an LV throughout."""
    # Snippets are counted from the anchor frame.
    curves = [
        np.roll([own, other], -anchor, axis=1)
        for *pair, anchor in zip(labels, reference, (anchor_frame(cine.pixels.T) for cine in cines), strict=True)
        for own, other in zip(*((side == Structure.LV).sum((0, 1)) for side in pair), strict=True)
        if own.min() and other.min() >= LEAST_MOVING_AREA
    ]
    own, other = (np.concatenate([np.roll(pair[side], -2) - pair[side] for pair in curves]) for side in (0, 1))
    steps = np.concatenate([np.abs(np.diff(curve)) for curve, _ in curves])
    between = np.concatenate([np.arange(1, len(curve)) % SPAN == 0 for curve, _ in curves])
    # The phase of the beat's fundamental gives the delay in fractions of a frame.
    lags = [np.angle(np.fft.rfft(b)[1] / np.fft.rfft(a)[1]) * len(a) / (2 * np.pi) for a, b in curves if np.ptp(a)]
    return (
        f"follows {own @ other / (other @ other):.0%} of the change over two frames, step between / inside snippets "
        f"{np.median(steps[between]) / np.median(steps[~between]):.2f}, median lag {np.median(lags):+.2f} frames"
    )
