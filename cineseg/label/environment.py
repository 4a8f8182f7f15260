"""MONAI Label's environment: a thin layer of packages over the environment that cineseg is installed in.

MONAI Label needs pydicom 2 and cineseg pydicom 3, so they cannot share one. The layer hides pydicom 3 and takes torch,
MONAI, OpenVINO and cineseg from below. So the server computes with the very code that the command line does.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
from pathlib import Path

from data_prep.cine import CineError

DEFAULT_FOLDER = Path(sys.prefix, "cineseg-label")
MARKER = "cineseg.json"
# Their own lists ask for SAM 2, torchvision and NumPy 1, none of which the server needs.
WITHOUT_DEPENDENCIES = ("monailabel==0.8.5", "pydicom-seg==0.4.1")
# What they import instead. The web stack is pinned because it moves on, and MONAI Label 0.8.5 does not.
DEPENDENCIES = (
    *("pydicom==2.4.5", "dicomweb-client==0.59.3"),
    *("fastapi==0.170.9", "pydantic-settings==2.16.4", "python-multipart==0.0.37", "uvicorn==0.58.0"),
    *("cachetools", "expiring_dict", "girder-client", "google-auth", "httpx", "itk-core", "jsonschema", "passlib"),
    *(
        "psutil",
        "pyjwt",
        "pyyaml",
        "requests-toolbelt",
        "schedule",
        "scikit-image",
        "SimpleITK",
        "timeloop",
        "watchdog",
    ),
    *(("legacy-cgi",) if sys.version_info >= (3, 13) else ()),  # its client imports `cgi`, which Python has dropped
)


def part_of(folder: Path, part: str) -> Path:
    """Where an environment keeps its "scripts" or its packages, "purelib"."""
    return Path(sysconfig.get_path(part, "venv", {"base": str(folder.absolute())}))


def _python(folder: Path) -> Path:
    return part_of(folder, "scripts") / ("python.exe" if os.name == "nt" else "python")


def _recipe() -> str:
    return json.dumps({"over": sys.prefix, "packages": [*WITHOUT_DEPENDENCIES, *DEPENDENCIES]})


def find_python(folder: Path = DEFAULT_FOLDER) -> Path:
    """The interpreter of a finished environment that lies over this one."""
    marker = folder / MARKER
    if marker.is_file() and marker.read_text(encoding="utf-8") == _recipe() and _python(folder).exists():
        return _python(folder)
    state = "unfinished or out of date" if marker.exists() else "not installed"
    option = "" if folder == DEFAULT_FOLDER else f" --environment {folder}"
    raise CineError(f"MONAI Label's environment is {state}. Make it with: cineseg label --install{option}")


def install(folder: Path = DEFAULT_FOLDER) -> None:
    """Makes the environment, or finishes or updates one that an earlier call made."""
    marker = folder / MARKER
    if any(folder.glob("*")) and not marker.exists():
        raise CineError(f"{folder}: holds other files. Name a new or empty folder with --environment.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        marker.write_text("", encoding="utf-8")
    except OSError as error:
        raise CineError(f"{folder}: cannot be written ({error.strerror}). Name another with --environment.") from error
    venv.create(folder, with_pip=True, symlinks=os.name != "nt")
    below = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
    lines = "".join(f"import site; site.addsitedir({path!a})\n" for path in below)
    (part_of(folder, "purelib") / "cineseg-below.pth").write_text(lines, encoding="ascii")

    pip = ["-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
    steps = {
        "pip could not install MONAI Label's dependencies": [*pip, *DEPENDENCIES, f"numpy=={version('numpy')}"],
        "pip could not install MONAI Label": [*pip, "--no-deps", *WITHOUT_DEPENDENCIES],
        "MONAI Label was installed but does not load": ["-c", "import cineseg.label.server"],
    }
    for failure, arguments in steps.items():
        if subprocess.run([_python(folder), "-P", *arguments], stdout=subprocess.DEVNULL).returncode:
            raise CineError(f"{failure}, for the reason above. Fix that and run the same command again.")
    marker.write_text(_recipe(), encoding="utf-8")
