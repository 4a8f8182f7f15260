"""NRRD files, as ITK and 3D Slicer write them."""

from pathlib import Path

import numpy as np

from data_prep.cine import Cine, CineError
from data_prep.readers.limits import check_size, decoding
from data_prep.readers.volume import cine_from_volume

MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001}
MS_PER_UNIT = {"s": 1000.0, "sec": 1000.0, "ms": 1.0, "msec": 1.0}
TIME_KINDS = ("time", "list", "vector")


def read_nrrd(path: Path) -> Cine:
    import nrrd

    with decoding(path), path.open("rb") as file:
        header = nrrd.read_header(file)
        check_size(path, header["sizes"].tolist())
        array = nrrd.read_data(header, file, str(path))
        kinds = header.get("kinds", ["domain"] * array.ndim)
        if any("color" in kind for kind in kinds):
            raise CineError(f"{path}: its voxels are colours. Export the magnitude images.")
        spacings = np.asarray(header.get("spacings", np.full(array.ndim, np.nan)))
        directions = np.asarray(header.get("space directions", np.diag(np.nan_to_num(spacings, nan=1))), np.float64)
        timed = [axis for axis in range(array.ndim) if kinds[axis] in TIME_KINDS or np.isnan(directions[axis]).any()]
        time = timed[0] if timed else 3
        space = [axis for axis in range(array.ndim) if axis != time][:3]
        if "space directions" not in header:
            directions = directions[:, [*space, *timed[:1]]]
        space_units, units = header.get("space units", []), header.get("units", [""] * array.ndim)

        affine = np.eye(4)
        steps = directions[space, :3].T
        affine[: len(steps), : len(space)] = steps
        if len(space) == 2:
            normal = np.cross(affine[:3, 0], affine[:3, 1])
            affine[:3, 2] = normal / np.linalg.norm(normal)
        origin = header.get("space origin", np.zeros(3))[:3]
        affine[: len(origin), 3] = origin
        affine[:3] *= MM_PER_UNIT.get(space_units[0] if space_units else units[space[0]], 1.0)
        named = header.get("space", "LPS").upper()  # ITK names no space for 4D, and means LPS
        affine[0] *= 1 if named.startswith("R") else -1
        affine[1] *= 1 if named[1:2] == "A" or "ANTERIOR" in named else -1

        frame_time_ms = None
        if time < array.ndim:
            step, unit = (directions[time, -1], space_units[3]) if space_units[3:] else (spacings[time], units[time])
            frame_time_ms = float(step) * MS_PER_UNIT.get(unit, 0)
            array = np.moveaxis(array, time, len(space))
            array = array if len(space) == 3 else np.expand_dims(array, 2)
    return cine_from_volume(path, array, affine, frame_time_ms, {})
