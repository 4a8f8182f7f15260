"""FastICA as a MONAI transform: a sequence in, MSUNet's canonical forms out."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from monai.config import KeysCollection, NdarrayOrTensor
from monai.transforms import InvertibleTransform, MapTransform
from monai.utils import convert_to_tensor
from torch import Tensor

from custom_networks.ica.decomposition import (
    Decomposition,
    find_sources,
    find_temporal_sources,
    project,
    project_over_time,
    reconstruct,
    to_patches,
    to_snippets,
)
from custom_networks.ica.sources import unmixing_rotation


class FastICA(InvertibleTransform):
    """Decomposes `(channel, x, y, time)`, or a batch of such, into one `Decomposition` for each patch size.

    Args:
        patch_sizes, components, span, motion_gain, temporal_sources: as for `MSUNet`, which they must match.
            `components` may also be a number for each patch size, as for `PaperMSUNet`.
        rotate: also rotate the whitened sources to independence. MSUNet's output is the same either way, because
            its layers commute with the rotation and mixing undoes it.
    """

    def __init__(
        self,
        patch_sizes: Sequence[int] = (2, 4),
        components: int | Sequence[int] = 2,
        span: int = 5,
        motion_gain: float = 6.0,
        rotate: bool = False,
        temporal_sources: bool = False,
    ) -> None:
        counts = [components] * len(patch_sizes) if isinstance(components, int) else components
        if len(counts) != len(patch_sizes):
            raise ValueError(f"expected components for each of the patch sizes {patch_sizes}, got {components}")
        self._scales = list(zip(patch_sizes, counts, strict=True))
        if temporal_sources and len(set(counts)) > 1:
            raise ValueError(f"all patch sizes share the temporal sources, so expected one number, got {components}")
        for size, count in self._scales:
            samples = span if temporal_sources else size**2 * span
            if not 0 < count < samples:
                raise ValueError(f"components must be from 1 to {samples - 1}, got {count}")
        self.patch_sizes, self.components, self.span = patch_sizes, components, span
        self.motion_gain, self.rotate, self.temporal_sources = motion_gain, rotate, temporal_sources

    def __call__(self, data: NdarrayOrTensor) -> list[Decomposition]:
        image = convert_to_tensor(data, dtype=torch.float32, track_meta=False)
        if image.ndim == 4:
            return [Decomposition(coefficients[0], sources[0]) for coefficients, sources in self(image[None])]
        if self.temporal_sources:
            snippets = to_snippets(image, self.span)
            sources = self._rotated(find_temporal_sources(snippets, *max(self._scales)))
            return [project_over_time(image, snippets, sources, size) for size in self.patch_sizes]
        return [self._decompose(image, size, components) for size, components in self._scales]

    def _decompose(self, image: Tensor, size: int, components: int) -> Decomposition:
        patches = to_patches(image, size, self.span)
        sources = find_sources(patches, components, self.span, self.motion_gain)
        return project(image, patches, self._rotated(sources), size)

    def _rotated(self, sources: Tensor) -> Tensor:
        return unmixing_rotation(sources) @ sources if self.rotate else sources

    def inverse(self, data: Sequence[Decomposition]) -> Tensor:
        """The sequence without what the residual term stands for, averaged over the patch sizes."""
        if data[0].sources.ndim == 4:
            return self.inverse([Decomposition(coefficients[None], sources[None]) for coefficients, sources in data])[0]
        return torch.stack([reconstruct(scale, self.span) for scale in data]).mean(0)


class FastICAd(MapTransform, InvertibleTransform):
    """Dictionary form of `FastICA`. It adds `<key>_forms` and keeps the image, which MSUNet reads too."""

    def __init__(
        self,
        keys: KeysCollection,
        patch_sizes: Sequence[int] = (2, 4),
        components: int | Sequence[int] = 2,
        span: int = 5,
        motion_gain: float = 6.0,
        rotate: bool = False,
        temporal_sources: bool = False,
    ) -> None:
        MapTransform.__init__(self, keys)
        self.ica = FastICA(patch_sizes, components, span, motion_gain, rotate, temporal_sources)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, **{f"{key}_forms": self.ica(data[key]) for key in self.keys}}

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """Replaces each image by what its forms describe."""
        restored = dict(data)
        for key in self.keys:
            restored[key] = self.ica.inverse(restored.pop(f"{key}_forms"))
        return restored
