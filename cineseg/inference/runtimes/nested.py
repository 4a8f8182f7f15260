"""A converted graph takes a flat list of tensors, whereas a network's arguments may be nested."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

# Marks a tensor's place in a structure.
SLOT = ...


def flatten(nested: Any) -> tuple[list[Tensor], Any]:
    """The tensors in nested dictionaries, lists and tuples, and the structure without them."""
    tensors = []

    def take(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor):
            return leaf
        tensors.append(leaf)
        return SLOT

    return tensors, _map_leaves(take, nested)


def unflatten(tensors: list[Tensor], structure: Any) -> Any:
    """The inverse of `flatten`."""
    remaining = iter(tensors)
    return _map_leaves(lambda leaf: next(remaining) if leaf is SLOT else leaf, structure)


def _map_leaves(change: Callable[[Any], Any], nested: Any) -> Any:
    if isinstance(nested, Mapping):
        return {key: _map_leaves(change, value) for key, value in nested.items()}
    if not isinstance(nested, list | tuple):
        return change(nested)
    items = [_map_leaves(change, item) for item in nested]
    is_named_tuple = hasattr(nested, "_fields")
    return type(nested)(*items) if is_named_tuple else type(nested)(items)
