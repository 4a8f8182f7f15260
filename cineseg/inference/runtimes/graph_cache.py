"""Keeps converted networks on disk, since converting takes longer than segmenting a study."""

import hashlib
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch import nn

MAX_GRAPHS = 8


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
    layers = [(type(layer), _public_attributes(layer)) for layer in network.modules()]
    digest = hashlib.sha256(repr([weights_sha256(network), layers, context]).encode())
    try:
        for source in _source_files(network):
            digest.update(source.read_bytes())
    except (OSError, TypeError):
        return None
    return digest.hexdigest()


def _public_attributes(layer: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(layer).items() if not name.startswith("_")}


def _source_files(network: nn.Module) -> list[Path]:
    """The whole package of each layer that is not torch's; for a layer outside any package, the files beside it."""
    classes_by_package = {type(layer).__module__.partition(".")[0]: type(layer) for layer in network.modules()}
    classes_by_package.pop("torch", None)
    files: set[Path] = set()
    for package, layer_class in classes_by_package.items():
        if folders := getattr(sys.modules.get(package), "__path__", None):
            files.update(file for folder in folders for file in Path(folder).rglob("*.py"))
        else:
            files.update(Path(inspect.getfile(layer_class)).parent.glob("*.py"))
    return sorted(files)


def cached_folder(key: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder for `key`, which `fill` writes if it is new. Raises `OSError` if it cannot be stored."""
    root = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "cineseg"
    if (root / key).is_dir():
        return root / key

    root.mkdir(parents=True, exist_ok=True)
    newest_first = sorted(root.iterdir(), key=os.path.getmtime, reverse=True)
    for old in newest_first[MAX_GRAPHS - 1 :]:
        shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=root) as partial:
        staged = Path(partial, key)
        staged.mkdir()
        fill(staged)
        with suppress(OSError):  # another process was quicker
            staged.rename(root / key)
    return root / key
