"""The files of one study: what they hold, and the cine among them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.cine import Cine, CineError
from data_prep.flags import Flag, make_flag
from data_prep.grouping import grouped
from data_prep.readers.dicom.assembly import assemble
from data_prep.readers.dicom.checks import defect_of
from data_prep.readers.dicom.files import DicomFile, read_header
from data_prep.readers.dicom.identity import Identity, Origin, study_keys
from data_prep.readers.dicom.lookalikes import Contents, are_two_exams, may_be_several_exams, split_into_exams
from data_prep.readers.dicom.scans import Scan, find_scans
from data_prep.readers.dicom.stacks import MAX_REPEATED_FRACTION, Stack, find_stacks, same_protocol, series_text

PARALLEL_COSINE = 0.996  # 5 degrees
NEXT_SLICE_GAP_RANGE = (0.6, 1.5)  # a slice that continues a stack lies this many of its gaps from the nearest slice
GAP_OF_A_SINGLE_SLICE_MM = 15.0


@dataclass(frozen=True)
class Series:
    """A line of `cineseg inspect`."""

    number: int
    description: str
    matrix: tuple[int, int]
    slices: int
    frames: int
    verdict: str


class Exam:
    """Reads headers only, until `read` is called. `series` limits the choice to those numbers, whatever they hold."""

    def __init__(self, path: Path, files: Iterable[Path], series: Collection[int] = ()) -> None:
        self.path, self.chosen = path, set(series)
        self.files: list[DicomFile] = []
        self.damaged: list[str] = []
        for file in files:
            try:
                if dicom_file := read_header(file):
                    self.files.append(dicom_file)
            except CineError as error:
                self.damaged.append(str(error))
        if (studies := _count_studies(self.files)) > 1:
            raise CineError(f"{path}: holds {studies} studies or patients. Name one's folder, or use find_studies.")
        self.scans = find_scans(self.files)
        if self.chosen:
            self.stacks = find_stacks(self._chosen_scans())
        else:
            stacks = find_stacks([scan for scan in self.scans if not scan.not_a_cine])
            self.stacks = [stack for stack in stacks if not stack.is_long_axis]

    def _chosen_scans(self) -> list[Scan]:
        if absent := self.chosen - {scan.series for scan in self.scans}:
            raise self._refusal(f"there are no images of series {series_text(tuple(sorted(absent)))}")
        scans = [scan for scan in self.scans if scan.series in self.chosen]
        cines = {scan.series for scan in scans if not scan.not_a_cine}  # a series may hold phase images as well
        return [scan for scan in scans if scan.series not in cines or not scan.not_a_cine]

    def _refusal(self, found: str, advice: str = "") -> CineError:
        if self.damaged:
            return CineError(f"{self.path}: {found}. Perhaps because of {self.damaged[0]}")
        advice = advice or "Run `cineseg inspect` to see what is there, and choose with --series."
        return CineError(f"{self.path}: {found}. {advice}")

    def stack(self) -> Stack:
        """The stack to take. Raises if there is none, or if it is not whole."""
        if not self.files:
            raise CineError(self.damaged[0] if self.damaged else f"{self.path}: holds no DICOM, NIfTI or NRRD image.")
        if not self.stacks:
            if self.path.is_file() and len(self.files[0].frames) == 1:
                raise self._refusal("is a single image, not a cine", "Name the folder that holds the whole series.")
            raise self._refusal("holds no short-axis cine")
        stack = self.stacks[0]
        is_mostly_repeated = len(stack.replaced) > MAX_REPEATED_FRACTION * len(stack.scans)
        if is_mostly_repeated and are_two_exams(Contents.of(stack.scans), Contents.of(stack.replaced)):
            raise self._refusal("seems to hold two exams under one UID and name", "Give each a folder of its own.")
        if defect := defect_of(stack) or self._left_out(stack):
            raise self._refusal(defect, "Export the series again, or choose others with --series.")
        return stack

    def _left_out(self, stack: Stack) -> str:
        """Names a slice that continues the stack but could not join it: without it the heart would be cut short."""
        for other in self.stacks[1:]:
            if scan := _continuation(stack, other.scans):
                differs = f"differs from series {series_text(stack.series)} in matrix, angle, sequence or contrast"
                return f"{stack.slice_name(scan)} {differs}"
        remnants = [scan for scan in self.scans if scan.not_a_cine and self._is_remnant(scan, stack)]
        # Those of the stack's own series count one by one, and those of another series together.
        for scans in grouped(remnants, lambda scan: scan if scan.series in stack.series else scan.series):
            if scan := _continuation(stack, scans):
                return f"{stack.slice_name(scan)} has {len(scan.images)} of {len(stack.scans[0].images)} phases"
        return ""

    def _is_remnant(self, scan: Scan, stack: Stack) -> bool:
        """A slice that has lost most of its phases no longer looks like a cine."""
        if scan.series in stack.series:
            return True
        is_cut_short = len(scan.images) < scan.header.integer("CardiacNumberOfImages")
        return not self.chosen and is_cut_short and same_protocol(scan, stack.scans[0])

    def read(self) -> Cine:
        stack = self.stack()
        return assemble(self.path, stack, list(self._flags(stack)))

    def _flags(self, stack: Stack) -> Iterator[Flag]:
        if self.damaged:
            yield make_flag("damaged_files", f"{len(self.damaged)} of the exam's files could not be read.")
        if not stack.faces_apex:
            yield make_flag("unusual_plane", "The slices are not angled like a usual short-axis stack.")
        if reason := stack.scans[0].not_a_cine:
            yield make_flag("not_a_cine", f"The chosen series does not look like a cine: {reason}.")
        for other in filter(self._is_alternative, self.stacks[1:]):
            found = (
                f"Series {series_text(stack.series)} was taken. "
                f"Series {series_text(other.series)} is another cine, with {len(other.scans)} slices."
            )
            yield make_flag("other_stack", found, severity="note" if other.has_few_slices else "warning")

    def _is_alternative(self, other: Stack) -> bool:
        """Whether the user may have meant this stack, and not the one that is taken."""
        is_parallel = abs(other.normal @ self.stacks[0].normal) > PARALLEL_COSINE
        return bool(self.chosen or is_parallel or other.faces_apex)

    def listing(self) -> list[Series]:
        """A line for each series, or several if its scans have different verdicts."""
        verdicts = self._verdicts()
        lines = []
        for scans in grouped(self.scans, lambda scan: (scan.series, verdicts[scan])):
            frames = max(len(scan.images) for scan in scans)
            lines.append(_line(scans[0].images[0].file, len(scans), frames, verdicts[scans[0]]))
        listed = {line.number for line in lines}
        for files in grouped(self.files, lambda file: file.header.integer("SeriesNumber")):
            if files[0].header.integer("SeriesNumber") not in listed:
                lines.append(_line(files[0], 1, len(files), "in colour, or without a position"))
        return sorted(lines, key=lambda line: line.number)

    def _verdicts(self) -> dict[Scan, str]:
        verdicts = {scan: "not chosen" if self.chosen else scan.not_a_cine or "a long-axis cine" for scan in self.scans}
        for stack in self.stacks:
            kind = "another short-axis cine" if self._is_alternative(stack) else "a cine in another plane"
            verdict = "taken" if stack is self.stacks[0] else f"{kind} (--series {series_text(stack.series)})"
            verdicts |= dict.fromkeys(stack.scans, verdict)
            verdicts |= dict.fromkeys(stack.replaced, "scanned twice; the other scan is taken")
        return verdicts


def _count_studies(files: list[DicomFile]) -> int:
    headers = defaultdict(list)
    for file in files:
        headers[Identity.of(file.header)].append(file.header)
    named_studies = len(set(study_keys(headers, lambda identity: headers[identity]).values()))
    return _count_exams(files) if named_studies == 1 else named_studies


def _count_exams(files: list[DicomFile]) -> int:
    by_folder = {same[0].path.parent: same for same in grouped(files, lambda file: file.path.parent)}
    origins = {folder: {Origin.of(file.header) for file in same} for folder, same in by_folder.items()}
    if not may_be_several_exams(origins):
        return 1
    return len(split_into_exams(list(by_folder), lambda folder: by_folder[folder]))


def _continuation(stack: Stack, scans: list[Scan]) -> Scan | None:
    """The nearest of some parallel scans, if it lies where the stack's next slice would."""
    if abs(scans[0].normal @ stack.normal) < PARALLEL_COSINE:
        return None

    def distance_mm(scan: Scan) -> float:
        return float(np.abs(stack.depths_mm - stack.depth_mm(scan)).min())

    gap_mm = np.diff(stack.depths_mm).mean() if len(stack.scans) > 1 else GAP_OF_A_SINGLE_SLICE_MM
    nearest = min(scans, key=distance_mm)
    low, high = NEXT_SLICE_GAP_RANGE
    return nearest if low * gap_mm < distance_mm(nearest) < high * gap_mm else None


def _line(file: DicomFile, slices: int, frames: int, verdict: str) -> Series:
    header = file.header
    matrix = header.integer("Columns"), header.integer("Rows")
    return Series(header.integer("SeriesNumber"), header.decoded("SeriesDescription"), matrix, slices, frames, verdict)
