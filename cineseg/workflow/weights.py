"""Loads a bundle's weights."""

from pathlib import Path
from pickle import UnpicklingError

import torch
from torch import nn

from data_prep.cine import CineError


def load_weights(network: nn.Module, path: str | Path) -> None:
    try:
        network.load_state_dict(torch.load(path, "cpu", weights_only=True))
    except (OSError, RuntimeError, UnpicklingError, EOFError) as error:
        reason = " ".join(str(error).split())[:200]
        raise CineError(f"{path}: cannot be loaded into this {type(network).__name__}: {reason}") from error
