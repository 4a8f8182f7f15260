"""Errors in one line, though MONAI wraps each in layers of its own."""

import sys
from types import TracebackType

from cineseg.terminal import complain
from data_prep.cine import CineError


def root_cause(error: BaseException) -> BaseException:
    """The error inside MONAI's wrappers. A `CineError` already says all."""
    while error.__cause__ is not None and not isinstance(error, CineError):
        error = error.__cause__
    return error


def shorten_errors() -> None:
    """Under `python -m monai.bundle`, ends on a `CineError` with its one line in place of pages of tracebacks."""

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if isinstance(cause := root_cause(error), CineError):
            complain(str(cause))
        else:
            sys.__excepthook__(kind, error, traceback)

    if getattr(sys.modules["__main__"], "__package__", None) == "monai.bundle":
        sys.excepthook = report
