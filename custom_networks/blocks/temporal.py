"""The temporal blocks of Wu et al., "Cardiac MR Image Sequence Segmentation with Temporal Motion Encoding" (2020).

Each maps flat images `(batch * time, channel, x, y)` to the same shape. `padding` says what lies beyond the ends of a
sequence: "zeros", as in the paper, or "replicate", under which a single frame equals a cine that does not move.
"""

import torch
from torch import Tensor, nn

from custom_networks.blocks.convolution import ConvBlock
from custom_networks.blocks.frames import flat_index, take


def _replicates(padding: str) -> bool:
    if padding not in ("zeros", "replicate"):
        raise ValueError(f"temporal padding must be 'zeros' or 'replicate', got {padding!r}")
    return padding == "replicate"


def _neighbours(features: Tensor, length: int, step: int) -> Tensor:
    """Each frame's neighbour `step` later; the ends stand in for what lies beyond them."""
    positions = (torch.arange(length, device=features.device) + step).clamp(0, length - 1)
    return take(features, flat_index(positions.expand(features.shape[0] // length, -1), length))


def _has_neighbour(features: Tensor, length: int, step: int) -> Tensor:
    positions = torch.arange(features.shape[0], device=features.device) % length + step
    return ((positions >= 0) & (positions < length)).reshape(-1, 1, 1, 1)


def with_neighbours(features: Tensor, length: int, replicate: bool) -> Tensor:
    """The previous, own and next frame's channels side by side, so that a 2D convolution of them spans time too."""
    before, after = _neighbours(features, length, -1), _neighbours(features, length, 1)
    if not replicate:
        before, after = before * _has_neighbour(features, length, -1), after * _has_neighbour(features, length, 1)
    return torch.cat([before, features, after], dim=1)


class TAM(nn.Module):
    """Temporal Aggregation Module: a dense 1D convolution of size 3 along time, which starts as the identity.

    It runs as a 1 x 1 convolution over the previous, own and next frame, so that features keep their 2D layout.
    """

    def __init__(self, channels: int, padding: str = "zeros") -> None:
        super().__init__()
        self.replicate = _replicates(padding)
        self.conv = nn.Conv2d(3 * channels, channels, 1)
        with torch.no_grad():
            self.conv.weight.mul_(0.1)[:, channels : 2 * channels, 0, 0].add_(torch.eye(channels))

    def forward(self, features: Tensor, length: int) -> Tensor:
        return self.conv(with_neighbours(features, length, self.replicate))


class MEM(nn.Module):
    """Motion Encoding Module: a 2D convolution block on each frame's difference from the next."""

    def __init__(self, channels: int, padding: str = "zeros") -> None:
        super().__init__()
        self.replicate = _replicates(padding)
        self.block = ConvBlock(channels, channels)

    def forward(self, features: Tensor, length: int) -> Tensor:
        motion = self.block(features - _neighbours(features, length, 1))
        return motion if self.replicate else motion * _has_neighbour(features, length, 1)


class TMEM(nn.Module):
    """Temporal Motion Encoding Module: `TAM(F) + MEM(F)`. Without TAM, `F` itself takes its place."""

    def __init__(self, channels: int, tam: bool = True, mem: bool = True, padding: str = "zeros") -> None:
        super().__init__()
        self.tam = TAM(channels, padding) if tam else None
        self.mem = MEM(channels, padding) if mem else None

    def forward(self, features: Tensor, length: int) -> Tensor:
        fused = features
        if self.tam is not None:
            fused = self.tam(features, length)
        if self.mem is not None:
            fused = fused + self.mem(features, length)
        return fused
