"""Images into scans: each is one acquisition of one slice, with its frames in order of time."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median, median_low
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from data_prep.readers.dicom.files import DicomFile
from data_prep.readers.dicom.header import Header
from data_prep.readers.header_values import plausible_frame_time_ms

T = TypeVar("T")

SAME_POSITION_MM = 0.5
SAME_COSINES = 0.01
MIN_FRAMES = 3
EVEN_STEP_RANGE = (0.3, 1.6)  # of the usual step between frames
RR_RANGE_MS = (250.0, 3000.0)
# Values of ImageType and FrameType for anything but a plain magnitude image.
OTHER_CONTRAST = re.compile(
    r"\\(P|R|I|PHASE|REAL|IMAGINARY|LOCALIZER|PERFUSION|PSIR|[^\\]*(MAP|VELOCITY|FLOW|_PCA)[^\\]*)\\"
)
OTHER_CINE = re.compile(r"flow|venc|\btag|\bgrid|locali[sz]er|scout|survey")
OTHER_SEQUENCE = re.compile(r"molli|sasha|t[12]\W?map|t2\*|t2star|\blge\b|psir|perf")  # but not "cine after perfusion"


@dataclass(eq=False)
class Image:
    """One frame of a file. `copies` are the other images that claim to be the same."""

    file: DicomFile
    frame: int
    header: Header
    copies: list["Image"] = field(default_factory=list)

    @cached_property
    def trigger_ms(self) -> float | None:
        return self.header.number("TriggerTime", "NominalCardiacTriggerDelayTime")

    @cached_property
    def number(self) -> tuple[int, int]:
        return self.header.integer("InstanceNumber"), self.frame


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def clustered(items: Iterable[T], alike: Callable[[T, T], bool]) -> list[list[T]]:
    """Each item joins the first cluster whose first member it is like."""
    clusters: list[list[T]] = []
    for item in items:
        if home := next((cluster for cluster in clusters if alike(cluster[0], item)), None):
            home.append(item)
        else:
            clusters.append([item])
    return clusters


def irregular_step(times_ms: Sequence[float]) -> tuple[float, float] | None:
    """The first two neighbours that lie too far apart or too close together."""
    usual = median_low([later - earlier for earlier, later in pairwise(times_ms)] or [0])
    low, high = EVEN_STEP_RANGE
    return next(((a, b) for a, b in pairwise(times_ms) if not low * usual < b - a <= high * usual), None)


@dataclass(eq=False)
class Scan:
    """`times_ms` is empty if the frames could be ordered only by their numbers."""

    images: list[Image]
    times_ms: list[float]

    @property
    def header(self) -> Header:
        return self.images[0].header

    @cached_property
    def series(self) -> int:
        return self.header.integer("SeriesNumber")

    @cached_property
    def words(self) -> str:
        return self.header.description.lower().replace("_", " ")

    @cached_property
    def position_mm(self) -> NDArray[np.float64]:
        return np.array(self.header.numbers("ImagePositionPatient"))

    @cached_property
    def directions(self) -> NDArray[np.float64]:
        """Columns: along a row, along a column, and the normal; in LPS, made orthonormal."""
        left, _, right = np.linalg.svd(np.reshape(self.header.numbers("ImageOrientationPatient"), (2, 3)), False)
        in_plane = left @ right
        return np.column_stack([*in_plane, np.cross(*in_plane)])

    @property
    def normal(self) -> NDArray[np.float64]:
        return self.directions[:, 2]

    @cached_property
    def order(self) -> tuple[float, int, tuple[int, int]]:
        """Sorts scans from first to last."""
        return self.header.clock_s or 0, self.series, min(image.number for image in self.images)

    @cached_property
    def frame_time_ms(self) -> float | None:
        return (self.times_ms[-1] - self.times_ms[0]) / (len(self.times_ms) - 1) if self.times_ms else None

    @cached_property
    def rr_interval_ms(self) -> float | None:
        rate = self.header.number("HeartRate")
        interval = self.header.number("NominalInterval", "RRIntervalTimeNominal") or (60_000 / rate if rate else 0)
        return interval if RR_RANGE_MS[0] <= interval <= RR_RANGE_MS[1] else None

    @cached_property
    def not_a_cine(self) -> str:
        """Why this scan is passed over, if it is."""
        header, images = self.header, self.images
        if header.text("Modality") not in ("MR", "OT", ""):
            return "not MR"
        if header.text("PhaseContrast") == "YES" or re.search(r"_v\d+", header.text("SequenceName")):
            return "flow"
        inverted = "IR" in header.text("ScanningSequence") or header.text("InversionRecovery") == "YES"
        if inverted or header.number("InversionTime"):
            return "inversion recovery, as in late enhancement or mapping"
        if not _is_magnitude(header):
            return "a localiser, a map, flow or a phase image"
        if len(images) < MIN_FRAMES:
            return "still images"
        if found := OTHER_CINE.search(self.words) or ("cine" not in self.words and OTHER_SEQUENCE.search(self.words)):
            return f"described as {found[0]}"
        echoes_ms = [image.header.number("EchoTime", "EffectiveEchoTime") or 0 for image in images]
        if max(echoes_ms) > 1.5 * min(echoes_ms) > 0:
            return "several echoes, as in mapping"
        one_phase = bool(images[0].trigger_ms) and len({image.trigger_ms for image in images}) == 1
        if one_phase or (self.times_ms and not plausible_frame_time_ms(self.frame_time_ms)):
            return "one image a heartbeat, as in perfusion or mapping"
        return ""


def _is_magnitude(header: Header) -> bool:
    kind = "\\".join(["", header.text("FrameType", "ImageType"), header.text("ComplexImageComponent"), ""])
    return not OTHER_CONTRAST.search(kind)


def is_placed(header: Header) -> bool:
    """Whether this is a grey image with a position and an orientation."""
    cosines = header.numbers("ImageOrientationPatient")
    placed = len(header.numbers("ImagePositionPatient")) == 3 and len(cosines) == 6
    return placed and header.integer("SamplesPerPixel") == 1 and any(cosines[:3]) and any(cosines[3:])


def same_grid(one: Header, other: Header) -> bool:
    """Whether two images have the same matrix, pixel size and orientation."""

    def close(keyword: str, tolerance: float) -> bool:
        ours, theirs = one.numbers(keyword), other.numbers(keyword)
        return ours == theirs or (len(ours) == len(theirs) and math.dist(ours, theirs) < tolerance)

    sized = close("Rows", 1) and close("Columns", 1) and close("PixelSpacing", 1e-3)
    return sized and close("ImageOrientationPatient", SAME_COSINES)


def find_scans(files: Iterable[DicomFile]) -> list[Scan]:
    images = [Image(file, frame, header) for file in files for frame, header in enumerate(file.frames)]
    scans = []
    for series in grouped((image for image in images if is_placed(image.header)), _series_of):
        for one_slice in clustered(series, _same_slice):
            scans += _split_in_time(_without_copies(one_slice))
    return sorted(scans, key=lambda scan: scan.order)


def _series_of(image: Image) -> Hashable:
    return image.header.text("SeriesInstanceUID"), image.header.integer("SeriesNumber"), _is_magnitude(image.header)


def _same_slice(one: Image, other: Image) -> bool:
    apart_mm = math.dist(one.header.numbers("ImagePositionPatient"), other.header.numbers("ImagePositionPatient"))
    return apart_mm < SAME_POSITION_MM and same_grid(one.header, other.header)


def _without_copies(images: list[Image]) -> list[Image]:
    """UIDs cannot tell: an archive may give a copy a new one, and an anonymiser may give all images the same."""
    originals = []
    for same in grouped(images, lambda i: (i.number, i.trigger_ms, _phase(i), _acquisition(i), i.header.clock_s)):
        if len(same) > 1:
            same.sort(key=lambda image: -image.file.path.stat().st_size)  # a whole copy before a truncated one
            same[0].copies = same[1:]
        originals.append(same[0])
    return originals


def _phase(image: Image) -> int:
    return image.header.integer("TemporalPositionIndex", "TemporalPositionIdentifier")


def _acquisition(image: Image) -> int:
    return image.header.integer("FrameAcquisitionNumber", "AcquisitionNumber")


def _in_order(images: list[Image]) -> Scan:
    """By trigger time; else by the clock, as in real time; else by number."""
    by_trigger = sorted(images, key=lambda image: (image.trigger_ms or 0, image.number))
    triggers = [image.trigger_ms for image in by_trigger if image.trigger_ms is not None]
    triggered = len(triggers) == len(images) and triggers[0] < triggers[-1]
    if triggered and not irregular_step(triggers):
        return Scan(by_trigger, triggers)
    by_clock = sorted(images, key=lambda image: image.header.clock_s or 0)
    clock_ms = [1000 * ((image.header.clock_s or 0) - (by_clock[0].header.clock_s or 0)) for image in by_clock]
    if clock_ms[-1] and not irregular_step(clock_ms):
        return Scan(by_clock, clock_ms)
    if triggered:
        return Scan(by_trigger, triggers)
    return Scan(sorted(images, key=lambda image: (_phase(image), image.number)), [])


def _split_in_time(images: list[Image]) -> list[Scan]:
    """One series may hold a slice twice. A split is believed only if each part is a cine from the start of the beat."""
    whole = _in_order(images)
    if len(images) < 2 * MIN_FRAMES - 1 or (whole.times_ms and not irregular_step(whole.times_ms)):
        return [whole]
    numbered = sorted(images, key=lambda image: image.number)
    beats = [numbered[:1]]
    for previous, image in pairwise(numbered):
        restarts = (image.trigger_ms or _phase(image)) < (previous.trigger_ms or _phase(previous))
        if restarts or len(beats[-1]) == image.header.integer("CardiacNumberOfImages") > 1:
            beats.append([])
        beats[-1].append(image)
    for parts in (grouped(images, _acquisition), grouped(images, lambda image: image.header.clock_s), beats):
        scans = [_in_order(part) for part in parts]
        if len(scans) > 1 and _are_repeats(scans):
            return scans
    return [whole]


def _are_repeats(scans: list[Scan]) -> bool:
    if not all(scan.times_ms for scan in scans):
        clocks_s = sorted({scan.order[0] for scan in scans})
        ticks = any(later - earlier <= 1 for earlier, later in pairwise(clocks_s))  # real time, on a coarse clock
        return not ticks and {len(scan.images) for scan in scans} == {max(len(scans[0].images), MIN_FRAMES)}
    starts = [scan.times_ms[0] for scan in scans]
    step_ms = median(scan.frame_time_ms or 0 for scan in scans)
    return max(starts) - min(starts) < 0.35 * step_ms and not all(irregular_step(scan.times_ms) for scan in scans)
