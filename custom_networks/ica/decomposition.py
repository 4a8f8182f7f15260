"""Turns the n x n x span patches of a sequence into canonical forms, and back."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from custom_networks.blocks.selection import whole_snippets
from custom_networks.ica.sources import principal_sources


class Decomposition(NamedTuple):
    """A sequence as canonical forms of one patch size n, with d sources for each snippet."""

    coefficients: Tensor
    """`(batch, snippet, d + 2, channel, x / n, y / n)`: `a0`, each `a_k`, and `a_r` squared."""
    sources: Tensor
    """`(batch, time, d, n, n)`: the value of its snippet's sources at each frame and place in the patch."""


def to_patches(image: Tensor, size: int, span: int) -> Tensor:
    """`(batch * snippet, sample, patch)`, samples frame by frame. The last frame fills up the last snippet."""
    _, channels, x, y, _ = image.shape
    grid = whole_snippets(image, span).permute(0, 4, 1, 2, 3).reshape(-1, channels * x // size, size, y // size, size)
    return grid.permute(0, 2, 4, 1, 3).reshape(-1, span * size * size, channels * x * y // (size * size))


def find_sources(patches: Tensor, components: int, span: int, motion_gain: float) -> Tensor:
    """Whitened sources `(batch * snippet, d, sample)`, found with each patch's change over time amplified.

    Motion holds a few percent of a cine's variance, so without the gain the sources describe only edges.
    """
    # Amplifying both sides of the Gram matrix is the same as amplifying the patches, and it is far smaller.
    one_side = _amplified(patches @ patches.transpose(1, 2), span, motion_gain)
    return principal_sources(_amplified(one_side.transpose(1, 2), span, motion_gain), components)


def _amplified(columns: Tensor, span: int, motion_gain: float) -> Tensor:
    """Each of the `columns` `(batch, sample, sample)` with mean 0, and its change over time multiplied."""
    samples = int(columns.shape[1])
    by_frame = columns.reshape(-1, span, samples // span, samples)
    still = by_frame.mean(1, keepdim=True)
    return (motion_gain * (by_frame - still) + (still - still.mean(2, keepdim=True))).reshape(-1, samples, samples)


def _coefficients(values: Tensor, mean_squares: Tensor, sources: Tensor) -> Tensor:
    """`(snippet, d + 2, patch)`, from each patch's `values` at the sources' samples and its mean square."""
    linear = torch.cat([torch.ones_like(sources[:, :1]), sources], dim=1) / int(sources.shape[2]) @ values
    residual = mean_squares - (linear * linear).sum(1, keepdim=True)
    return torch.cat([linear, functional.relu(residual)], dim=1)


def project(image: Tensor, patches: Tensor, sources: Tensor, size: int) -> Decomposition:
    """The canonical forms of `image`'s `patches` over white `sources`."""
    batch, channels, x, y, length = image.shape
    components, samples = int(sources.shape[1]), int(sources.shape[2])
    span = samples // (size * size)
    coefficients = _coefficients(patches, (patches * patches).mean(1, keepdim=True), sources)
    by_frame = sources.reshape(-1, components, span, size, size).transpose(1, 2)
    return Decomposition(
        coefficients.reshape(batch, -1, components + 2, int(channels), x // size, y // size),
        by_frame.reshape(batch, -1, components, size, size)[:, :length],
    )


def to_snippets(image: Tensor, span: int) -> Tensor:
    """`(batch * snippet, span, channel * x, y)`. The last frame fills up the last snippet."""
    _, channels, x, y, _ = image.shape
    return whole_snippets(image, span).permute(0, 4, 1, 2, 3).reshape(-1, span, channels * x, y)


def find_temporal_sources(snippets: Tensor, size: int, components: int) -> Tensor:
    """Whitened sources `(batch * snippet, d, span)` of the change over time of the patches' means."""
    means = functional.avg_pool2d(snippets, size).flatten(2)
    change = means - means.mean(1, keepdim=True)
    # In a still snippet the change is rounding error. A little noise outweighs that, so the sources stay white.
    noise = 1e-6 * (means[:, :1] @ means[:, :1].transpose(1, 2))
    identity = torch.eye(int(means.shape[1]), dtype=means.dtype, device=means.device)
    return principal_sources(change @ change.transpose(1, 2) + noise * identity, components)


def project_over_time(image: Tensor, snippets: Tensor, sources: Tensor, size: int) -> Decomposition:
    """`project`, for sources that are the same all over the patch. So the patches need not be cut out."""
    batch, channels, x, y, length = image.shape
    components = int(sources.shape[1])
    means = functional.avg_pool2d(snippets, size).flatten(2)
    mean_squares = functional.avg_pool2d((snippets * snippets).mean(1, keepdim=True), size).flatten(2)
    by_frame = sources.transpose(1, 2).reshape(batch, -1, components, 1, 1)[:, :length]
    return Decomposition(
        _coefficients(means, mean_squares, sources).reshape(
            batch, -1, components + 2, int(channels), x // size, y // size
        ),
        by_frame.expand(-1, -1, -1, size, size),
    )


def reconstruct(decomposition: Decomposition, span: int) -> Tensor:
    """The sequence `(batch, channel, x, y, time)` that the forms describe, without their residual."""
    coefficients, sources = decomposition
    by_frame = coefficients[:, torch.arange(sources.shape[1], device=sources.device) // span, :-1]
    with_constant = torch.cat([torch.ones_like(sources[:, :, :1]), sources], dim=2)
    return torch.einsum("btkcxy,btkij->bcxiyjt", by_frame, with_constant).flatten(4, 5).flatten(2, 3)
