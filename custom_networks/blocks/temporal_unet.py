"""A U-Net whose encoder sees all frames of a clip, and whose decoder only those that are asked for."""

from torch import Tensor

from custom_networks.blocks.backbone import Backbone
from custom_networks.blocks.frames import check_size, to_images
from custom_networks.blocks.selection import chosen


class TemporalUNet(Backbone):
    """What `TMEMUNet` and `S3DUNet` share. They differ in the module that ends the temporal levels."""

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        """Logits `(batch, class, x, y, time)` for `image` `(batch, channel, x, y, time)`.

        With `frames` `(batch, k)`, only those are decoded and returned; the others give context.
        """
        check_size(image, self.size_multiple)
        length = image.shape[4]
        skips = [chosen(features, frames, length) for features in self.encode(to_images(image), length)]
        return self.decode(self.bottleneck(skips[-1]), skips, image.shape[0])
