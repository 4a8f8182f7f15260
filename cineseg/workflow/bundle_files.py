"""The files of a bundle: where each lies, and copying and loading them."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from pickle import UnpicklingError

import torch
from torch import nn

from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing

WEIGHTS = Path("models", "model.pt")
CHECKPOINT = Path("models", "checkpoint.pt")
CARD = Path("docs", "README.md")
COPIED = ("configs", "docs", "LICENSE")
# What an exported bundle carries so as to run without cineseg, and the zoo's place for a user's own code.
CODE = ("cineseg", "custom_networks", "data_prep", "scripts", "requirements.txt")
# The entries of metadata.json that hold only for the weights that they were written for.
ABOUT_THE_WEIGHTS = ("eval_metrics", "eval_data", "training_data")
CARD_MARK = "<!-- cineseg replaces this card when it trains or exports. If you rewrite it, delete this line. -->"
# Cards without the mark may still be a shipped model's, which bundles trained from it have inherited.
INHERITED_CARD_MARK = "See `docs/results.md` in cineseg"


def copy_parts(source: Path, target: Path, parts: Iterable[str | Path]) -> None:
    """Copies those of the named files and folders that exist, without hidden files, byte code or permissions."""
    for file in [file for part in parts for file in (source / part, *(source / part).rglob("*")) if file.is_file()]:
        place = file.relative_to(source)
        if not any(name.startswith((".", "__pycache__")) for name in place.parts):
            with whole_or_nothing(target / place) as partial:
                shutil.copyfile(file, partial)


def has_users_card(bundle: Path) -> bool:
    """Whether the model card is a user's own text. One that cineseg wrote may describe other weights."""
    text = (bundle / CARD).read_text("utf-8", "replace") if (bundle / CARD).is_file() else CARD_MARK
    return CARD_MARK not in text and INHERITED_CARD_MARK not in text


def load_weights(network: nn.Module, path: str | Path) -> None:
    try:
        network.load_state_dict(torch.load(path, "cpu", weights_only=True))
    except (OSError, RuntimeError, UnpicklingError, EOFError) as error:
        reason = " ".join(str(error).split())[:200]
        raise CineError(f"{path}: cannot be loaded into this {type(network).__name__}: {reason}") from error
