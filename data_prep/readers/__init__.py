"""Files in, cines out: NIfTI, NRRD and DICOM."""

from collections.abc import Collection
from pathlib import Path

from data_prep.cine import Cine, CineError
from data_prep.readers.dicom import starts_like_dicom
from data_prep.readers.folders import files_below, is_folder
from data_prep.readers.image_files import is_image_file
from data_prep.readers.studies import Study, find_studies, read_files

__all__ = ["Study", "find_studies", "read_cine"]


def read_cine(
    path: str | Path, *, series: int | Collection[int] = (), spacing_mm: tuple[float, float, float] | None = None
) -> Cine:
    """Reads a NIfTI or NRRD file, or the short-axis cine of the one DICOM study in a folder or file.

    Args:
        series: The numbers of the DICOM series to take, in place of the automatic choice.
        spacing_mm: Pixel size along x and y and the slice distance, for a file that has lost them.

    Raises:
        CineError: If the input is missing, damaged, incomplete or too large.
    """
    if spacing_mm is not None and len(spacing_mm) != 3:
        raise CineError(f"spacing_mm is (x, y, slice distance), not {spacing_mm}.")
    path = Path(path)
    files = files_below(path)
    if is_folder(path) and any(map(is_image_file, files)) and not any(map(starts_like_dicom, files)):
        raise CineError(f"{path}: is a folder of image files. Name one of them, or use find_studies.")
    return read_files(path, files, [series] if isinstance(series, int) else series, spacing_mm)
