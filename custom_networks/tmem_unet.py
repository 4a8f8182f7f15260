"""TMEM U-Net: a 2D U-Net whose encoder exchanges features between neighbouring frames."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from custom_networks.convolution import DoubleConv, PatchHead, PatchStem
from custom_networks.frames import check_size, flat_index, take, to_images, to_sequence
from custom_networks.settings import constructor_settings
from custom_networks.temporal import TMEM


class _EncoderLevel(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, pool: bool, temporal: TMEM) -> None:
        super().__init__()
        self.pool = nn.MaxPool2d(2) if pool else nn.Identity()
        self.convs = DoubleConv(in_channels, out_channels)
        self.temporal = temporal

    def forward(self, features: Tensor, length: int) -> Tensor:
        return self.temporal(self.convs(self.pool(features)), length)


class TMEMUNet(nn.Module):
    """Wu et al., "Cardiac MR Image Sequence Segmentation with Temporal Motion Encoding", ECCV Workshops 2020.

    The defaults are the paper's.

    Args:
        channels: width of each level; the last is the bottleneck.
        temporal_levels: the levels above the bottleneck, from 0, that end in a `TMEM`.
        tam, mem: switch either half of the modules off, for the paper's ablations.
        temporal_padding: "zeros" or "replicate"; see `custom_networks.temporal`.
        patch_size: the network runs on patches of this many pixels a side, folded into channels.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 4,
        channels: Sequence[int] = (32, 64, 128, 256, 512),
        temporal_levels: Sequence[int] = (2, 3),
        tam: bool = True,
        mem: bool = True,
        temporal_padding: str = "zeros",
        patch_size: int = 1,
    ) -> None:
        super().__init__()
        self.settings = constructor_settings(TMEMUNet, locals())
        levels = range(len(channels) - 1)
        if not set(temporal_levels) <= set(levels):
            raise ValueError(f"temporal_levels must be among {list(levels)}, got {list(temporal_levels)}")
        self.size_multiple = patch_size * 2 ** (len(levels) - 1)
        self.stem = PatchStem(patch_size)
        self.encoder = nn.ModuleList()
        for level, (narrow, wide) in enumerate(pairwise([in_channels * patch_size**2, *channels[:-1]])):
            chosen = level in temporal_levels
            temporal = TMEM(wide, tam and chosen, mem and chosen, temporal_padding)
            self.encoder.append(_EncoderLevel(narrow, wide, level > 0, temporal))
        self.bottleneck = nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), DoubleConv(channels[-2], channels[-1]))
        self.decoder = nn.ModuleList(DoubleConv(deep + skip, skip) for deep, skip in pairwise(channels[::-1]))
        self.head = PatchHead(channels[0], out_channels, patch_size)

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        """Logits `(batch, class, x, y, time)` for `image` `(batch, channel, x, y, time)`.

        With `frames` `(batch, k)`, only those are decoded and returned; the others give context.
        """
        check_size(image, self.size_multiple)
        length = image.shape[4]
        features = self.stem(to_images(image))
        skips: list[Tensor] = []
        for level in self.encoder:
            features = level(features, length)
            skips.append(features if frames is None else take(features, flat_index(frames, length)))
        features = self.bottleneck(skips[-1])
        for block in self.decoder:
            skip = skips.pop()
            features = block(torch.cat([skip, functional.interpolate(features, skip.shape[2:])], dim=1))
        return to_sequence(self.head(features), image.shape[0])
