"""`cineseg evaluate`: a bundle's `evaluate.json`, on the patients that its weights have not seen."""

import argparse
from typing import Any

from cineseg.cli.arguments import as_usage_error, existing_path, output_folder
from cineseg.cli.settings import add_settings, run_with_settings

OPTIONS = {"dataset_dir": "DATA", "output_dir": "--out"}
OUTPUTS = (
    "DIR gets patients.csv (a row a patient: volumes, EF, mass, Dice and distances), summary.json, agreement.json "
    "(bias, limits of agreement, ICC), plots, and images of the worst cases."
)


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "evaluate",
        help="score a model against your labels",
        description="Segments labelled studies as `cineseg segment` does, and scores the result against their labels. "
        f"Patients that the model was trained on are left out. {OUTPUTS}",
        epilog="Common settings: patients=REGEX (score only these), include_seen=true (score training patients too).",
    )
    parser.add_argument("model", metavar="MODEL", help="tmem_unet, msunet, or the folder of a bundle")
    parser.add_argument(
        "data",
        nargs="+",
        type=existing_path,
        metavar="DATA",
        help="a folder of images and labels, a datalist, or a results folder with approved studies",
    )
    parser.add_argument("--out", required=True, type=output_folder, metavar="DIR", help="the folder for the scores")
    add_settings(parser, "evaluate.json", "patients=REGEX")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.models import SHIPPED, find_bundle
    from cineseg.workflow.bundle_files import EVALUATE_CONFIG

    with as_usage_error():
        bundle = find_bundle(arguments.model)
    config = bundle / EVALUATE_CONFIG
    leaves_out_training_patients = config.is_file() and b'"include_seen"' in config.read_bytes()
    if not leaves_out_training_patients:  # as in an older bundle
        config = find_bundle(SHIPPED[0]) / EVALUATE_CONFIG

    # Absolute, because a config would run a name that begins with `$`.
    settings = {
        "bundle_root": str(bundle),
        "dataset_dir": [str(folder.absolute()) for folder in arguments.data],
        "output_dir": str(arguments.out.absolute()),
    }
    run_with_settings(config, arguments, settings, OPTIONS)
    return 0
