"""`cineseg train`: a bundle's `train.json`, from the model's weights or from scratch."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from cineseg.cli.arguments import add_model, as_usage_error, existing_path, output_folder
from cineseg.cli.settings import add_settings, run_with_settings

OPTIONS = {"dataset_dir": "DATA", "output_dir": "--out", "epochs": "--epochs"}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "train",
        help="fine-tune a model on your labels, or train one from scratch",
        description="Fine-tunes the model, and leaves a bundle in DIR for `cineseg segment --model DIR`. One patient "
        "in 5 is held out, and scored before and after. The same command resumes a run that was stopped.",
        epilog="Common settings: batch_size, steps_per_epoch, learning_rate, seed, folds=1 (hold nobody out), "
        "validation_patients=REGEX, frozen_layers=REGEX.",
    )
    parser.add_argument(
        "data",
        nargs="+",
        type=existing_path,
        metavar="DATA",
        help="a results folder with approved studies, a folder of images and labels, or a datalist",
    )
    parser.add_argument("--out", required=True, type=output_folder, metavar="DIR", help="the new bundle's folder")
    add_model(parser)
    parser.add_argument("--from-scratch", action="store_true", help="take the model's design, but not its weights")
    parser.add_argument("--epochs", type=int, metavar="N", help="of 250 steps each (default: 4, or 100 from scratch)")
    add_settings(parser, "train.json", "batch_size=12")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.models import find_bundle

    with as_usage_error():
        bundle = find_bundle(arguments.model)

    from cineseg.export.upgrade import write_current_copy
    from cineseg.workflow.bundle_files import TRAIN_CONFIG, WEIGHTS, outdated_configs

    # Absolute, because a config would run a name that begins with `$`.
    folders = [str(folder.absolute()) for folder in arguments.data]
    settings: dict[str, Any] = {
        "dataset_dir": folders[0] if len(folders) == 1 else folders,
        "output_dir": str(arguments.out.absolute()),
        "initial_weights": None if arguments.from_scratch else str(bundle / WEIGHTS),
    }
    if arguments.epochs is not None:
        settings["epochs"] = arguments.epochs
    with tempfile.TemporaryDirectory() as scratch:
        if outdated_configs(bundle):  # an older bundle stays as it is
            write_current_copy(bundle, Path(scratch))
            bundle = Path(scratch)
        run_with_settings(bundle / TRAIN_CONFIG, arguments, settings, OPTIONS)
    return 0
