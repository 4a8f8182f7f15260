"""Hands a DICOM cine to the server, whose pydicom is too old to read it, with all that its measures need.

As a program, run in cineseg's own environment, it converts its first argument into its second.
"""

import subprocess
import sys
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from cineseg.label.folder import read_json, write_json
from data_prep.cine import Cine, CineError
from data_prep.flags import Flag
from data_prep.readers import read_cine
from data_prep.readers.image_files import is_image_file
from data_prep.readers.limits import decoding
from data_prep.writers import write_cine

PIXELS, FACTS = "image.nii.gz", "cine.json"


def save_converted(cine: Cine, folder: Path) -> None:
    facts = {field.name: getattr(cine, field.name) for field in fields(cine) if field.name not in ("pixels", "sources")}
    write_cine(cine, folder / PIXELS)
    write_json(facts | {"affine": cine.affine.tolist(), "flags": list(map(asdict, cine.flags))}, folder / FACTS)


def load_converted(folder: Path) -> Cine:
    with decoding(folder / PIXELS):
        pixels = np.asarray(nib.Nifti1Image.from_filename(folder / PIXELS).dataobj)
    stored = read_json(folder / FACTS)
    facts: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
    facts |= {"affine": np.array(stored["affine"]), "flags": tuple(Flag.from_dict(flag) for flag in stored["flags"])}
    return Cine(pixels, **facts)


def read_upload(path: Path, python: str, scratch: Path) -> Cine:
    """An image file, or DICOM as a file, a folder or a zip. `python` is the interpreter that can read DICOM."""
    if is_image_file(path):
        return read_cine(path)
    # Its stderr is dropped, since pydicom's remarks there quote ids from the headers.
    done = subprocess.run([python, "-m", __name__, path, scratch], capture_output=True, text=True)
    if done.returncode:
        raise CineError(done.stdout.strip() or "The upload cannot be read. `cineseg inspect` on it says why.")
    return load_converted(scratch)


if __name__ == "__main__":
    try:
        save_converted(read_cine(sys.argv[1]), Path(sys.argv[2]))
    except CineError as refusal:
        print(refusal)
        sys.exit(1)
