"""The recurrent U-Net (RFCN) as the TMEM paper uses it: a convolutional GRU runs along time in the bottleneck."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from custom_networks.blocks.backbone import PAPER_CHANNELS, Backbone
from custom_networks.blocks.frames import check_size, to_images
from custom_networks.blocks.selection import chosen, frames_or_all, whole_snippets
from custom_networks.blocks.settings import constructor_settings


class ConvGRU(nn.Module):
    """A GRU of 3 x 3 convolutions over flat images. Its state starts from zero every `span` frames."""

    def __init__(self, channels: int, span: int) -> None:
        super().__init__()
        self.span = span
        self.gates = nn.Conv2d(2 * channels, 2 * channels, 3, padding=1)
        self.candidate = nn.Conv2d(2 * channels, channels, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        state = torch.zeros_like(features[:: self.span])
        states: list[Tensor] = []
        for step in range(self.span):
            frame = features[step :: self.span]
            update, reset = torch.sigmoid(self.gates(torch.cat([frame, state], dim=1))).chunk(2, dim=1)
            candidate = torch.tanh(self.candidate(torch.cat([frame, reset * state], dim=1)))
            state = state + update * (candidate - state)
            states.append(state)
        return torch.stack(states, dim=1).flatten(0, 1)


class RecurrentUNet(Backbone):
    """Takes a sequence in snippets of `span` frames, so that it never runs for longer than it did in training.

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
        super().__init__(in_channels, out_channels, channels, patch_size)
        self.settings = constructor_settings(RecurrentUNet, locals())
        self.span, self.recurrence = span, ConvGRU(channels[-1], span)

    def forward(self, image: Tensor, frames: Tensor | None = None) -> Tensor:
        check_size(image, self.size_multiple)
        wanted, filled = frames_or_all(image, frames), whole_snippets(image, self.span)
        length = filled.shape[4]
        skips = self.encode(to_images(filled), length)
        states = chosen(self.recurrence(self.bottleneck(skips[-1])), wanted, length)
        return self.decode(states, [chosen(skip, wanted, length) for skip in skips], image.shape[0])
