"""Runs a bundle's config for one of cineseg's commands, as `python -m monai.bundle run` would."""

import difflib
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from cineseg.terminal import printing_the_log
from cineseg.workflow.errors import root_cause
from cineseg.workflow.settings import SettingError, leaves
from data_prep.cine import CineError


def run_config(config_file: Path, settings: Mapping[str, Any], options: Mapping[str, str]) -> None:
    """Prints what cineseg logs, and raises the error that MONAI has wrapped.

    Args:
        options: how the command spells a setting, such as `{"output_dir": "--out"}`. Errors and warnings name
            these, and `--set NAME` for the other settings.
    """
    with _monai_silenced():
        workflow = ConfigWorkflow(str(config_file), logging_file=False, workflow_type=None)
    spelling = {name: f"--set {name}" for name in workflow.parser.get()} | dict(options)
    try:
        _apply(settings, workflow.parser)
        with printing_the_log(_RespellingFormatter(spelling)):
            workflow.initialize()
            workflow.run()
            workflow.finalize()
    except Exception as error:
        cause = root_cause(error)
        if not isinstance(cause, CineError):
            raise cause from None
        kind = SettingError if isinstance(cause, SettingError) else CineError
        raise kind(_respelled(str(cause), spelling)) from error


def _apply(settings: Mapping[str, Any], parser: ConfigParser) -> None:
    for name, value in leaves(dict(settings)):
        if isinstance(value, str) and "#" in value and not value.startswith(("@", "$", "%")):
            raise SettingError(f"--{name}: MONAI reads the # in {value} as a separator. Use a name without one.")
    for name, value in settings.items():
        parent, _, last = name.replace("::", "#").rpartition("#")
        entry = parser.get(parent)
        is_an_argument = isinstance(entry, dict) and "_target_" in entry  # it may be one that the config leaves out
        is_referred_to = f"@{last}" in str(settings)
        if name not in parser and not is_an_argument and not (is_referred_to and not parent):
            similar = difflib.get_close_matches(last, parser.get(), 1)
            advice = f"Did you mean --{similar[0]}?" if similar else "The bundle's config lists them."
            raise SettingError(f"{name} is not a setting. {advice}")
        parser[name] = value


def _respelled(message: str, spelling: Mapping[str, str]) -> str:
    """`--folds 1` becomes `--set folds=1`."""

    def respell(found: re.Match[str]) -> str:
        name, deeper, value = found.groups("")
        if name not in spelling:
            return found[0]
        option = spelling[name] + deeper
        return option + (f"={value.lstrip()}" if value and option.startswith("--set") else value)

    return re.sub(r"--(\w+)(#[\w#]+)?( (?:\d+\b|'\[[^']*'|(?i:true|false)\b))?", respell, message)


class _RespellingFormatter(logging.Formatter):
    def __init__(self, spelling: Mapping[str, str]) -> None:
        super().__init__()
        self.spelling = spelling

    def format(self, record: logging.LogRecord) -> str:
        """Lesser messages stay as they are, since they may quote another command."""
        message = super().format(record)
        return _respelled(message, self.spelling) if record.levelno >= logging.WARNING else message


@contextmanager
def _monai_silenced() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
