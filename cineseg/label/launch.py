"""Starts MONAI Label's server with the app, on this machine alone."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from cineseg.label.folder import AppFolder
from cineseg.models import SHIPPED, find_bundle
from cineseg.review.address import HOST, new_token

TOKEN_VARIABLE = "CINESEG_LABEL_TOKEN"
QUIET_MAIN = "from monailabel.main import Main; Main('WARNING').run()"


def offered_models(first: str) -> dict[str, str]:
    """The bundles by name. Slicer runs the first, which may be a bundle of the user's."""
    bundle = find_bundle(first)
    name = f"my_{bundle.name}" if bundle.name in SHIPPED and first not in SHIPPED else bundle.name
    return {name: str(bundle)} | {shipped: str(find_bundle(shipped)) for shipped in SHIPPED}


def token_of(folder: AppFolder) -> str:
    """It lasts as long as the app's folder, since Slicer remembers the server's address. Only its owner can read it."""
    path = folder.cache / "token"
    path.touch(mode=0o600)
    if not path.read_text():
        path.write_text(new_token())
    return path.read_text().strip()


def launch(python: Path, studies: Path, folder: AppFolder, models: dict[str, str], port: int) -> NoReturn:
    """This process becomes the server, so that it gets the signals meant for it. On Windows it waits for the server."""
    home = folder.cache / "server"
    home.mkdir(exist_ok=True)
    (home / "main.py").write_text("from cineseg.label.app import CinesegApp\n", encoding="utf-8")
    options = {"app": home, "studies": studies.resolve(), "host": HOST, "port": port, "verbose": "WARNING"}
    command = [str(python), "-c", QUIET_MAIN, "start_server", "--uvicorn_app=cineseg.label.server:app"]
    command += [f"--{name}={value}" for name, value in options.items()]
    for name, value in {"folder": str(folder.root), "models": json.dumps(models), "python": sys.executable}.items():
        command += ["--conf", name, value]
    # FastAPI reports to whatever OTEL_… names, and MONAI_LABEL_… can name a login server.
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "MONAI_LABEL_"))}
    variables |= {
        TOKEN_VARIABLE: token_of(folder),
        "MONAI_LABEL_SESSION_PATH": str(folder.cache / "sessions"),
        "MONAI_LABEL_AUTO_UPDATE_SCORING": "false",  # it would start a process after every sample
    }
    sys.stdout.flush()
    os.chdir(home)  # MONAI Label reads settings from a .env in the current folder
    folder.release()  # the server claims it again
    if sys.platform == "win32":  # where execve quotes no argument, and hands the console back to the shell
        sys.exit(subprocess.call(command, env=variables))
    os.execve(python, command, variables)
