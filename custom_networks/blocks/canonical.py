"""Canonical forms `D = a0 + sum_k a_k X_k + a_r R`, and the layers that keep a feature map in that form.

The sources `X_k` are shared by a whole snippet; `R` is independent from pixel to pixel. All have mean 0 and variance 1.
After Wang et al., "MSU-Net: Multiscale Statistical U-Net for Real-time 3D Cardiac MRI Video Segmentation" (2019).
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class CanonicalForm(NamedTuple):
    """A random feature map. Every tensor is `(snippet, channel, x, y)`."""

    mean: Tensor
    """`a0`."""
    loadings: list[Tensor]
    """`a_k`, one for each source."""
    residual_variance: Tensor
    """`a_r` squared."""


def shared_variance(loadings: list[Tensor]) -> Tensor:
    """The part of a form's variance that the sources explain."""
    total = loadings[0] ** 2
    for loading in loadings[1:]:
        total = loading**2 + total
    return total


def _rectify(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For a Gaussian `D`: `P(D > 0)`, the mean of `max(D, 0)`, and its variance less `P(D > 0) * variance`."""
    spread = (variance + 1e-6) ** 0.5
    z = mean / spread
    tightness = torch.erf(z * math.sqrt(0.5)) * 0.5 + 0.5
    # The floor keeps the exponential clear of denormal numbers, which are slow.
    density = torch.exp((z**2 * -0.5).clamp(-30.0, 0.0)) * (2 * math.pi) ** -0.5
    rectified = density * spread + mean * tightness
    return tightness, rectified, rectified * (mean - rectified)


def statistical_relu(form: CanonicalForm) -> CanonicalForm:
    """`statistical_max` with zero."""
    shared = shared_variance(form.loadings)
    tightness, mean, excess = _rectify(form.mean, shared + form.residual_variance)
    residual = ((1 - tightness) * shared + form.residual_variance) * tightness + excess
    return CanonicalForm(mean, [tightness * loading for loading in form.loadings], functional.relu(residual))


def logistic_relu(form: CanonicalForm) -> CanonicalForm:
    """`statistical_relu` in half the steps: `D` is taken as logistic, and the bend at zero adds no variance."""
    # With this scale, the logistic distribution lies within 0.01 of the normal one.
    scale = (shared_variance(form.loadings) + form.residual_variance + 1e-6) ** 0.5 * (1 / 1.702)
    # The floor keeps the exponentials clear of denormal numbers, which are slow.
    z = (form.mean / scale).clamp(min=-30.0)
    tightness = torch.sigmoid(z)
    loadings = [tightness * loading for loading in form.loadings]
    return CanonicalForm(functional.softplus(z) * scale, loadings, tightness * form.residual_variance)


def statistical_max(a: CanonicalForm, b: CanonicalForm) -> CanonicalForm:
    """The form with the mean, variance and covariances of `max(A, B)` (Clark, 1961)."""
    gaps = [a.loadings[k] - b.loadings[k] for k in range(len(a.loadings))]
    gap_variance = shared_variance(gaps) + a.residual_variance + b.residual_variance
    tightness, gain, excess = _rectify(a.mean - b.mean, gap_variance)
    loadings = [b.loadings[k] + tightness * gaps[k] for k in range(len(gaps))]
    variance_a = shared_variance(a.loadings) + a.residual_variance
    variance_b = shared_variance(b.loadings) + b.residual_variance
    variance = variance_b + tightness * (variance_a - variance_b) + excess
    return CanonicalForm(b.mean + gain, loadings, functional.relu(variance - shared_variance(loadings)))


def _every_other(form: CanonicalForm, axis: int, start: int) -> CanonicalForm:
    terms = [form.mean, form.residual_variance] + form.loadings  # noqa: RUF005 (TorchScript cannot unpack)
    halves = [term[:, :, start::2] if axis == 2 else term[:, :, :, start::2] for term in terms]
    return CanonicalForm(halves[0], halves[2:], halves[1])


def statistical_max_pool(form: CanonicalForm) -> CanonicalForm:
    """2 x 2 max pooling, one axis after the other."""
    for axis in (3, 2):
        form = statistical_max(_every_other(form, axis, 0), _every_other(form, axis, 1))
    return form


class StatisticalConv(nn.Module):
    """A 3 x 3 convolution: the kernel on `a0` and each `a_k`, the bias on `a0`, the squared kernel on `a_r` squared."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, bias: bool = True) -> None:
        super().__init__()
        self.conv = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=bias)

    def forward(self, form: CanonicalForm) -> CanonicalForm:
        kernel, stride = self.conv.weight, self.conv.stride
        return CanonicalForm(
            self.conv(form.mean),
            [functional.conv2d(loading, kernel, None, stride, 1) for loading in form.loadings],
            functional.conv2d(form.residual_variance, kernel * kernel, None, stride, 1),
        )


class StatisticalBatchNorm(nn.Module):
    """Batch norm of what the forms describe: mean `E[a0]`, variance `Var[a0] + E[var D]`."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int, momentum: float = 0.1, eps: float = 1e-5) -> None:
        super().__init__()
        self.momentum, self.eps = momentum, eps
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, form: CanonicalForm) -> CanonicalForm:
        mean, variance = self.running_mean, self.running_var
        if self.training:
            mean = form.mean.mean((0, 2, 3), dtype=torch.float32)
            squares = form.mean * form.mean + shared_variance(form.loadings) + form.residual_variance
            variance = functional.relu(squares.mean((0, 2, 3), dtype=torch.float32) - mean * mean)
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(variance.detach(), self.momentum)
        gain = self.weight * torch.rsqrt(variance + self.eps)
        scale = gain.reshape(1, -1, 1, 1).to(form.mean.dtype)
        shift = (self.bias - mean * gain).reshape(1, -1, 1, 1).to(form.mean.dtype)
        loadings = [loading * scale for loading in form.loadings]
        return CanonicalForm(form.mean * scale + shift, loadings, form.residual_variance * (scale * scale))


class StatisticalConvBlock(nn.Module):
    """Statistical convolution, batch norm and ReLU."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1, cheap_moments: bool = False) -> None:
        super().__init__()
        self.cheap_moments = cheap_moments
        self.conv = StatisticalConv(in_channels, out_channels, stride, bias=False)
        self.norm = StatisticalBatchNorm(out_channels)

    def forward(self, form: CanonicalForm) -> CanonicalForm:
        form = self.norm(self.conv(form))
        return logistic_relu(form) if self.cheap_moments else statistical_relu(form)
