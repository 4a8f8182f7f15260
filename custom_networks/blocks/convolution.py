"""Ordinary 2D blocks that both networks use."""

import torch
from torch import Tensor, nn


class ConvBlock(nn.Sequential):
    """A 3 x 3 convolution, batch norm and ReLU."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__(
            nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
        )


class DoubleConv(nn.Sequential):
    """Two `ConvBlock`s; the first has the stride."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__(ConvBlock(in_channels, out_channels, stride), ConvBlock(out_channels, out_channels))


class UpBlock(nn.Module):
    """Doubles the size by a transposed convolution and merges a skip of `out_channels`."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(in_channels, out_channels, 2, stride=2)
        self.merge = ConvBlock(2 * out_channels, out_channels)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        return self.merge(torch.cat([skip, self.up(features)], dim=1))


class PatchStem(nn.Module):
    """Folds each `size` x `size` patch into channels: thin layers at full resolution are bound by memory."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.fold = nn.PixelUnshuffle(size)

    def forward(self, images: Tensor) -> Tensor:
        return self.fold(images).contiguous(memory_format=torch.channels_last)


class PatchHead(nn.Sequential):
    """Class scores for each pixel of a `size` x `size` patch, unfolded to full resolution."""

    def __init__(self, in_channels: int, out_channels: int, size: int, kernel_size: int = 1) -> None:
        super().__init__(
            nn.Conv2d(in_channels, out_channels * size**2, kernel_size, padding=kernel_size // 2),
            nn.PixelShuffle(size),
        )
