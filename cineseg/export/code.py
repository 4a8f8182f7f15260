"""Copies the code that a bundle's configs name into the bundle."""

from importlib.resources import files
from pathlib import Path

import cineseg
from cineseg.workflow.bundle_files import copy_parts

PACKAGES = ("cineseg.inference", "cineseg.measures", "cineseg.workflow", "custom_networks", "data_prep")
USERS_PACKAGE = "scripts"


def copy_code(source: Path, bundle: Path) -> None:
    """Our packages are taken as they run now, since it is they that build and check the exported networks."""
    for package in PACKAGES:
        copy_parts(Path(str(files(package))), bundle.joinpath(*package.split(".")), ["."])
    about = f'"""The part of cineseg {cineseg.__version__} that this bundle needs."""\n'
    about += f'\n__version__ = "{cineseg.__version__}"\n'
    (bundle / "cineseg" / "__init__.py").write_text(about, encoding="utf-8")
    copy_parts(source, bundle, [USERS_PACKAGE])
