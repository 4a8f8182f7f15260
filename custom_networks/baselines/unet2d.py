"""The 2D U-Net that both papers compare with."""

from collections.abc import Sequence

from torch import Tensor

from custom_networks.blocks.backbone import PAPER_CHANNELS, Backbone
from custom_networks.blocks.frames import check_size, to_images
from custom_networks.blocks.selection import chosen
from custom_networks.blocks.settings import constructor_settings


class UNet2D(Backbone):
    """Segments each frame on its own. Arguments and call are as for `TMEMUNet`."""

    def __init__(
        self, in_channels: int = 1, out_channels: int = 4, channels: Sequence[int] = PAPER_CHANNELS, patch_size: int = 1
    ) -> None:
        super().__init__(in_channels, out_channels, channels, patch_size)
        self.settings = constructor_settings(UNet2D, locals())

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        check_size(image, self.size_multiple)
        skips = self.encode(chosen(to_images(image), frames, image.shape[4]), 1)
        return self.decode(self.bottleneck(skips[-1]), skips, image.shape[0])
