"""A stack into a cine. What is irregular about it is flagged if the volumes stay right, and refused if not."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median, median_low, multimode

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, CineError, Flag
from data_prep.geometry import LPS_TO_RAS, is_oblique
from data_prep.readers.dicom.pixels import read_pixels
from data_prep.readers.dicom.scans import Image, Scan, grouped, irregular_step
from data_prep.readers.dicom.stacks import SAME_HEART_RATE_RATIO, USUAL_THICKNESS_MM, Stack, beat_ms
from data_prep.readers.header_values import plausible_frame_time_ms, plausible_height_cm, plausible_weight_kg
from data_prep.readers.limits import check_size
from data_prep.readers.spacing import checked_spacing

EVEN_GAP_TOLERANCE = 0.02
MISSING_SLICE_GAPS = 1.75


def defect_of(stack: Stack) -> str:
    """What is missing from a stack, naming the slice; empty if nothing is."""
    frames = max(multimode(len(scan.images) for scan in stack.scans))
    for scan in stack.scans:
        count, where = len(scan.images), f"the slice at {stack.depth_mm(scan):.1f} mm (series {scan.series})"
        detail = ""
        if step := irregular_step(scan.times_ms):
            missing = step[1] - step[0] > (scan.frame_time_ms or 0)
            detail = f" ({'none' if missing else 'two'} near {sum(step) / 2:.0f} ms)"
        if count < frames:
            return f"{where} has {count} of {frames} phases{detail}"
        if count > frames:
            return f"{where} has {count} phases where the others have {frames}{detail}"
        if detail:
            return f"{where} has unevenly timed phases{detail}"
    gaps_mm = np.diff(stack.depths_mm)
    for depth_mm, gap_mm in zip(stack.depths_mm, gaps_mm, strict=False):
        if gap_mm > MISSING_SLICE_GAPS * (usual_mm := median_low(gaps_mm)):
            between = f"between {depth_mm:.1f} and {depth_mm + gap_mm:.1f} mm"
            return f"the slice at {depth_mm + usual_mm:.1f} mm is missing: there is none {between}"
    return ""


def assemble(path: Path, stack: Stack, flags: list[Flag]) -> Cine:
    """Decodes the stack's images and no others."""
    first, depths_mm = stack.scans[0], stack.depths_mm - stack.depths_mm[0]
    header = first.header
    shape = (header.integer("Columns"), header.integer("Rows"), len(stack.scans), len(first.images))
    check_size(path, shape)
    between_rows_mm, between_columns_mm = (*header.numbers("PixelSpacing"), 0, 0)[:2]
    gap_mm = depths_mm[-1] / (shape[2] - 1) if shape[2] > 1 else header.number("SliceThickness") or USUAL_THICKNESS_MM
    affine = np.eye(4)
    affine[:3, :3] = first.directions * (between_columns_mm or 1e-3, between_rows_mm or 1e-3, gap_mm)
    affine[:3, 3] = first.position_mm
    gaps_mm = np.diff(depths_mm)
    uneven = not np.allclose(gaps_mm, gap_mm, rtol=EVEN_GAP_TOLERANCE)
    if uneven:
        message = (
            f"The slices lie {gaps_mm.min():.1f} to {gaps_mm.max():.1f} mm apart. Volumes use their true positions; "
            f"NIfTI and NRRD files can hold only the mean, {gap_mm:.1f} mm."
        )
        flags = [*flags, Flag("uneven_gaps", "warning", message, slice=int(np.abs(gaps_mm - gap_mm).argmax()))]
    frame_times_ms = [scan.frame_time_ms for scan in stack.scans if scan.frame_time_ms]
    intervals_ms = [scan.rr_interval_ms for scan in stack.scans if scan.rr_interval_ms]
    cine = Cine(
        _pixels(stack, shape),
        LPS_TO_RAS @ affine,
        plausible_frame_time_ms(median(frame_times_ms)) if frame_times_ms else None,
        (*flags, *_slice_flags(stack, between_rows_mm or 1), *_timing_flags(stack)),
        orientation_known=is_oblique(affine),
        slice_positions_mm=tuple(depths_mm.tolist()) if uneven else None,
        rr_interval_ms=median(intervals_ms) if intervals_ms else None,
        height_cm=plausible_height_cm(100 * (header.number("PatientSize") or 0)),
        weight_kg=plausible_weight_kg(header.number("PatientWeight")),
        series=stack.series,
        sources=tuple((image.file.path, image.frame) for scan in stack.scans for image in scan.images),
    )
    return checked_spacing(cine)


