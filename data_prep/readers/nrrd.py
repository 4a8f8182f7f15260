"""NRRD files, as ITK and 3D Slicer write them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import CineError
from data_prep.readers.limits import check_size, decoding
from data_prep.readers.volume import Volume

MM_PER_UNIT = {"m": 1000.0, "cm": 10.0, "um": 0.001}
MS_PER_UNIT = {"s": 1000.0, "sec": 1000.0, "ms": 1.0, "msec": 1.0}
EVEN_STEP_TOLERANCE = 0.2
TIME_KINDS = ("time", "list", "vector")


def read_nrrd(path: Path) -> Volume:
    import nrrd  # on first use, since most cohorts hold no NRRD file

    with decoding(path), path.open("rb") as file:
        header = nrrd.read_header(file)
        check_size(path, header["sizes"].tolist())
        if any("color" in kind for kind in header.get("kinds", ())):
            raise CineError(f"{path}: its voxels are colours. Export the magnitude images.")
        array = nrrd.read_data(header, file, str(path))

        time_axis = _time_axis(header)
        space_axes = [axis for axis in range(array.ndim) if axis != time_axis][:3]
        affine = _affine(header, space_axes)
        frame_time_ms = None
        if time_axis is not None:
            frame_time_ms = _frame_time_ms(header, time_axis)
            array = np.moveaxis(array, time_axis, len(space_axes))
            if len(space_axes) < 3:
                array = np.expand_dims(array, 2)  # one slice over time
    return Volume(path, array, affine, frame_time_ms, nrrd_header=header)


def _time_axis(header: dict[str, Any]) -> int | None:
    """The first axis that is not space, by its kind or by having no direction; else the fourth, if there is one."""
    for axis in range(header["dimension"]):
        has_time_kind = "kinds" in header and header["kinds"][axis] in TIME_KINDS
        lacks_direction = "space directions" in header and np.isnan(header["space directions"][axis]).any()
        if has_time_kind or lacks_direction:
            return axis
    return 3 if header["dimension"] > 3 else None


def _affine(header: dict[str, Any], space_axes: list[int]) -> NDArray[np.float64]:
    """In RAS millimetres."""
    if "space directions" in header:
        steps = np.asarray(header["space directions"], np.float64)[space_axes, :3].T
    else:
        spacings = np.asarray(header.get("spacings", np.ones(header["dimension"])))
        steps = np.diag(np.nan_to_num(spacings[space_axes], nan=1))
    affine = np.eye(4)
    affine[: steps.shape[0], : steps.shape[1]] = steps
    if len(space_axes) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    origin = header.get("space origin", np.zeros(3))[:3]
    affine[: len(origin), 3] = origin

    space_units = header.get("space units")
    unit = space_units[0] if space_units else _unit_of(header, space_axes[0])
    affine[:3] *= MM_PER_UNIT.get(unit, 1.0)

    space = header.get("space", "LPS").upper()  # ITK names no space for 4D, and means LPS
    x_points_right = space.startswith("R")
    y_points_anterior = space[1:2] == "A" or "ANTERIOR" in space
    affine[0] *= 1 if x_points_right else -1
    affine[1] *= 1 if y_points_anterior else -1
    return affine


def _frame_time_ms(header: dict[str, Any], time_axis: int) -> float | None:
    """None without a unit of time. ITK makes time a fourth axis of its space; Slicer gives that axis a spacing."""
    if step_ms := _step_of_listed_times_ms(header, time_axis):
        return step_ms
    space_units = header.get("space units", ())
    if len(space_units) > 3 and "space directions" in header:
        step, unit = header["space directions"][time_axis][-1], space_units[3]
    elif "spacings" in header:
        step, unit = header["spacings"][time_axis], _unit_of(header, time_axis)
    else:
        return None
    return float(step) * MS_PER_UNIT[unit] if unit in MS_PER_UNIT else None


def _step_of_listed_times_ms(header: dict[str, Any], time_axis: int) -> float | None:
    """Slicer lists each frame's time, for a sequence and for a multi-volume. None unless they are evenly spaced."""
    listed = header.get(f"axis {time_axis} index values") or header.get("MultiVolume.FrameLabels", "")
    unit = header.get("MultiVolume.FrameIdentifyingDICOMTagUnits") or _unit_of(header, time_axis)
    unit = header.get(f"axis {time_axis} index unit", unit)
    try:
        steps = np.diff([float(time) for time in listed.replace(",", " ").split()])
    except ValueError:
        return None  # the frames have names
    if unit not in MS_PER_UNIT or not steps.size or not np.allclose(steps, steps.mean(), rtol=EVEN_STEP_TOLERANCE):
        return None
    return float(steps.mean()) * MS_PER_UNIT[unit]


def _unit_of(header: dict[str, Any], axis: int) -> str:
    units = header.get("units", ())
    return units[axis] if axis < len(units) else ""
