"""A stack into a cine."""

import re
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError
from data_prep.flags import Flag
from data_prep.geometry import LPS_TO_RAS, scaled_to
from data_prep.grouping import grouped
from data_prep.readers.dicom.checks import EVEN_GAP_TOLERANCE, has_uneven_gaps
from data_prep.readers.dicom.header import Header
from data_prep.readers.dicom.pixels import padding_in, read_pixels
from data_prep.readers.dicom.scans import Image, Scan
from data_prep.readers.dicom.stacks import Stack
from data_prep.readers.header_values import plausible_frame_time_ms, plausible_height_cm, plausible_weight_kg
from data_prep.readers.limits import check_size
from data_prep.readers.spacing import checked_spacing, without_spacing

LOCATION_ALONG_NORMAL = re.compile("siemens|philips", re.IGNORECASE)
MISSING_PIXEL_SIZE_MM = 0.001  # keeps the directions, and is so implausible that the spacing counts as unknown


def assemble(path: Path, stack: Stack, flags: list[Flag]) -> Cine:
    """Decodes the stack's images and no others."""
    header = stack.reference.header
    shape = (header.integer("Columns"), header.integer("Rows"), len(stack.scans), len(stack.scans[0].images))
    check_size(path, shape)
    affine = _affine(stack)
    positions_mm = stack.depths_mm - stack.depths_mm[0]
    frame_times_ms = [scan.frame_time_ms for scan in stack.scans if scan.frame_time_ms]
    rr_intervals_ms = [scan.rr_interval_ms for scan in stack.scans if scan.rr_interval_ms]
    height_m = header.number("PatientSize") or 0
    cine = Cine(
        _pixels(stack, shape),
        affine,
        frame_time_ms=plausible_frame_time_ms(median(frame_times_ms)) if frame_times_ms else None,
        flags=tuple(flags),
        slice_positions_mm=tuple(positions_mm.tolist()) if has_uneven_gaps(stack) else None,
        rr_interval_ms=median(rr_intervals_ms) if rr_intervals_ms else None,
        height_cm=plausible_height_cm(100 * height_m),
        weight_kg=plausible_weight_kg(header.number("PatientWeight")),
        series=stack.series,
        sources=tuple((image.file.path, image.frame) for scan in stack.scans for image in scan.images),
    )
    return checked_spacing(cine) if stack.reference.has_position else _with_slice_distance(cine, header)


def _with_slice_distance(cine: Cine, header: Header) -> Cine:
    """For slices that are placed by SliceLocation, which GE measures along the nearest axis of the scanner.

    Its steps are then shorter than the true ones, by a factor of up to the square root of 3.
    """
    x_mm, y_mm, step_mm = cine.spacing_mm
    recorded_mm = header.number("SpacingBetweenSlices")
    is_confirmed = np.isclose(step_mm, recorded_mm or header.number("SliceThickness") or 0, rtol=EVEN_GAP_TOLERANCE)
    if is_confirmed or cine.pixels.shape[2] == 1 or LOCATION_ALONG_NORMAL.search(header.text("Manufacturer")):
        return checked_spacing(cine)
    if recorded_mm and step_mm < recorded_mm < np.sqrt(3) * step_mm:
        affine = scaled_to(cine.affine, (x_mm, y_mm, recorded_mm))
        return checked_spacing(replace(cine, affine=affine, copied_from=None))
    cine = checked_spacing(cine)
    found = f"SliceLocation steps by {step_mm:.1f} mm, which may be less than the distance between the slices."
    return without_spacing(cine, found, cine.spacing_mm) if cine.spacing_known else cine


def _affine(stack: Stack) -> NDArray[np.float64]:
    """With the mean distance between the slices, or the thickness of a single one."""
    first, gaps = stack.reference, len(stack.scans) - 1
    y_mm, x_mm = (*first.header.numbers("PixelSpacing"), 0, 0)[:2]  # DICOM gives the distance between rows first
    slice_mm = (stack.depths_mm[-1] - stack.depths_mm[0]) / gaps if gaps else first.thickness_mm
    in_lps = np.eye(4)
    in_lps[:3, :3] = first.directions * (x_mm or MISSING_PIXEL_SIZE_MM, y_mm or MISSING_PIXEL_SIZE_MM, slice_mm)
    in_lps[:3, 3] = first.position_mm + (stack.depths_mm[0] - stack.depth_mm(first)) * stack.normal
    return LPS_TO_RAS @ in_lps


