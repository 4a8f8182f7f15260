"""Turns the n x n x span patches of a sequence into canonical forms, and back."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from custom_networks.ica import whiten


class Decomposition(NamedTuple):
    """A sequence as canonical forms of one patch size n, with d sources for each snippet."""

    coefficients: Tensor
    """`(batch, snippet, d + 2, channel, x / n, y / n)`: `a0`, each `a_k`, and `a_r` squared."""
    sources: Tensor
    """`(batch, time, d, n, n)`: the value of its snippet's sources at each frame and place in the patch."""


def to_patches(image: Tensor, size: int, span: int) -> Tensor:
    """`(batch * snippet, patch, span, size * size)`. The last frame fills up the last snippet."""
    batch, channels, x, y, length = image.shape
    snippets = (length + span - 1) // span
    order = torch.arange(snippets * span, device=image.device).clamp(max=length - 1)
    frames = image.permute(0, 4, 1, 2, 3).index_select(1, order)
    grid = frames.reshape(batch * snippets, span, channels * x // size, size, y // size, size)
    return grid.permute(0, 2, 4, 1, 3, 5).reshape(batch * snippets, -1, span, size * size)


def find_sources(patches: Tensor, components: int, motion_gain: float) -> Tensor:
    """Whitened sources `(batch * snippet, d, sample)`, found with each patch's change over time amplified.

    Motion holds a few percent of a cine's variance, so without the gain the sources describe only edges.
    """
    return whiten(torch.lerp(patches.mean(2, keepdim=True), patches, motion_gain).flatten(2), components)


def project(image: Tensor, patches: Tensor, sources: Tensor, size: int) -> Decomposition:
    """The canonical forms of `image`'s `patches` over white `sources`."""
    batch, channels, x, y, length = image.shape
    components, span, samples = sources.shape[1], patches.shape[2], patches.flatten(2).transpose(1, 2)
    mean = samples.mean(1, keepdim=True)
    centred = samples - mean
    loadings = sources @ centred / samples.shape[1]
    residual = functional.relu((centred * centred).mean(1, keepdim=True) - (loadings * loadings).sum(1, keepdim=True))
    coefficients = torch.cat([mean, loadings, residual], dim=1)
    by_frame = sources.reshape(-1, components, span, size, size).transpose(1, 2)
    return Decomposition(
        coefficients.reshape(batch, -1, components + 2, channels, x // size, y // size),
        by_frame.reshape(batch, -1, components, size, size)[:, :length],
    )


def reconstruct(decomposition: Decomposition, span: int) -> Tensor:
    """The sequence `(batch, channel, x, y, time)` that the forms describe, without their residual."""
    coefficients, sources = decomposition
    by_frame = coefficients[:, torch.arange(sources.shape[1], device=sources.device) // span, :-1]
    with_constant = torch.cat([torch.ones_like(sources[:, :, :1]), sources], dim=2)
    return torch.einsum("btkcxy,btkij->bcxiyjt", by_frame, with_constant).flatten(4, 5).flatten(2, 3)
