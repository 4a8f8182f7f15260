"""S3D U-Net: the TMEM paper's comparison with a separable 3D convolution in place of each of its modules."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from custom_networks.blocks.backbone import PAPER_CHANNELS, Backbone
from custom_networks.blocks.convolution import ConvBlock
from custom_networks.blocks.frames import check_size, to_images
from custom_networks.blocks.selection import chosen
from custom_networks.blocks.settings import constructor_settings
from custom_networks.blocks.temporal import TAM


class SeparableConv3d(nn.Module):
    """A 3 x 3 convolution in the plane, then one of size 3 along time, each with batch norm and ReLU."""

    def __init__(self, channels: int, padding: str) -> None:
        super().__init__()
        self.in_plane, self.along_time = ConvBlock(channels, channels), TAM(channels, padding)
        self.rectify = nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))

    def forward(self, features: Tensor, length: int) -> Tensor:
        return self.rectify(self.along_time(self.in_plane(features), length))


class S3DUNet(Backbone):
    """Arguments and call are as for `TMEMUNet`."""

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 4,
        channels: Sequence[int] = PAPER_CHANNELS,
        temporal_levels: Sequence[int] = (2, 3),
        temporal_padding: str = "zeros",
        patch_size: int = 1,
    ) -> None:
        temporal = partial(SeparableConv3d, padding=temporal_padding)
        super().__init__(in_channels, out_channels, channels, patch_size, temporal_levels, temporal)
        self.settings = constructor_settings(S3DUNet, locals())

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        check_size(image, self.size_multiple)
        length = image.shape[4]
        skips = [chosen(features, frames, length) for features in self.encode(to_images(image), length)]
        return self.decode(self.bottleneck(skips[-1]), skips, image.shape[0])
