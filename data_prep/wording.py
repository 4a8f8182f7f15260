"""Advice names options as the reader can give them: `--series` on the command line, and `series=` in Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

IN_PYTHON = {
    "--series": "series=",
    "--spacing": "spacing_mm=",
    "--trust-view": "trust_view=True",
    "--whole-slices": "whole_slices=True",
    "--ed": "ed_frame=",
    "--es": "es_frame=",
    "--height": "height_cm=",
    "--weight": "weight_kg=",
    "--reset": "no frames given",
}
OPTION = re.compile(rf"({'|'.join(IN_PYTHON)})\b(?: (\d+(?:,\d+)*))?")  # with its numbers, if any follow

_is_command_line = Event()  # for the whole process, since a command works in several threads


@contextmanager
def on_the_command_line() -> Iterator[None]:
    _is_command_line.set()
    try:
        yield
    finally:
        _is_command_line.clear()


def for_the_caller(advice: str) -> str:
    """`advice` is written for the command line."""
    return advice if _is_command_line.is_set() else OPTION.sub(_as_argument, advice)


def _as_argument(found: re.Match[str]) -> str:
    option, numbers = found.groups("")
    return IN_PYTHON[option] + (f"[{numbers}]" if "," in numbers else numbers)
