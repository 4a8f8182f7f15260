"""Optional dependencies."""

import argparse
import sys
from importlib.util import find_spec

from cineseg.terminal import for_the_shell


def require_extra(purpose: str, extra: str, *packages: str) -> None:
    """The command names the packages themselves, so it works however cineseg was installed, and from any folder."""
    if missing := [package for package in packages if not find_spec(package)]:
        command = for_the_shell(sys.executable, "-m", "pip", "install", *missing)
        raise argparse.ArgumentTypeError(f"{purpose} needs the extra cineseg[{extra}]. Run: {command}")
