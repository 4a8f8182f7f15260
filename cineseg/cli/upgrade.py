"""`cineseg upgrade`: a bundle of an older cineseg, made fit for `monai.bundle run`."""

import argparse
from typing import Any

from cineseg.cli.copy import bundle_folder
from cineseg.terminal import counted, printable


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "upgrade",
        help="update an older bundle for monai.bundle run",
        description="Gives the bundle's configs today's names, and replaces the code that an exported bundle carries. "
        "Your edits to the configs, the weights and any checkpoint stay. The originals go to BUNDLE/before-upgrade-N/.",
    )
    parser.add_argument(
        "bundle", type=bundle_folder, metavar="BUNDLE", help="a folder that was trained, copied or exported"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.export.upgrade import upgrade_bundle

    upgrade = upgrade_bundle(arguments.bundle)
    if upgrade is None:
        print(printable(f"{arguments.bundle} is up to date."))
        return 0
    print(printable(f"Rewrote {counted(len(upgrade.configs), 'config', 'configs')} in {arguments.bundle}."))
    if upgrade.code_replaced:
        print("Replaced the code that it carries. If you had edited that code, edit it again.")
        print("Wherever it runs without cineseg, repeat: pip install -r requirements.txt")
    print(printable(f"The originals are in {upgrade.originals}."))
    return 0
