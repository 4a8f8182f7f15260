"""Files in, cines out."""

from pathlib import Path

from data_prep.cine import Cine, CineError
from data_prep.readers.nifti import read_nifti

__all__ = ["read_cine"]


def read_cine(path: str | Path) -> Cine:
    if not Path(path).exists():
        raise CineError(f"{path}: no such file or folder.")
    return read_nifti(Path(path))
