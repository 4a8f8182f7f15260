"""MONAI's attention U-Net, applied to each frame of a sequence."""

from collections.abc import Sequence

from monai.networks.nets import AttentionUnet
from torch import Tensor, nn

from custom_networks.blocks.backbone import PAPER_CHANNELS
from custom_networks.blocks.convolution import PatchStem
from custom_networks.blocks.frames import check_size, to_images, to_sequence
from custom_networks.blocks.selection import chosen
from custom_networks.blocks.settings import constructor_settings


class AttentionUNet(nn.Module):
    """Segments each frame on its own. Arguments and call are as for `TMEMUNet`."""

    def __init__(
        self, in_channels: int = 1, out_channels: int = 4, channels: Sequence[int] = PAPER_CHANNELS, patch_size: int = 1
    ) -> None:
        super().__init__()
        self.settings = constructor_settings(AttentionUNet, locals())
        halvings, pixels = len(channels) - 1, patch_size**2
        self.size_multiple = patch_size * 2**halvings
        self.layers = nn.Sequential(
            PatchStem(patch_size),
            AttentionUnet(2, in_channels * pixels, out_channels * pixels, channels, strides=[2] * halvings),
            nn.PixelShuffle(patch_size),
        )

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        check_size(image, self.size_multiple)
        return to_sequence(self.layers(chosen(to_images(image), frames, image.shape[4])), image.shape[0])
