"""`--set KEY=VALUE` and the options on labels, for the commands that run a bundle's config."""

import argparse
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cineseg.cli.arguments import add_label_ids, add_sparse_slices

LABEL_OPTIONS = {"label_ids": "--label-ids", "sparse_slices": "--sparse-slices"}  # `--set` takes these settings too


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def add_settings(parser: argparse.ArgumentParser, config: str, example: str) -> None:
    add_label_ids(parser, "--label-ids", "the label files")
    add_sparse_slices(parser, "the label files")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=_key_and_value,
        dest="settings",
        metavar="KEY=VALUE",
        help=f"an entry of the model's {config}, such as {example}; # reaches a deeper one",
    )


def run_with_settings(
    config_file: Path, arguments: argparse.Namespace, settings: Mapping[str, Any], options: Mapping[str, str]
) -> None:
    """Runs the config with the command's own `settings` and those of `--set`. `options` is as for `run_config`."""
    from fire.parser import DefaultParseValue  # as `python -m monai.bundle` reads a value

    from cineseg.workflow.command import run_config
    from cineseg.workflow.settings import SettingError

    given = {key: DefaultParseValue(value) for key, value in arguments.settings}
    for key in given.keys() & options.keys():
        raise argparse.ArgumentTypeError(f"--set {key}: give this as {options[key]}")
    for key, option in LABEL_OPTIONS.items():
        value = getattr(arguments, key)
        if value is not None and given.setdefault(key, value) != value:
            raise argparse.ArgumentTypeError(f"--set {key} contradicts {option}. Give only one of them.")
    sys.path.append(str(Path.cwd()))  # `python -m` also finds the user's modules there
    try:
        run_config(config_file, {**settings, **given}, {**options, "label_ids": LABEL_OPTIONS["label_ids"]})
    except SettingError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    finally:
        sys.path.remove(str(Path.cwd()))
