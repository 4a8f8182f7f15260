"""Keeps converted networks on disk, since converting takes longer than segmenting a study."""

import hashlib
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from torch import nn

KEPT = 8


def weights_sha256(network: nn.Module) -> str:
    """A hash of the values in a network's parameters and buffers."""
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        # Torch would copy on all its threads, which then spin on the cores that the runtime is about to need.
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def graph_key(network: nn.Module, *context: object) -> str | None:
    """A hash of all that decides what a network computes: weights, every layer's settings, and the code around them.

    None if some of that code has no file, as in a notebook.
    """
    layers = [(type(layer), {k: v for k, v in vars(layer).items() if k[0] != "_"}) for layer in network.modules()]
    digest = hashlib.sha256(repr([weights_sha256(network), layers, context]).encode())
    try:
        own = {kind for kind, _ in layers if not kind.__module__.startswith("torch.")}
        for folder in sorted({Path(inspect.getfile(kind)).parent for kind in own}):
            for source in sorted(folder.glob("*.py")):
                digest.update(source.read_bytes())
    except (OSError, TypeError):
        return None
    return digest.hexdigest()


def cached_folder(key: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder for `key`, which `fill` writes if it is new. Raises `OSError` if it cannot be stored."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "cineseg"
    if not (root / key).is_dir():
        root.mkdir(parents=True, exist_ok=True)
        for old in sorted(root.iterdir(), key=os.path.getmtime)[: 1 - KEPT]:
            shutil.rmtree(old, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=root) as partial:
            (staged := Path(partial, key)).mkdir()
            fill(staged)
            with suppress(OSError):  # another process was quicker
                staged.rename(root / key)
    return root / key
