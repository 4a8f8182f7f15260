"""`cineseg label`: a MONAI Label server for correcting labels and fine-tuning."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from cineseg.cli.arguments import add_model, add_series, as_usage_error, existing_path, output_folder, port
from cineseg.terminal import complain, counted, printable

APP_FOLDER = "cineseg-label"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "label",
        help="serve cines to 3D Slicer, to correct labels and fine-tune",
        description="Starts a MONAI Label server on 127.0.0.1 with both shipped models. --model says which comes "
        "first, or adds a bundle of yours. Run `cineseg label --install` once before.",
    )
    parser.add_argument(
        "--studies", type=existing_path, metavar="DIR", help="NIfTI, NRRD and DICOM cines, at any depth"
    )
    parser.add_argument(
        "--app",
        type=output_folder,
        metavar="DIR",
        help=f"the folder for submitted labels and trained models; by default {APP_FOLDER} in the studies' folder",
    )
    parser.add_argument("--port", type=port, default=8000, help="by default 8000")
    add_model(parser)
    add_series(parser)
    parser.add_argument("--install", action="store_true", help="install MONAI Label into an environment of its own")
    parser.add_argument(
        "--environment", type=output_folder, metavar="DIR", help="where that is; by default inside cineseg's"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    if not arguments.studies and not arguments.install:
        raise argparse.ArgumentTypeError("name the cines with --studies DIR, or install MONAI Label with --install")
    if arguments.studies and not arguments.studies.is_dir():
        raise argparse.ArgumentTypeError(f"{arguments.studies} is a file, but --studies takes a folder")
    from cineseg.label.environment import DEFAULT_FOLDER, find_python, install

    environment = arguments.environment or DEFAULT_FOLDER
    if arguments.install:
        print(printable(f"Installing MONAI Label into {environment}"), flush=True)
        install(environment)
    if arguments.studies:
        _serve(arguments, find_python(environment))
    return 0


def _serve(arguments: argparse.Namespace, python: Path) -> None:
    from tqdm import tqdm

    from cineseg.label.folder import AppFolder
    from cineseg.label.launch import launch, offered_models, token_of
    from cineseg.label.start import offer_cines
    from cineseg.review.address import HOST, listen

    with as_usage_error():
        models = offered_models(arguments.model)
    listen(arguments.port).close()
    folder = AppFolder(arguments.app or arguments.studies / APP_FOLDER)
    folder.claim()
    progress = partial(tqdm, desc="Reading", unit="study", disable=None, leave=False)
    cines, refusals = offer_cines(arguments.studies, folder, arguments.series, progress)
    for refusal in refusals:
        complain(f"left out: {refusal}")
    if not cines.entries:
        complain(f"{arguments.studies}: no cine was found, so the server offers only what is uploaded.")
    count = counted(len(cines.entries), "cine", "cines")
    address = f"http://{HOST}:{arguments.port}/{token_of(folder)}"
    print(printable(f"Serving {count} at {address}"), printable(f"Labels and models go to {folder.root}."), sep="\n")
    launch(python, arguments.studies, folder, models, arguments.port)
