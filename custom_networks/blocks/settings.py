"""Lets a network say how it was built, so that trained weights are saved with a config that fits them."""

import inspect
from collections.abc import Mapping
from typing import Any


def constructor_settings(kind: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's arguments among its local `values`."""
    return {name: values[name] for name in inspect.signature(kind).parameters}
