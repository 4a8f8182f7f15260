"""Imports each module of the project, prints its name, and fails if that changes anything for the whole process.

The libraries that the modules import come first, because what those change is not ours.
"""

import ast
import atexit
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch

ROOT = Path(__file__).parents[3]
PACKAGES = ("cineseg", "custom_networks", "data_prep")
files = [file for package in PACKAGES for file in sorted((ROOT / package).rglob("*.py")) if file.stem != "__main__"]

missing = set()
for statement in (statement for file in files for statement in ast.parse(file.read_bytes()).body):
    if isinstance(statement, ast.Import | ast.ImportFrom):
        module = statement.module if isinstance(statement, ast.ImportFrom) else statement.names[0].name
        library = module.partition(".")[0]
        if not find_spec(library):
            missing.add(library)
        elif library not in PACKAGES:
            exec(ast.unparse(statement), {})
assert missing <= {"monailabel", "fastapi", "starlette", "uvicorn"}, missing  # these have an environment of their own

hooks = []
os.register_at_fork = lambda **hook: hooks.append(hook)
atexit.register = lambda hook, *_, **__: hooks.append(hook)


def process_state():
    return {
        "environment": dict(os.environ),
        "fork and exit hooks": len(hooks),
        "garbage collector": (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()),
        "hidden modules": [name for name, module in sys.modules.items() if module is None],
        "libraries that report usage": {"openvino", "onnxruntime"} & sys.modules.keys(),
        "logging": (logging.root.level, list(logging.root.handlers), logging.root.manager.disable),
        "paths": (list(sys.path), Path.cwd()),
        "random state": (np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()),  # noqa: NPY002
        "signals and errors": ([signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)], sys.excepthook),
        "threads": (threading.active_count(), torch.get_num_threads(), cv2.getNumThreads()),
        "warnings": (list(warnings.filters), np.geterr()),
    }


before = process_state()
for file in files:
    name = ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    try:
        import_module(name)
    except ModuleNotFoundError as error:
        if error.name not in missing:
            raise
    changed = [aspect for aspect, value in process_state().items() if value != before[aspect]]
    assert not changed, f"Importing {name} changes: {changed}"
    print(name)
