"""Ties a config to the command that runs it. MONAI tells a config nothing of that, so this asks the workflow."""

import difflib
import inspect
import json
import logging
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from cineseg.workflow.bundle_files import INFERENCE_CONFIG
from data_prep.cine import CineError

JSON_WORDS = ("true", "false", "null")
logger = logging.getLogger(__name__)


def _calling_workflow() -> Any:
    """The `ConfigWorkflow` further up the call stack, if there is one."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(caller := frame.f_locals.get("self"), ConfigWorkflow):
            return caller
        frame = frame.f_back
    return None


def running_bundle() -> str:
    """The folder of the bundle whose config is being run, wherever the command was given."""
    workflow = _calling_workflow()
    if workflow is None:
        raise CineError(
            "bundle_root is unknown, because no MONAI workflow is running this config. "
            'Set it to the bundle\'s folder, as in parser["bundle_root"] = FOLDER.'
        )
    configs = Path(workflow.config_root_path).resolve()
    if not (configs.parent / INFERENCE_CONFIG).is_file():
        raise CineError(f"{configs}: this config lies in no bundle. Name the bundle's folder with --bundle_root.")
    return str(configs.parent)


def check_settings() -> None:
    """MONAI accepts any `--name`, and reads `false` as a word, which counts as true. This fixes both."""
    workflow = _calling_workflow()
    if workflow is None:
        return
    config = workflow.parser.get()
    files = Path(workflow.config_root_path).glob("*.json")
    known = {key for file in files for key in ConfigParser.load_config_file(file)}
    for key in config.keys() - known - {ConfigParser.meta_key}:
        is_used = f"@{key}" in str(config) or isinstance(config[key], dict | list)
        if is_used:
            continue
        if similar := difflib.get_close_matches(key, known, 1):
            raise CineError(f"--{key} is not a setting. Did you mean --{similar[0]}?")
        logger.warning(f"--{key} is not a setting, and nothing uses it.")
    workflow.parser.update({key: json.loads(value) for key, value in config.items() if value in JSON_WORDS})


def require_dataset_dir(dataset_dir: object) -> None:
    """Checked only when a workflow runs, because MONAI's tools build one without data."""
    if not dataset_dir:
        raise CineError("Name the folder with the data: --dataset_dir DIR.")
