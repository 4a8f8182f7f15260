"""One scale of MSUNet: a statistical DownTube, mixing, and an ordinary UpTube."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from custom_networks.blocks.canonical import CanonicalForm, StatisticalConvBlock, statistical_max_pool
from custom_networks.blocks.convolution import UpBlock
from custom_networks.blocks.frames import flat_index
from custom_networks.ica.decomposition import Decomposition


class _DownBlock(nn.Module):
    """Halves the size, by max pooling in the centre block and by a stride elsewhere."""

    def __init__(self, in_channels: int, out_channels: int, centre: bool) -> None:
        super().__init__()
        self.centre = centre
        self.first = StatisticalConvBlock(in_channels, out_channels, stride=1 if centre else 2)
        self.second = StatisticalConvBlock(out_channels, out_channels)

    def forward(self, form: CanonicalForm) -> CanonicalForm:
        return self.second(self.first(statistical_max_pool(form) if self.centre else form))


class DownTube(nn.Module):
    """Encodes each snippet once, in canonical form. Returns every block's output, the centre block's last."""

    def __init__(self, in_channels: int, channels: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            _DownBlock(narrow, wide, centre=level == len(channels) - 1)
            for level, (narrow, wide) in enumerate(pairwise([in_channels, *channels]))
        )

    def forward(self, form: CanonicalForm) -> list[CanonicalForm]:
        levels: list[CanonicalForm] = []
        for block in self.blocks:
            form = block(form)
            levels.append(form)
        return levels


def mix(form: CanonicalForm, snippets: Tensor, sources: Tensor) -> Tensor:
    """Features `(image, channel, x, y)`: the form of each image's snippet, at its `sources` `(image, d)`."""
    _, channels, x, y = form.mean.shape
    # Whole maps as flat rows, channels last: every runtime gathers and scales those fastest.
    features = form.mean.permute(0, 2, 3, 1).flatten(1).index_select(0, snippets)
    for k, loading in enumerate(form.loadings):
        rows = loading.permute(0, 2, 3, 1).flatten(1).index_select(0, snippets)
        features = features + rows * sources[:, k : k + 1].to(rows.dtype)
    return features.reshape(-1, x, y, channels).permute(0, 3, 1, 2)


class UpTube(nn.Module):
    """Decodes mixed features frame by frame, and enlarges the result by `zoom`."""

    def __init__(self, channels: Sequence[int], out_channels: int, zoom: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(UpBlock(deep, skip) for deep, skip in pairwise(channels[::-1]))
        same = zoom == 1 and channels[0] == out_channels
        self.out = nn.Identity() if same else nn.ConvTranspose2d(channels[0], out_channels, zoom, stride=zoom)

    def forward(self, levels: list[Tensor]) -> Tensor:
        features = levels[-1]
        for index, block in enumerate(self.blocks):
            features = block(features, levels[-2 - index])
        return self.out(features)


class Tube(nn.Module):
    """From the canonical forms of one patch size to features of single frames, at a quarter of the image's size."""

    def __init__(
        self, in_channels: int, out_channels: int, channels: Sequence[int], patch_size: int, components: int, span: int
    ) -> None:
        super().__init__()
        self.components, self.span = components, span
        self.down = DownTube(in_channels, channels)
        self.up = UpTube(channels, out_channels, zoom=patch_size // 2)

    def forward(self, decomposition: Decomposition, frames: Tensor) -> Tensor:
        coefficients, sources = decomposition
        maps = coefficients.flatten(0, 1).permute(1, 0, 3, 4, 2)
        terms = [maps[k].contiguous().permute(0, 3, 1, 2) for k in range(self.components + 2)]
        levels = self.down(CanonicalForm(terms[0], terms[1:-1], terms[-1]))
        snippets = flat_index(torch.div(frames, self.span, rounding_mode="floor"), coefficients.shape[1])
        # A feature covers whole patches, so it takes the sources' mean over the patch.
        values = sources.flatten(0, 1).mean((2, 3)).index_select(0, flat_index(frames, sources.shape[1]))
        return self.up([mix(level, snippets, values) for level in levels])
