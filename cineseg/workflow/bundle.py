"""Ties a config to the bundle that it is part of."""

import inspect
from pathlib import Path

from monai.bundle import ConfigWorkflow


def running_bundle() -> str:
    """The folder of the bundle whose config is being run, wherever the command was given.

    MONAI tells a config nothing about its own path, so this asks the workflow that is calling. Without one it is the
    current folder, as in the model zoo.
    """
    frame = inspect.currentframe()
    while frame is not None:
        caller = frame.f_locals.get("self")
        if isinstance(caller, ConfigWorkflow):
            return str(Path(caller.config_root_path).resolve().parent)
        frame = frame.f_back
    return "."
