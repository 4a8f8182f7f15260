"""Arguments that several commands share, checked without importing anything heavy."""

import argparse
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from data_prep.anatomy import SPACING_MM


@contextmanager
def as_usage_error() -> Iterator[None]:
    """For checks of the arguments that need the rest of cineseg. They end the command with exit status 2."""
    from data_prep.cine import CineError

    try:
        yield
    except CineError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def existing_path(text: str) -> Path:
    if not text or not os.path.lexists(text):  # a broken link among many inputs is refused on its own
        raise argparse.ArgumentTypeError(f"{text}: no such file or folder")
    return Path(text)


def output_folder(text: str) -> Path:
    nearest = next(path for path in (Path(text), *Path(text).absolute().parents) if path.exists())
    if not text or not nearest.is_dir():
        raise argparse.ArgumentTypeError(f"{nearest if text else 'an empty name'} is not a folder")
    return Path(text)


def series_numbers(text: str) -> tuple[int, ...]:
    if text == "auto":
        return ()
    if not re.fullmatch(r"\d+(,\d+)*", text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of series numbers, such as 7,8,9, or auto")
    return tuple(sorted({int(number) for number in text.split(",")}))


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=existing_path,
        metavar="INPUT",
        help="a NIfTI, NRRD or MetaImage file, a DICOM exam or its zip, or a folder that holds any number of them",
    )


def add_series(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--series",
        type=series_numbers,
        metavar="N[,N...]",
        help="the DICOM series to take in place of the automatic choice, or auto",
    )


def add_spacing(parser: argparse.ArgumentParser, purpose: str) -> None:
    text = f"pixel size and slice distance in mm, for {purpose}"
    parser.add_argument("--spacing", nargs=3, type=_millimetres, metavar=("X", "Y", "SLICE"), help=text)


def _millimetres(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a spacing in millimetres, such as 1.4")


def spacing_mm(arguments: argparse.Namespace) -> tuple[float, float, float] | None:
    """The value of `--spacing`, once each of its numbers is known to be plausible."""
    if not arguments.spacing:
        return None
    for value, plausible in zip(arguments.spacing, SPACING_MM, strict=True):
        if value not in plausible:
            raise argparse.ArgumentTypeError(f"--spacing: {value:g} is outside {plausible}. Give it as 1.4 1.4 10.")
    x, y, slice_distance = arguments.spacing
    return x, y, slice_distance


def add_measuring(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-view",
        action=argparse.BooleanOptionalAction,
        help="give figures even if the images do not look like a heart in short axis, gated and in order; "
        "each study remembers it",
    )
    parser.add_argument(
        "--whole-slices",
        action=argparse.BooleanOptionalAction,
        help="count each slice whole or not at all, as in the label file, and not an end slice by its fraction; "
        "each study remembers it",
    )


def measuring(arguments: argparse.Namespace) -> dict[str, bool]:
    """The options of `add_measuring` that were given."""
    given = {"trust_view": arguments.trust_view, "whole_slices": arguments.whole_slices}
    return {name: value for name, value in given.items() if value is not None}


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default="tmem_unet",
        help="tmem_unet (the default and most accurate), msunet (the fastest), or the folder of a bundle",
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("cpu", "cuda"),
        help="default: a GPU if there is one that works. For a few studies the CPU is faster, since it starts sooner",
    )


def add_label_ids(parser: argparse.ArgumentParser, option: str, files: str) -> None:
    text = f"the values in {files}, with 0 for a structure that they lack (default: 1,2,3)"
    parser.add_argument(option, type=_label_ids, metavar="RV,MYO,LV", help=text)


def _label_ids(text: str) -> list[int]:
    if not re.fullmatch(r"\d+,\d+,\d+", numbers := re.sub(r"[][ ]", "", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not the values of RV, myocardium and LV, such as 3,2,1")
    return [int(number) for number in numbers.split(",")]


def add_sparse_slices(parser: argparse.ArgumentParser, files: str) -> None:
    parser.add_argument(
        "--sparse-slices",
        action=argparse.BooleanOptionalAction,
        help=f"whether empty slices in {files} are unlabelled and not background (default: judged by their shape)",
    )


def port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port, such as 8000")
    return int(text)
