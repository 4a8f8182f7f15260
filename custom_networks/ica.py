"""Batched FastICA. Signals are `(batch, signal, sample)`; sources are `(batch, component, sample)`."""

import torch
from torch import Tensor
from torch.nn import functional


def whiten(signals: Tensor, components: int, squarings: int = 5) -> Tensor:
    """Uncorrelated sources of mean 0 and variance 1 that span the signals' principal subspace.

    Each is found by squaring the Gram matrix a fixed number of times, and is then projected out of it. Unlike `eigh`
    this exports to ONNX and cannot fail. A source that the signals have no variance left for may be zero.
    """
    samples = signals.shape[2]
    centred = signals - signals.mean(2, keepdim=True)
    gram = centred.transpose(1, 2) @ centred
    steps = torch.arange(samples, device=signals.device).to(signals.dtype)
    # The constant direction comes first, so that every source is orthogonal to it.
    basis = functional.normalize(torch.ones_like(gram[:, :1]), dim=2)
    for component in range(components):
        power = gram
        for _ in range(squarings):
            power = functional.normalize(power.flatten(1), dim=1, eps=1e-18).reshape_as(gram)
            power = power @ power
        # A chirp is a start that no regular pattern is orthogonal to.
        direction = torch.cos(steps * steps * (0.7 + component)).reshape(1, 1, -1) @ power
        for _ in range(2):  # twice, because the first leaves rounding errors as large as a weak source
            direction = functional.normalize(direction - direction @ basis.transpose(1, 2) @ basis, dim=2, eps=1e-6)
        basis = torch.cat([basis, direction], dim=1)
        gram = gram - gram @ direction.transpose(1, 2) @ direction
        gram = gram - direction.transpose(1, 2) @ (direction @ gram)
    return basis[:, 1:] * samples**0.5


def unmixing_rotation(white: Tensor, max_iterations: int = 200, tolerance: float = 1e-5) -> Tensor:
    """The rotation `(batch, component, component)` that makes whitened sources most independent.

    This is Hyvärinen's symmetric fixed-point iteration with the log-cosh contrast. Every iterate is orthogonal, so one
    that has not converged still gives white sources.
    """
    batch, components, samples = white.shape
    rotation = torch.eye(components, dtype=white.dtype, device=white.device).expand(batch, -1, -1)
    for _ in range(max_iterations):
        contrast = torch.tanh(rotation @ white)
        update = contrast @ white.mT / samples - (1 - contrast**2).mean(2, keepdim=True) * rotation
        left, _, right = torch.linalg.svd(update)
        rotation, previous = left @ right, rotation
        if (1 - (rotation * previous).sum(2).abs()).max() < tolerance:
            break
    return rotation


def fast_ica(signals: Tensor, components: int) -> Tensor:
    """Independent sources of mean 0 and variance 1, in arbitrary order and sign."""
    white = whiten(signals, components)
    return unmixing_rotation(white) @ white
