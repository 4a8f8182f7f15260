"""Text for the terminal. A name from a file stays text there: control characters are shown, not obeyed."""

import io
import logging
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tolerate_any_encoding() -> None:
    """Output that Windows sends to a file or pipe is in a legacy code page, which lacks most letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def for_the_shell(*arguments: str) -> str:
    """A command for the user to paste. The shell of Windows knows no single quotes."""
    return subprocess.list2cmdline(arguments) if sys.platform == "win32" else shlex.join(arguments)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def complain(message: str) -> None:
    print(f"cineseg: {printable(message)}", file=sys.stderr)


def counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


@contextmanager
def printing_the_log(formatter: logging.Formatter | None = None) -> Iterator[None]:
    handler, loggers = logging.StreamHandler(sys.stdout), [logging.getLogger(name) for name in ("cineseg", "data_prep")]
    handler.setFormatter(formatter)
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.setLevel(logging.NOTSET)
