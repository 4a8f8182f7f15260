"""`cineseg review`: correcting and approving studies in the browser."""

import argparse
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from cineseg.cli.arguments import existing_path, port
from cineseg.terminal import printable


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "review",
        help="check, correct and approve studies in the browser",
        description="Serves a results folder on 127.0.0.1, and opens it in the browser. Every change is saved at once. "
        "Ctrl-C stops it.",
    )
    parser.add_argument("out", type=existing_path, metavar="DIR", help="a results folder of `cineseg segment`")
    parser.add_argument("--port", type=port, default=0, metavar="N", help="by default any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.review.server import serve
    from cineseg.studies.layout import STATE

    out = Path(os.path.abspath(arguments.out))  # noqa: PTH100 - which also resolves ".."
    if (out / STATE).exists():
        raise argparse.ArgumentTypeError(f"{out}: is one study. Name the results folder around it, {out.parent}.")
    if not any(out.glob(f"*/{STATE}")):
        raise argparse.ArgumentTypeError(f"{out}: holds no results. Run `cineseg segment` with it as --out.")

    def announce(address: str) -> None:
        print(printable(f"Reviewing {out} at {address}"), "Ctrl-C stops it.", sep="\n", flush=True)

    with suppress(KeyboardInterrupt):
        serve(out, arguments.port, not arguments.no_browser, announce)
    return 0
