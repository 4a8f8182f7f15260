"""How much of real cines their canonical forms keep, at each compression ratio."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from benchmarks.papers.measuring import Case
from custom_networks import FastICA

SPAN, WINDOW_PIXELS = 5, 96
COMPONENTS = {2: (1, 2, 3, 5, 10), 4: (1, 2, 4, 8, 20, 40)}
"""The numbers of sources to try, for each patch size."""
MOTION_GAINS = {1.0: "plain ICA", 6.0: "change amplified sixfold"}


class Kept(NamedTuple):
    """Fractions of variance that a reconstruction explains."""

    image: float
    motion: float
    """Of each pixel's variance about its mean over the snippet."""


Compression = dict[tuple[int, int, float], Kept]
"""By patch size, number of sources and motion gain."""


def heart_clip(case: Case) -> Tensor:
    """The whole snippets of a window about the heart on the middle slice, `(1, x, y, time)`, standardised."""
    z = int(np.median(case.myocardial_slices()))
    centre = np.argwhere(case.annotations[0].labels[..., z]).mean(0)
    x, y = np.maximum(np.minimum(centre - WINDOW_PIXELS / 2, np.subtract(case.cine.pixels.shape[:2], WINDOW_PIXELS)), 0)
    window = case.cine.pixels[int(x) : int(x) + WINDOW_PIXELS, int(y) : int(y) + WINDOW_PIXELS, z]
    steps = (max(COMPONENTS), max(COMPONENTS), SPAN)
    whole_patches = tuple(slice(side // step * step) for side, step in zip(window.shape, steps, strict=True))
    clip = torch.from_numpy(window[whole_patches].astype(np.float32))[None]
    return (clip - clip.mean()) / clip.std()


def _motion(clip: Tensor) -> Tensor:
    snippets = clip.unflatten(-1, (-1, SPAN))
    return snippets - snippets.mean(-1, keepdim=True)


def kept(clips: Iterable[Tensor], patch_size: int, components: int, motion_gain: float) -> Kept:
    """The mean over `clips`."""
    ica, fractions = FastICA([patch_size], components, SPAN, motion_gain), []
    for clip in clips:
        error = ica.inverse(ica(clip)) - clip
        lost = (
            error.square().mean() / clip.var(correction=0),
            _motion(error).square().sum() / _motion(clip).square().sum(),
        )
        fractions.append([1 - float(fraction) for fraction in lost])
    return Kept(*np.mean(fractions, axis=0).tolist())


def compression(cases: list[Case]) -> Compression:
    clips = [heart_clip(case) for case in cases]
    settings = [(size, count, gain) for size, counts in COMPONENTS.items() for count in counts for gain in MOTION_GAINS]
    return {setting: kept(clips, *setting) for setting in settings}
