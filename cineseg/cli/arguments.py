"""Arguments that several commands share, checked without importing anything heavy."""

import argparse
import re
from pathlib import Path


def existing_path(text: str) -> Path:
    if not text or not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text}: no such file or folder")
    return Path(text)


def output_folder(text: str) -> Path:
    nearest = next(path for path in (Path(text), *Path(text).absolute().parents) if path.exists())
    if not text or not nearest.is_dir():
        raise argparse.ArgumentTypeError(f"{nearest if text else 'an empty name'} is not a folder")
    return Path(text)


def series_numbers(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(,\d+)*", text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of series numbers, such as 7,8,9")
    return tuple(sorted({int(number) for number in text.split(",")}))


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=existing_path,
        metavar="INPUT",
        help="a NIfTI or NRRD file, a DICOM exam, or a folder that holds any number of them",
    )
    parser.add_argument(
        "--series",
        type=series_numbers,
        default=(),
        metavar="N[,N...]",
        help="the DICOM series to take, in place of the automatic choice",
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default="tmem_unet",
        help="tmem_unet (the default and most accurate), msunet (the fastest), or the folder of a bundle",
    )
