"""MSUNet: encodes a snippet of frames once, as distributions, and decodes each frame."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from custom_networks.blocks.context import ContextEncoder, with_context
from custom_networks.blocks.convolution import ConvBlock, DoubleConv, PatchHead, PatchStem, UpBlock
from custom_networks.blocks.frames import check_size, to_images, to_sequence
from custom_networks.blocks.presence import BaseDistanceHead, PresenceHead, as_output
from custom_networks.blocks.selection import chosen, frames_or_all
from custom_networks.blocks.settings import constructor_settings
from custom_networks.blocks.tubes import Tube
from custom_networks.ica.decomposition import (
    Decomposition,
    find_sources,
    find_temporal_sources,
    project,
    project_over_time,
    to_patches,
    to_snippets,
)


class FinalEvaluator(nn.Module):
    """Joins the scales, and a shallow look at the frame itself, into logits.

    That look restores what the residual term only summarises. Without it, contours move in steps between snippets.
    """

    def __init__(self, in_channels: int, out_channels: int, tube_channels: int, channels: Sequence[int]) -> None:
        super().__init__()
        fine, coarse = channels
        self.fine = nn.Sequential(PatchStem(2), ConvBlock(4 * in_channels, fine))
        self.coarse = DoubleConv(fine, coarse, stride=2)
        self.join = DoubleConv(coarse + tube_channels, coarse)
        self.up = UpBlock(coarse, fine)
        self.head = PatchHead(fine, out_channels, 2, kernel_size=3)

    def forward(self, images: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the joined features at a quarter of the image's size."""
        fine = self.fine(images)
        joined = self.join(torch.cat([self.coarse(fine), scales], dim=1))
        return self.head(self.up(joined, fine)), joined


class MSUNet(nn.Module):
    """Wang et al., "MSU-Net: Multiscale Statistical U-Net for Real-time 3D Cardiac MRI Video Segmentation" (2019).

    Args:
        patch_sizes: an even n for each scale.
        channels: for each scale, the widths of its DownTube's blocks, each of which halves the size.
        components: d, the number of sources. The compression ratio is d / (n * n * span).
        span: frames in a snippet; the paper has 5 and 10.
        motion_gain: how much more change over time counts than spatial detail when sources are found.
        tube_channels: width of each UpTube's output.
        evaluator_channels: the final evaluator's widths at a half and a quarter of the image's size.
        context: the final evaluator also reads the neighbouring slices and the cycle's mean.
        presence: also say how far each image belongs to each ventricle.
        base_distance: with `presence`, also say how far each image lies below each ventricle's base.
        temporal_sources: sources vary only over time, and all scales share them. Detail inside a patch is left to the
            residual, and `motion_gain` has no effect.
        cheap_moments: the DownTubes use `logistic_relu`, and a stride in place of max pooling.
    """

    # The ablations exchange these parts.
    _tube: Callable[..., nn.Module] = Tube
    _evaluator: Callable[..., nn.Module] = FinalEvaluator

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 4,
        patch_sizes: Sequence[int] = (2, 4),
        channels: Sequence[Sequence[int]] = ((16, 48, 96), (32, 64)),
        components: int = 2,
        span: int = 5,
        motion_gain: float = 6.0,
        tube_channels: int = 16,
        evaluator_channels: Sequence[int] = (16, 32),
        context: bool = False,
        presence: bool = False,
        base_distance: bool = False,
        temporal_sources: bool = False,
        cheap_moments: bool = False,
    ) -> None:
        super().__init__()
        self.settings = constructor_settings(MSUNet, locals())
        if len(patch_sizes) != len(channels) or any(size % 2 for size in patch_sizes):
            raise ValueError(f"expected one even patch size for each list of channels, got {patch_sizes}, {channels}")
        scales = list(zip(patch_sizes, channels, strict=True))
        self.patch_sizes, self.components, self.span = list(patch_sizes), components, span
        self.motion_gain, self.temporal_sources = float(motion_gain), temporal_sources
        self.size_multiple = math.lcm(*(size * 2 ** len(widths) for size, widths in scales))
        self.tubes = nn.ModuleList(
            self._tube(in_channels, tube_channels, widths, size, span, cheap_moments) for size, widths in scales
        )
        joined, coarse = tube_channels * len(scales), evaluator_channels[1]
        self.evaluator = self._evaluator(in_channels, out_channels, joined, evaluator_channels)
        self.context = None
        if context:
            encoder = ContextEncoder(in_channels, coarse, patch_size=4)
            self.context = nn.Sequential(encoder, nn.ConvTranspose2d(coarse, joined, 2, stride=2))
        self.presence = PresenceHead(coarse, [coarse, 2 * coarse]) if presence else None
        self.base_distance = BaseDistanceHead(joined, [coarse, 2 * coarse], stride=2) if base_distance else None

    def forward(
        self,
        image: Tensor,
        frames: Tensor | None = None,
        image_forms: list[Decomposition] | None = None,
        context: Tensor | None = None,
    ) -> Tensor:
        """Logits `(batch, class, x, y, time)` for `image` `(batch, channel, x, y, time)`.

        With `frames` `(batch, k)`, only those are decoded and returned; the others give context in time. `image_forms`
        is what `FastICA` makes of the image. Without it the network whitens the image itself, so an export stands
        alone. `context` is as for `with_context`.
        """
        logits, presence = self.contours_and_presence(image, frames, image_forms, context)
        return as_output(logits, presence, self.training)

    def contours_and_presence(
        self,
        image: Tensor,
        frames: Tensor | None = None,
        image_forms: list[Decomposition] | None = None,
        context: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """The logits that hold if each image belongs to both ventricles, and those `(batch, 2, time)` that it does.

        With `base_distance`, the 4 channels of `BaseDistanceHead` follow those 2.
        """
        check_size(image, self.size_multiple)
        batch, frames = image.shape[0], frames_or_all(image, frames)
        images = chosen(to_images(image), frames, image.shape[4])
        own_slice = torch.cat(self._run_tubes(image, frames, image_forms), dim=1)
        scales = own_slice
        if self.context is not None:
            scales = scales + self.context(with_context(image, frames, context))
        logits, joined = self.evaluator(images, scales)
        presence: Tensor | None = None
        if self.presence is not None:
            presence = self.presence(joined, batch)
            if self.base_distance is not None:
                presence = torch.cat([presence, self.base_distance(own_slice, batch)], dim=1)
        return to_sequence(logits, batch), presence

    def _run_tubes(self, image: Tensor, frames: Tensor, image_forms: list[Decomposition] | None) -> list[Tensor]:
        if image_forms is None:
            image_forms = self._decompose(image)
        scales: list[Tensor] = []
        for index, tube in enumerate(self.tubes):
            scales.append(tube(image_forms[index], frames))
        return scales

    def _decompose(self, image: Tensor) -> list[Decomposition]:
        if self.temporal_sources:
            snippets = to_snippets(image, self.span)
            sources = find_temporal_sources(snippets, max(self.patch_sizes), self.components)
            return [project_over_time(image, snippets, sources, size) for size in self.patch_sizes]
        forms: list[Decomposition] = []
        for size in self.patch_sizes:
            patches = to_patches(image, size, self.span)
            sources = find_sources(patches, self.components, self.span, self.motion_gain)
            forms.append(project(image, patches, sources, size))
        return forms
