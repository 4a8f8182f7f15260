"""The 2D U-Net on which the TMEM paper builds its own network and most of those that it compares with."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from custom_networks.blocks.convolution import DoubleConv, PatchHead, PatchStem
from custom_networks.blocks.frames import to_sequence

PAPER_CHANNELS = (32, 64, 128, 256, 512)


class _Timeless(nn.Module):
    def forward(self, features: Tensor, length: int) -> Tensor:
        return features


class _EncoderLevel(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, pool: bool, temporal: nn.Module) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(2) if pool else nn.Identity()
        self.convs = DoubleConv(in_channels, out_channels)
        self.temporal = temporal

    def forward(self, features: Tensor, length: int) -> Tensor:
        return self.temporal(self.convs(self.pool(features)), length)


class Backbone(nn.Module):
    """Two convolutions a level, max pooling, and upsampling without parameters. It works on flat images.

    Each of the `temporal_levels` ends in the module that `temporal` makes for its width.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        channels: Sequence[int],
        patch_size: int,
        temporal_levels: Sequence[int] = (),
        temporal: Callable[[int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        levels = range(len(channels) - 1)
        if not set(temporal_levels) <= set(levels):
            raise ValueError(f"temporal_levels must be among {list(levels)}, got {list(temporal_levels)}")
        self.size_multiple = patch_size * 2 ** (len(levels) - 1)
        self.stem = PatchStem(patch_size)
        self.encoder = nn.ModuleList()
        for level, (narrow, wide) in enumerate(pairwise([in_channels * patch_size**2, *channels[:-1]])):
            ending = temporal(wide) if temporal and level in temporal_levels else _Timeless()
            self.encoder.append(_EncoderLevel(narrow, wide, level > 0, ending))
        self.bottleneck = nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), DoubleConv(channels[-2], channels[-1]))
        self.decoder = nn.ModuleList(DoubleConv(deep + skip, skip) for deep, skip in pairwise(channels[::-1]))
        self.head = PatchHead(channels[0], out_channels, patch_size)

    def encode(self, images: Tensor, length: int) -> list[Tensor]:
        """The features of each level above the bottleneck, for sequences of `length`."""
        features = self.stem(images)
        skips: list[Tensor] = []
        for level in self.encoder:
            features = level(features, length)
            skips.append(features)
        return skips

    def expand(self, features: Tensor, skips: list[Tensor]) -> list[Tensor]:
        """The decoder's features at each level, the coarsest first, from the bottleneck's `features`."""
        levels: list[Tensor] = []
        for index, block in enumerate(self.decoder):
            skip = skips[-1 - index]
            features = block(torch.cat([skip, functional.interpolate(features, skip.shape[2:])], dim=1))
            levels.append(features)
        return levels

    def decode(self, features: Tensor, skips: list[Tensor], batch: int) -> Tensor:
        """Logits `(batch, class, x, y, time)` from the bottleneck's `features`."""
        return to_sequence(self.head(self.expand(features, skips)[-1]), batch)
