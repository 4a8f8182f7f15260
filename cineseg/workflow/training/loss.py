"""Dice and cross-entropy for labels that may leave some structures open, and the loss of the presence head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from data_prep.cine import Structure
from data_prep.end_slices import VENTRICLES


class PresenceTargets(NamedTuple):
    """What a network with a presence head learns from."""

    allowed: Tensor
    """`(batch, class, x, y, 1)`: the classes that each pixel may be."""
    presence: Tensor
    """`(batch, ventricle)`: how far the image belongs to the ventricle, or NaN where that is unknown."""


def presence_targets(allowed: Tensor, presence: Tensor, open_region: Tensor) -> PresenceTargets:
    """Leaves a ventricle's contour open in `open_region`, and makes it absent from a window that misses it.

    The decoder so learns where the contour would lie if the slice counted, and has no reason to hedge with half of one.
    """
    allowed, presence = allowed.clone(), presence.clone()
    background = allowed[:, Structure.BACKGROUND]
    for ventricle, structures in enumerate(VENTRICLES):
        is_drawn = allowed[:, list(structures)].any(1) & ~background
        presence[:, ventricle] *= (is_drawn | open_region[:, ventricle]).flatten(1).any(1)
        for structure in structures:
            allowed[:, structure] |= background & open_region[:, ventricle]
    return PresenceTargets(allowed, presence)


class PartialDiceCELoss(nn.Module):
    """Compares logits `(batch, class, ...)` with a mask of the same shape of the classes that each pixel may be.

    Cross-entropy rewards any allowed class. Dice, pooled over the batch, counts a structure where it is certain
    or ruled out. With full labels both are the usual losses. Given `PresenceTargets`, the binary cross-entropy of the
    output's last two channels is added, times `presence_weight`.
    """

    def __init__(self, presence_weight: float = 0.3) -> None:
        super().__init__()
        self.presence_weight = presence_weight

    def forward(self, logits: Tensor, targets: Tensor | PresenceTargets) -> Tensor:
        if not isinstance(targets, PresenceTargets):
            return self._pixel_loss(logits, targets)
        contours, presence = logits[:, : len(Structure)], logits[:, len(Structure) :, 0, 0, 0]
        known = ~targets.presence.isnan()
        errors = functional.binary_cross_entropy_with_logits(presence, targets.presence.nan_to_num(), reduction="none")
        return self._pixel_loss(contours, targets.allowed) + self.presence_weight * (errors * known).mean()

    def _pixel_loss(self, logits: Tensor, allowed: Tensor) -> Tensor:
        probabilities, allowed = logits.float().flatten(2).softmax(1), allowed.flatten(2).float()
        cross_entropy = -torch.log((probabilities * allowed).sum(1) + 1e-12).mean()
        certain = allowed * (allowed.sum(1, keepdim=True) == 1)
        true_positives = (probabilities * certain).sum((0, 2))
        false_positives = (probabilities * (1 - allowed)).sum((0, 2))
        dice = (2 * true_positives + 1) / (true_positives + false_positives + certain.sum((0, 2)) + 1)
        return cross_entropy + 1 - dice[1:].mean()
