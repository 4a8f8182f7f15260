"""Sunnybrook's contours: a text file of `x y` points for each contoured DICOM image."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from skimage.measure import grid_points_in_poly

from data_prep.cine import Cine, CineError, Structure
from data_prep.readers.folders import files_below
from data_prep.training.datasets.truth import Annotation

ENDOCARDIUM_FILES = "IM-*-icontour-manual.txt"
# Contours run through pixel centres. Slightly moved, they enclose half of those, and so keep their area.
NUDGE_PIXELS = (1e-3, 3e-4)


@dataclass(frozen=True)
class Contours:
    """All contours below a patient's folder. `IM-0001-0048-…` belongs to `48.dcm` or `IM-0001-0048.dcm`."""

    folder: Path

    def read(self, cine: Cine) -> Iterator[Annotation]:
        width, height, slices, frames = cine.pixels.shape
        index_by_number = {_image_number(path): index for index, (path, _) in enumerate(cine.sources)}
        files = files_below(self.folder)
        files_by_name = {path.name: path for path in files}
        annotations: dict[int, Annotation] = {}
        for endocardium in sorted(path for path in files if path.match(ENDOCARDIUM_FILES)):
            number = endocardium.name.split("-")[2].lstrip("0")
            if number not in index_by_number:
                raise CineError(f"{endocardium}: the cine has no DICOM file with the number {number}.")
            z, frame = divmod(index_by_number[number], frames)
            if frame not in annotations:
                labels = np.zeros((width, height, slices), np.uint8)
                known = np.zeros((slices, len(Structure)), bool)
                annotations[frame] = Annotation(f"frame{frame + 1:02}", frame, labels, known)

            epicardium = files_by_name.get(endocardium.name.replace("icontour", "ocontour"))
            for structure, contour in ((Structure.MYOCARDIUM, epicardium), (Structure.LV, endocardium)):
                if contour:
                    annotations[frame].labels[_enclosed_pixels(contour, (width, height)), z] = structure
                    annotations[frame].known[z, structure] = True
        yield from annotations.values()


def _image_number(dicom_file: Path) -> str:
    """The digits that end its name, without leading zeros."""
    return re.split(r"\D", dicom_file.stem)[-1].lstrip("0")


def _enclosed_pixels(contour: Path, shape: tuple[int, int]) -> NDArray[np.bool_]:
    """The pixels `(x, y)` whose centre the contour encloses. Its points count from the image's corner."""
    try:
        x, y = np.loadtxt(contour, ndmin=2).T
    except (OSError, ValueError) as error:
        raise CineError(f"{contour}: must be a text file with a point, `x y`, on each line.") from error
    return grid_points_in_poly(shape, np.column_stack([x, y]) - 0.5 + NUDGE_PIXELS)
