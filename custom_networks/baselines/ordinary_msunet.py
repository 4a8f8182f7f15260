"""MSUNet without the statistical path: ordinary layers of the same widths encode every frame."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from custom_networks.blocks.convolution import DoubleConv, PatchStem
from custom_networks.blocks.frames import to_images
from custom_networks.blocks.selection import chosen
from custom_networks.blocks.tubes import UpTube
from custom_networks.ica.decomposition import Decomposition
from custom_networks.msunet import MSUNet


class _OrdinaryTube(nn.Module):
    """Built as `Tube` is. It reads the pixels of each patch, so it has no use for `span`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        channels: Sequence[int],
        patch_size: int,
        span: int,
        cheap_moments: bool,
    ) -> None:
        super().__init__()
        self.stem = PatchStem(patch_size)
        *outer, centre = pairwise([in_channels * patch_size**2, *channels])
        self.down = nn.ModuleList(DoubleConv(narrow, wide, stride=2) for narrow, wide in outer)
        pooled = nn.Sequential(nn.MaxPool2d(2), DoubleConv(*centre))
        self.down.append(DoubleConv(*centre, stride=2) if cheap_moments else pooled)
        self.up = UpTube(channels, out_channels, zoom=patch_size // 2)

    def forward(self, images: Tensor) -> Tensor:
        features = self.stem(images)
        levels: list[Tensor] = []
        for block in self.down:
            features = block(features)
            levels.append(features)
        return self.up(levels)


class OrdinaryMSUNet(MSUNet):
    """Segments each frame on its own. It takes `MSUNet`'s arguments so that it fits the same bundle."""

    _tube = _OrdinaryTube

    def _run_tubes(self, image: Tensor, frames: Tensor, image_forms: list[Decomposition] | None) -> list[Tensor]:
        images = chosen(to_images(image), frames, image.shape[4])
        return [tube(images) for tube in self.tubes]
