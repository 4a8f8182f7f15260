"""One scale of MSUNet: a statistical DownTube, mixing, and an ordinary UpTube."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from custom_networks.blocks.canonical import CanonicalForm, StatisticalConvBlock, statistical_max_pool
from custom_networks.blocks.convolution import UpBlock
from custom_networks.blocks.frames import flat_index
from custom_networks.ica.decomposition import Decomposition


def as_form(coefficients: Tensor) -> CanonicalForm:
    """The `coefficients` of a `Decomposition` as a feature map."""
    maps = coefficients.flatten(0, 1).flatten(1, 2).split(int(coefficients.shape[3]), dim=1)
    terms = [term.clone(memory_format=torch.channels_last) for term in maps]
    return CanonicalForm(terms[0], terms[1:-1], terms[-1])


class _DownBlock(nn.Module):
    """Halves the size, by max pooling or by a stride."""

    def __init__(self, in_channels: int, out_channels: int, pools: bool, cheap_moments: bool) -> None:
        super().__init__()
        self.pools = pools
        self.first = StatisticalConvBlock(in_channels, out_channels, 1 if pools else 2, cheap_moments)
        self.second = StatisticalConvBlock(out_channels, out_channels, 1, cheap_moments)

    def forward(self, form: CanonicalForm) -> CanonicalForm:
        return self.second(self.first(statistical_max_pool(form) if self.pools else form))


class DownTube(nn.Module):
    """Encodes each snippet once, in canonical form. Returns every block's output, the centre block's last.

    The centre block begins with max pooling, unless with `cheap_moments`.
    """

    def __init__(self, in_channels: int, channels: Sequence[int], cheap_moments: bool = False) -> None:
        super().__init__()
        centre = len(channels) - 1
        self.blocks = nn.ModuleList(
            _DownBlock(narrow, wide, pools=level == centre and not cheap_moments, cheap_moments=cheap_moments)
            for level, (narrow, wide) in enumerate(pairwise([in_channels, *channels]))
        )

    def forward(self, form: CanonicalForm) -> list[CanonicalForm]:
        levels: list[CanonicalForm] = []
        for block in self.blocks:
            form = block(form)
            levels.append(form)
        return levels


def anchor_maps(form: CanonicalForm, at: float) -> Tensor:
    """The features where all sources are 0, then where each alone is `at`: `((1 + d) * snippet, channel, x, y)`.

    Any frame's features are a weighted mean of these, and stay so through convolutions and their biases.
    """
    return torch.cat([form.mean] + [form.mean + at * loading for loading in form.loadings])


def mixing_weights(sources: Tensor, frames: Tensor, span: int, snippets: int, at: float) -> Tensor:
    """The weight `(image, (1 + d) * snippet)` of each of the `anchor_maps` in each of the `frames`."""
    # A feature covers whole patches, so it takes the sources' mean over the patch.
    values = sources.flatten(0, 1).mean((2, 3)).index_select(0, flat_index(frames, sources.shape[1])) / at
    weights = torch.cat([1 - values.sum(1, keepdim=True), values], dim=1)
    own_snippet = flat_index(torch.div(frames, span, rounding_mode="floor"), snippets)
    is_own = own_snippet.reshape(-1, 1, 1) == torch.arange(frames.shape[0] * snippets, device=frames.device)
    return (weights.unsqueeze(2) * is_own).flatten(1)


def mix(anchors: Tensor, weights: Tensor) -> Tensor:
    """Features `(image, channel, x, y)`: the form of each image's snippet, at that image's sources."""
    _, channels, x, y = anchors.shape
    features = (weights.to(anchors.dtype) @ anchors.flatten(1)).reshape(-1, int(channels), x, y)
    return features.contiguous(memory_format=torch.channels_last)


class UpTube(nn.Module):
    """Decodes mixed features frame by frame, and enlarges the result by `zoom`."""

    def __init__(self, channels: Sequence[int], out_channels: int, zoom: int) -> None:
        super().__init__()
        self.blocks: Any = nn.ModuleList(UpBlock(deep, skip) for deep, skip in pairwise(channels[::-1]))
        same = zoom == 1 and channels[0] == out_channels
        self.out = nn.Identity() if same else nn.ConvTranspose2d(channels[0], out_channels, zoom, stride=zoom)

    def forward(self, levels: list[Tensor]) -> Tensor:
        features = levels[-1]
        for index, block in enumerate(self.blocks):
            features = block(features, levels[-2 - index])
        return self.out(features)

    def mixing_late(self, anchors: list[Tensor], weights: Tensor) -> Tensor:
        """`forward` of the mixed `anchors`, outside training. All before the first ReLU is done once a snippet."""
        features = anchors[-1]
        for index, block in enumerate(self.blocks):
            skip = anchors[-2 - index]
            if index == 0:
                merged = block.merge[0](torch.cat([skip, block.up(features)], dim=1))
                features = functional.relu(mix(block.merge[1](merged), weights))
            else:
                features = block(features, mix(skip, weights))
        return self.out(features)


class Tube(nn.Module):
    """From the canonical forms of one patch size to features of single frames, at a quarter of the image's size."""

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
        self.span = span
        # Sources seldom exceed this, so mixing does not magnify the anchors' rounding errors.
        self.anchor_at = 2.0
        self.down = DownTube(in_channels, channels, cheap_moments)
        self.up = UpTube(channels, out_channels, zoom=patch_size // 2)

    def forward(self, decomposition: Decomposition, frames: Tensor) -> Tensor:
        coefficients, sources = decomposition
        levels = self.down(as_form(coefficients))
        anchors = [anchor_maps(form, self.anchor_at) for form in levels]
        weights = mixing_weights(sources, frames, self.span, coefficients.shape[1], self.anchor_at)
        if self.training or len(anchors) == 1:
            return self.up([mix(level, weights) for level in anchors])
        return self.up.mixing_late(anchors, weights)