def _rescale(image: Image) -> tuple[float, float]:
    return image.header.number("RescaleSlope") or 1.0, image.header.number("RescaleIntercept") or 0.0


def _pixels(stack: Stack, shape: tuple[int, int, int, int]) -> NDArray:
    places = [(image, (frame, z)) for z, scan in enumerate(stack.scans) for frame, image in enumerate(scan.images)]
    rescaled = any(_rescale(image) != (1, 0) for image, _ in places)
    pixels = None
    for in_file in grouped(places, lambda place: place[0].file):
        stored = read_pixels(in_file[0][0].file)
        if pixels is None:
            pixels = np.empty(shape[::-1], np.float32 if rescaled else stored.dtype.newbyteorder("="))
        elif not np.can_cast(stored.dtype, pixels.dtype):
            pixels = pixels.astype(np.float32)
        for image, place in in_file:
            slope, intercept = _rescale(image)
            pixels[place] = stored[image.frame] * slope + intercept if rescaled else stored[image.frame]
        _check_copies([image for image, _ in in_file], stored)
    assert pixels is not None
    if stack.scans[0].header.text("PhotometricInterpretation") == "MONOCHROME1":  # the lowest value is white
        pixels = pixels.max() - pixels
    return pixels.T


def _check_copies(images: list[Image], stored: NDArray) -> None:
    """A copy must show the same, or it is another scan, or another patient, that the headers cannot tell apart."""
    pairs = [(image, copy) for image in images for copy in image.copies]
    for in_file in grouped(pairs, lambda pair: pair[1].file):
        original, other = in_file[0][0].file, in_file[0][1].file
        try:
            copied = read_pixels(other)
        except CineError:
            continue  # a damaged copy of a whole image does no harm
        if not all(np.array_equal(stored[image.frame], copied[copy.frame]) for image, copy in in_file):
            raise CineError(
                f"{original.path}: {other.path} has the same series, number, position and time but other pixels. "
                "Remove the files that do not belong."
            )


def _slice_flags(stack: Stack, pixel_mm: float) -> Iterator[Flag]:
    first = stack.scans[0]
    for scan in stack.replaced:
        index = int(np.abs(stack.depths_mm - stack.depth_mm(scan)).argmin())
        taken = stack.scans[index]
        which = "later scan" if taken.order > scan.order else "earlier scan, the only one with all phases,"
        message = f"The slice at {stack.depths_mm[index]:.1f} mm was scanned twice. The {which} was taken"
        yield Flag("slice_repeated", "note", f"{message} (series {taken.series}).", slice=index)
    shifts_mm = [
        np.linalg.norm((scan.position_mm - first.position_mm) @ first.directions[:, :2]) for scan in stack.scans
    ]
    if max(shifts_mm) > pixel_mm:
        message = (
            f"The slices are shifted sideways against each other by up to {max(shifts_mm):.1f} mm. "
            "Volumes are not affected, but NIfTI and NRRD files show the slices in line."
        )
        yield Flag("slices_shifted", "warning", message, slice=int(np.argmax(shifts_mm)))


def _timing_flags(stack: Stack) -> Iterator[Flag]:
    scans: list[Scan] = stack.scans
    frames = len(scans[0].images)
    if frames > 1 and not all(scan.times_ms for scan in scans):
        yield Flag("no_trigger_times", "note", "There are no trigger times, so frames are in order of image number.")
    if 1 < frames < (declared := scans[0].header.integer("CardiacNumberOfImages")):
        message = f"Every slice has {frames} phases where the scanner recorded {declared}. End-diastole may be missing."
        yield Flag("phases_missing", "warning", message)
    beats_ms = [beat for beat in map(beat_ms, scans) if beat]
    if beats_ms and max(beats_ms) > SAME_HEART_RATE_RATIO * min(beats_ms):
        message = f"The heartbeat lasts {min(beats_ms):.0f} to {max(beats_ms):.0f} ms, depending on the slice."
        yield Flag("heart_rate_varies", "warning", f"{message} A frame may not show the same phase in each.")
