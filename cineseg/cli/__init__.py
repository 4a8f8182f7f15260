"""The command line. Each command's module has `add_parser(subparsers)`, which sets `run`.

The modules import nothing heavy until `run` is called, so that help and a usage error answer at once. `run` returns the
exit status, and raises `argparse.ArgumentTypeError` for a usage error or `CineError` for input that it refuses.
"""

import argparse
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from cineseg import __version__, terminal
from cineseg.cli import (
    compare,
    copy,
    demo,
    evaluate,
    export,
    figure,
    inspect,
    label,
    measure,
    review,
    segment,
    train,
    upgrade,
)
from cineseg.cli.console import as_a_command
from cineseg.terminal import complain

COMMANDS = (segment, review, inspect, measure, figure, train, evaluate, compare, label, copy, export, upgrade, demo)
REFUSED, USAGE_ERROR, INTERRUPTED = 1, 2, 130


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"{message}. See `{self.prog} --help`.")
        sys.exit(USAGE_ERROR)


def _unknown_arguments(unknown: Sequence[str], commands: Mapping[str, argparse.ArgumentParser]) -> str:
    """A flag that `segment` prints may advise an option of `measure`."""
    option = unknown[0].partition("=")[0]
    owners = [name for name, parser in commands.items() if option in re.findall(r"--[\w-]+", parser.format_usage())]
    if owners:
        return f"{option} is an option of {' and '.join(f'`cineseg {name}`' for name in owners)}, not of this command"
    return f"unrecognized arguments: {' '.join(unknown)}"


def main(argv: Sequence[str] | None = None) -> int:
    terminal.tolerate_any_encoding()
    parser = Parser(
        prog="cineseg",
        description="Segments every frame of a short-axis cardiac cine MRI, and measures the heart. For research only.",
        epilog="Exit status: 0 if every study was done, 1 if any was refused, failed or showed no heart, 2 for a "
        "usage error.",
    )
    parser.add_argument("--version", action="version", version=f"cineseg {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    for command in COMMANDS:
        command.add_parser(subparsers)
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        command_parser = subparsers.choices.get(arguments.command, parser)
        command_parser.error(_unknown_arguments(unknown, subparsers.choices))
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return USAGE_ERROR

    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # tidy up as after Ctrl-C
    try:
        with as_a_command():
            return arguments.run(arguments)
    except argparse.ArgumentTypeError as error:
        complain(str(error))
        return USAGE_ERROR
    except KeyboardInterrupt:
        complain("stopped. Run the same command again to resume.")
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("CINESEG_TRACEBACK"):
            raise
        expected = isinstance(error, OSError) or type(error).__name__ == "CineError"
        complain(str(error) if expected else f"{type(error).__name__}: {error} (set CINESEG_TRACEBACK=1 to see where)")
        return REFUSED
    finally:
        signal.signal(signal.SIGTERM, previous)