def _slope_and_intercept(image: Image) -> tuple[float, float]:
    return image.header.number("RescaleSlope") or 1.0, image.header.number("RescaleIntercept") or 0.0


def _pixels(stack: Stack, shape: tuple[int, int, int, int]) -> NDArray:
    """Decodes each file once. The values keep their stored type unless they are rescaled or the files differ in it."""
    places = {image: (frame, z) for z, scan in enumerate(stack.scans) for frame, image in enumerate(scan.images)}
    is_rescaled = any(_slope_and_intercept(image) != (1, 0) for image in places)
    off_grid = {image: scan for scan in stack.scans if not stack.is_on_grid(scan) for image in scan.images}
    pixels = None  # (frame, slice, row, column)
    for images in grouped(places, lambda image: image.file):
        stored = read_pixels(images[0].file)
        if pixels is None:
            pixels = np.empty(shape[::-1], np.float32 if is_rescaled else stored.dtype.newbyteorder("="))
        elif not np.can_cast(stored.dtype, pixels.dtype):
            pixels = pixels.astype(np.float32)
        for image in images:
            slope, intercept = _slope_and_intercept(image)
            values = _without_padding(stored[image.frame], image)
            if image in off_grid:
                values = _resampled(values, off_grid[image], stack.reference)
            pixels[places[image]] = values * slope + intercept if is_rescaled else values
        _check_copies(images, stored)
    assert pixels is not None
    if stack.scans[0].header.text("PhotometricInterpretation") == "MONOCHROME1":  # the lowest value is white
        pixels = pixels.max() - pixels
    return pixels.T


def _without_padding(stored: NDArray, image: Image) -> NDArray:
    """Padding becomes as dark as the darkest signal."""
    is_padding = padding_in(stored, image.header)
    if is_padding is None or not is_padding.any():
        return stored
    signal = stored[~is_padding]
    return np.where(is_padding, signal.min() if signal.size else 0, stored)


def _resampled(values: NDArray, scan: Scan, reference: Scan) -> NDArray:
    """An image `(row, column)` of `scan` at the pixels of `reference`, in its own type. Beyond its edge it is dark."""
    from scipy import ndimage  # on first use, since few stacks need it

    def steps_mm(of: Scan) -> NDArray[np.float64]:
        """Columns: from row to row, and from column to column."""
        return of.directions[:, [1, 0]] * of.header.numbers("PixelSpacing")

    to_index = np.linalg.pinv(steps_mm(scan))
    # Rounding keeps a rotation by 90 degrees, or a crop, exact.
    matrix = (to_index @ steps_mm(reference)).round(5)
    offset = (to_index @ (reference.position_mm - scan.position_mm)).round(2)
    shape = reference.header.integer("Rows"), reference.header.integer("Columns")
    native = values.astype(values.dtype.newbyteorder("="))
    return ndimage.affine_transform(native, matrix, offset, shape, order=1, cval=float(values.min()))


def _check_copies(images: list[Image], stored: NDArray) -> None:
    """A copy must show the same, or it is another scan, or another patient, that the headers cannot tell apart."""
    original_of = {copy: image for image in images for copy in image.copies}
    for copies in grouped(original_of, lambda copy: copy.file):
        try:
            copied = read_pixels(copies[0].file)
        except CineError:
            continue  # a damaged copy of a whole image does no harm
        if not all(np.array_equal(stored[original_of[copy].frame], copied[copy.frame]) for copy in copies):
            raise CineError(
                f"{images[0].file.path}: {copies[0].file.path} has the same series, number, position and time but "
                "other pixels. Remove the files that do not belong."
            )
