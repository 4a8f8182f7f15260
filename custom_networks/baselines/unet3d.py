"""The 3D U-Net as the TMEM paper uses it: time is the third axis, and is pooled like the other two."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from custom_networks.blocks.backbone import PAPER_CHANNELS
from custom_networks.blocks.convolution import ConvBlock, PatchHead, PatchStem
from custom_networks.blocks.frames import check_size, to_images, to_sequence
from custom_networks.blocks.selection import chosen, frames_or_all, whole_snippets
from custom_networks.blocks.settings import constructor_settings
from custom_networks.blocks.temporal import with_neighbours


class DoubleConv3d(nn.Module):
    """Two 3 x 3 x 3 convolutions with batch norm and ReLU, over flat images of snippets of `length`.

    They run as 2D convolutions. On a CPU, `Conv3d` in bfloat16 gave wrong gradients for snippets of two frames.
    """

    def __init__(self, in_channels: int, out_channels: int, length: int) -> None:
        super().__init__()
        self.length = length
        self.blocks = nn.ModuleList(ConvBlock(3 * width, out_channels) for width in (in_channels, out_channels))

    def forward(self, features: Tensor) -> Tensor:
        for block in self.blocks:
            features = block(with_neighbours(features, self.length, False))
        return features


def _of_each_snippet(features: Tensor, positions: Tensor, length: int) -> Tensor:
    return chosen(features, positions.expand(features.shape[0] // length, -1), length)


class MaxPool3d(nn.Module):
    """2 x 2 x 2 max pooling over flat images of snippets of `length`. An odd frame at the end is kept."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.length = length

    def forward(self, features: Tensor) -> Tensor:
        features = functional.max_pool2d(features, 2, ceil_mode=True)
        even = torch.arange(0, self.length, 2, device=features.device)
        odd = (even + 1).clamp(max=self.length - 1)
        return torch.maximum(
            _of_each_snippet(features, even, self.length), _of_each_snippet(features, odd, self.length)
        )


class _DecoderLevel(nn.Module):
    def __init__(self, deep: int, skip: int, length: int) -> None:
        super().__init__()
        self.length, self.convs = length, DoubleConv3d(deep + skip, skip, length)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        halves = torch.div(torch.arange(self.length, device=skip.device), 2, rounding_mode="floor")
        repeated = _of_each_snippet(features, halves, (self.length + 1) // 2)
        return self.convs(torch.cat([skip, functional.interpolate(repeated, skip.shape[2:])], dim=1))


class UNet3D(nn.Module):
    """Takes a sequence in snippets of `span` frames, so that it always sees as many as it did in training.

    The other arguments and the call are as for `TMEMUNet`.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 4,
        channels: Sequence[int] = PAPER_CHANNELS,
        span: int = 32,
        patch_size: int = 1,
    ) -> None:
        super().__init__()
        self.settings = constructor_settings(UNet3D, locals())
        self.span, self.size_multiple = span, patch_size * 2 ** (len(channels) - 2)
        self.stem = PatchStem(patch_size)
        lengths = [math.ceil(span / 2**level) for level in range(len(channels))]
        self.encoder = nn.ModuleList([DoubleConv3d(in_channels * patch_size**2, channels[0], span)])
        self.decoder = nn.ModuleList()
        for (narrow, wide), (long, short) in zip(pairwise(channels), pairwise(lengths), strict=True):
            self.encoder.append(nn.Sequential(MaxPool3d(long), DoubleConv3d(narrow, wide, short)))
            self.decoder.insert(0, _DecoderLevel(wide, narrow, long))
        self.head = PatchHead(channels[0], out_channels, patch_size)

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        check_size(image, self.size_multiple)
        filled = whole_snippets(image, self.span)
        features = self.stem(to_images(filled))
        skips: list[Tensor] = []
        for block in self.encoder:
            features = block(features)
            skips.append(features)
        for index, block in enumerate(self.decoder):
            features = block(features, skips[-2 - index])
        return to_sequence(self.head(chosen(features, frames_or_all(image, frames), filled.shape[4])), image.shape[0])
