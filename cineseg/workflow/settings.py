"""Ties a config to the command that runs it. MONAI tells a config nothing of that, so this asks the workflow."""

import difflib
import inspect
import json
import logging
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from data_prep.cine import CineError

logger = logging.getLogger(__name__)


def _calling_workflow() -> Any:
    frame = inspect.currentframe()
    while frame is not None and not isinstance(frame.f_locals.get("self"), ConfigWorkflow):
        frame = frame.f_back
    return frame and frame.f_locals["self"]


def running_bundle() -> str:
    """The folder of the bundle whose config is being run, wherever the command was given; else the current one."""
    workflow = _calling_workflow()
    return str(Path(workflow.config_root_path).resolve().parent) if workflow else "."


def check_settings() -> None:
    """MONAI accepts any `--name`, and takes `false` for a word, which is true. This mends both."""
    workflow = _calling_workflow()
    if workflow is None:
        return
    files = Path(workflow.config_root_path).glob("*.json")
    known = {key for file in files for key in ConfigParser.load_config_file(file)}
    config = workflow.parser.get()
    for key in config.keys() - known - {ConfigParser.meta_key}:
        if f"@{key}" in str(config) or isinstance(config[key], dict | list):
            continue
        if close := difflib.get_close_matches(key, known, 1):
            raise CineError(f"--{key} is not a setting. Did you mean --{close[0]}?")
        logger.warning(f"--{key} is not a setting, and nothing uses it.")
    words = {key: value for key, value in config.items() if value in ("true", "false", "null")}
    workflow.parser.update({key: json.loads(word) for key, word in words.items()})


def require_dataset_dir(dataset_dir: object) -> None:
    """Checked only when a workflow runs, because MONAI's tools build one without data."""
    if not dataset_dir:
        raise CineError("Name the folder with the data: --dataset_dir DIR.")


def root_cause(error: BaseException) -> BaseException:
    """What MONAI has wrapped, layer upon layer, in errors of its own. A `CineError` already says all."""
    while error.__cause__ is not None and not isinstance(error, CineError):
        error = error.__cause__
    return error


def shorten_errors() -> None:
    """Under `python -m monai.bundle`, ends on a `CineError` with its one line in place of pages of tracebacks."""

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if isinstance(cause := root_cause(error), CineError):
            print(f"cineseg: {cause}", file=sys.stderr)
        else:
            sys.__excepthook__(kind, error, traceback)

    if getattr(sys.modules["__main__"], "__package__", None) == "monai.bundle":
        sys.excepthook = report
