"""Files in, cines out: NIfTI, NRRD and DICOM."""

from collections.abc import Collection
from pathlib import Path

from data_prep.cine import Cine
from data_prep.readers.studies import Study, find_studies, read_files, walk

__all__ = ["Study", "find_studies", "read_cine"]


def read_cine(
    path: str | Path, *, series: Collection[int] = (), spacing_mm: tuple[float, float, float] | None = None
) -> Cine:
    """Reads a NIfTI or NRRD file, or the short-axis cine of the one DICOM study in a folder or file.

    Args:
        series: The numbers of the DICOM series to take, in place of the automatic choice.
        spacing_mm: Pixel size along x and y and the slice distance, for a file that has lost them.

    Raises:
        CineError: If the input is missing, damaged, incomplete or too large.
    """
    path = Path(path)
    return read_files(path, [file for files in walk(path) for file in files], series, spacing_mm)
