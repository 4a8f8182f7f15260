"""Sunnybrook's contours: a text file of `x y` points for each contoured DICOM image."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.path import Path as Polygon
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError, Structure
from data_prep.training.datasets.truth import Annotation

CAVITY_FILES = "IM-*-icontour-manual.txt"
# Contours run through pixel centres. Slightly moved, they enclose half of those, and so keep their area.
NUDGE = (1e-3, 3e-4)


def _inside(contour: Path, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """The pixels `(x, y)` whose centre the contour encloses. Its points count from the image's corner."""
    try:
        polygon = Polygon(np.loadtxt(contour, ndmin=2) - 0.5 + NUDGE)
    except ValueError as error:
        raise CineError(f"{contour}: each line must be a point, `x y`.") from error
    return polygon.contains_points(np.indices(shape).reshape(2, -1).T).reshape(shape)


@dataclass(frozen=True)
class Contours:
    """All contours below a patient's folder. `IM-0001-0048-…` belongs to `48.dcm` or `IM-0001-0048.dcm`."""

    folder: Path

    def read(self, cine: Cine) -> Iterator[Annotation]:
        width, height, slices, frames = cine.pixels.shape
        places = {
            re.split(r"\D", path.stem)[-1].lstrip("0"): divmod(k, frames) for k, (path, _) in enumerate(cine.sources)
        }
        walls = {path.name: path for path in self.folder.rglob(CAVITY_FILES.replace("icontour", "ocontour"))}
        annotations: dict[int, Annotation] = {}
        for cavity in sorted(self.folder.rglob(CAVITY_FILES)):
            if (number := cavity.name.split("-")[2].lstrip("0")) not in places:
                raise CineError(f"{cavity}: the cine has no DICOM file with the number {number}.")
            z, frame = places[number]
            empty = np.zeros((width, height, slices), np.uint8), np.zeros((slices, len(Structure)), bool)
            annotation = annotations.setdefault(frame, Annotation(f"frame{frame + 1:02}", frame, *empty))
            wall = walls.get(cavity.name.replace("icontour", "ocontour"))
            for structure, contour in ((Structure.MYOCARDIUM, wall), (Structure.LV, cavity)):
                if contour:
                    annotation.labels[_inside(contour, (width, height)), z] = structure
                    annotation.known[z, structure] = True
        yield from annotations.values()
