"""The packages that an exported bundle needs, at the exact versions that the zoo asks for."""

import re
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any

from cineseg.export.code import PACKAGES
from cineseg.export.configs import read_json
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.bundle_files import METADATA, USERS_PACKAGE
from data_prep.cine import CineError

# The metadata has an entry of its own for each of these, and lists the others.
OWN_ENTRY = {"monai": "monai_version", "torch": "pytorch_version", "numpy": "numpy_version"}
LISTED = "required_packages_version"
# A component's module, or one that an expression imports. Components without a dot are MONAI's.
NAMED_MODULE = re.compile(r'"_target_"\s*:\s*"([\w.]+)\.\w+"|"\$\s*(?:import|from)\s+([\w.]+)')


def _named_packages(bundle: Path) -> Iterator[str]:
    """The installed packages whose code the configs name. Code that the export would lack is refused."""
    carried = (*PACKAGES, USERS_PACKAGE) if (bundle / USERS_PACKAGE).is_dir() else PACKAGES
    providers = packages_distributions()
    for config in sorted(bundle.glob("configs/*.json")):
        for module in map("".join, NAMED_MODULE.findall(config.read_text("utf-8", "replace"))):
            top = module.partition(".")[0]
            if top in sys.stdlib_module_names or any(f"{module}.".startswith(f"{name}.") for name in carried):
                continue
            if top == "cineseg" or top not in providers:
                raise CineError(
                    f"configs/{config.name}: names {module}, which the exported bundle would lack. It can name "
                    f"{', '.join(PACKAGES)}, installed packages, and code in the bundle's own {USERS_PACKAGE}/ folder."
                )
            yield providers[top][0]


def _version(package: str, otherwise: str | None) -> str:
    try:
        return version(package).partition("+")[0]  # no index serves a local build such as 2.13.0+cpu
    except PackageNotFoundError:
        return otherwise or ""


def pinned_versions(bundle: Path, metadata: dict[str, Any]) -> dict[str, Any]:
    """The metadata's entries for versions, as installed now. A package that is not installed keeps its listed one."""
    shipped = read_json(find_bundle(SHIPPED[0]) / METADATA)
    listed = dict.fromkeys(_named_packages(bundle)) | shipped[LISTED] | metadata.get(LISTED, {})
    others = sorted(listed.keys() - {*OWN_ENTRY, "cineseg"})
    pins: dict[str, Any] = {entry: _version(package, shipped[entry]) for package, entry in OWN_ENTRY.items()}
    return pins | {LISTED: {package: _version(package, listed[package]) for package in others}}


def requirements_text(metadata: dict[str, Any]) -> str:
    """The same versions as pip reads them."""
    pins = {package: metadata[entry] for package, entry in OWN_ENTRY.items()} | metadata[LISTED]
    return "".join(f"{package}=={pinned}\n" for package, pinned in pins.items())
