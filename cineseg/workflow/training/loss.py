"""Dice and cross-entropy for labels that may leave some structures open."""

import torch
from torch import Tensor, nn


class PartialDiceCELoss(nn.Module):
    """Compares logits `(batch, class, ...)` with a mask of the same shape of the classes that each pixel may be.

    Cross-entropy rewards any allowed class. Dice, pooled over the batch, counts a structure where it is certain
    or ruled out. With full labels both are the usual losses.
    """

    def forward(self, logits: Tensor, allowed: Tensor) -> Tensor:
        probabilities, allowed = logits.float().flatten(2).softmax(1), allowed.flatten(2).float()
        cross_entropy = -torch.log((probabilities * allowed).sum(1) + 1e-12).mean()
        certain = allowed * (allowed.sum(1, keepdim=True) == 1)
        overlap = (probabilities * certain).sum((0, 2))
        total = overlap + (probabilities * (1 - allowed)).sum((0, 2)) + certain.sum((0, 2))
        return cross_entropy + 1 - ((2 * overlap + 1) / (total + 1))[1:].mean()
