"""Lets a network see beyond its own slice and clip: the slices on either side, and the mean over the whole cycle."""

import torch
from torch import Tensor, nn

from custom_networks.blocks.convolution import DoubleConv
from custom_networks.blocks.frames import to_images
from custom_networks.blocks.selection import chosen

# The previous slice, the next slice and the cycle's mean.
CONTEXT_IMAGES = 3


def with_context(image: Tensor, frames: Tensor | None, context: Tensor | None) -> Tensor:
    """The chosen `frames` as flat images, each followed by its context along the channels.

    `context` is `(batch, 3 * channel, x, y, k)`. Without it, a slice is its own neighbour and the clip is the cycle.
    """
    length = image.shape[4]
    own = chosen(to_images(image), frames, length)
    if context is not None:
        return torch.cat([own, to_images(context)], dim=1)
    mean = chosen(to_images(image.mean(4, keepdim=True).expand_as(image)), frames, length)
    return torch.cat([own, own, own, mean], dim=1)


class ContextEncoder(nn.Module):
    """Encodes what `with_context` returns, at `2 * patch_size` times less than the image's size.

    It reads pixels and not the neighbours' features, so that slices can still be segmented one at a time.
    """

    def __init__(self, in_channels: int, out_channels: int, patch_size: int) -> None:
        super().__init__()
        width = max(out_channels // 2, 1)
        self.patches = nn.Sequential(
            nn.Conv2d((1 + CONTEXT_IMAGES) * in_channels, width, patch_size, stride=patch_size, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
        )
        self.convs = DoubleConv(width, out_channels, stride=2)

    def forward(self, images: Tensor) -> Tensor:
        return self.convs(self.patches(images.contiguous(memory_format=torch.channels_last)))
