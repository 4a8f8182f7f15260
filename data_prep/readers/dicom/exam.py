"""The files of one study: what they hold, and the cine among them."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_prep.cine import Cine, CineError, Flag
from data_prep.readers.dicom.assembly import assemble, defect_of
from data_prep.readers.dicom.files import DicomFile, read_header
from data_prep.readers.dicom.scans import Scan, find_scans, grouped
from data_prep.readers.dicom.stacks import MIN_STACK_SLICES, Stack, find_stacks, same_protocol, series_text

PARALLEL_COSINE = 0.996  # 5 degrees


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
                self.files += filter(None, [read_header(file)])
            except CineError as error:
                self.damaged.append(str(error))
        if (studies := len({file.header.study_key for file in self.files})) > 1:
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
        if defect := defect_of(stack) or self._left_out(stack):
            raise self._refusal(defect, "Export the series again, or choose others with --series.")
        return stack

    def _left_out(self, stack: Stack) -> str:
        """Names a slice that continues the stack but could not join it: without it the heart would be cut short."""
        depths_mm = stack.depths_mm
        gap_mm = np.diff(depths_mm).mean() if len(depths_mm) > 1 else 15.0
        remnants = [scan for scan in self.scans if scan.not_a_cine and self._is_remnant(scan, stack)]
        parts = grouped(remnants, lambda scan: scan if scan.series in stack.series else scan.series)
        for scans in [*(other.scans for other in self.stacks[1:]), *parts]:
            if abs(scans[0].normal @ stack.normal) < PARALLEL_COSINE:
                continue
            away_mm = [np.abs(depths_mm - stack.depth_mm(scan)).min() for scan in scans]
            if 0.6 * gap_mm < min(away_mm) < 1.5 * gap_mm:
                scan = scans[int(np.argmin(away_mm))]
                where = f"the slice at {stack.depth_mm(scan):.1f} mm (series {scan.series})"
                if scan in remnants:
                    return f"{where} has {len(scan.images)} of {len(stack.scans[0].images)} phases"
                return f"{where} differs from series {series_text(stack.series)} in matrix, angle, sequence or contrast"
        return ""

    def _is_remnant(self, scan: Scan, stack: Stack) -> bool:
        """A slice that has lost most of its phases no longer looks like a cine."""
        cut_short = len(scan.images) < scan.header.integer("CardiacNumberOfImages")
        return scan.series in stack.series or (not self.chosen and cut_short and same_protocol(scan, stack.scans[0]))

    def read(self) -> Cine:
        stack = self.stack()
        return assemble(self.path, stack, list(self._flags(stack)))

    def _flags(self, stack: Stack) -> Iterator[Flag]:
        if self.damaged:
            message = f"{len(self.damaged)} DICOM files could not be read; `cineseg inspect` names them."
            yield Flag(
                "damaged_files", "warning", f"{message} If they held a first or last slice, volumes are too low."
            )
        if not stack.faces_short_axis:
            message = "The slices are not angled like a usual short-axis stack. Check that this is the right series."
            yield Flag("unusual_plane", "warning", message)
        if reason := stack.scans[0].not_a_cine:
            yield Flag("not_a_cine", "warning", f"The chosen series does not look like a cine: {reason}.")
        for other in self.stacks[1:]:
            if self._is_rival(other):
                message = (
                    f"Series {series_text(stack.series)} was taken. Series {series_text(other.series)} is another cine "
                    f"with {len(other.scans)} slices; choose it with --series."
                )
                yield Flag("other_stack", "warning" if len(other.scans) >= MIN_STACK_SLICES else "note", message)

    def _is_rival(self, other: Stack) -> bool:
        parallel = abs(other.normal @ self.stacks[0].normal) > PARALLEL_COSINE
        return bool(self.chosen or parallel or other.faces_short_axis)

    def listing(self) -> list[Series]:
        verdicts = {scan: scan.not_a_cine or "a long-axis cine" for scan in self.scans}
        if self.chosen:
            verdicts = dict.fromkeys(self.scans, "not chosen")
        for stack in reversed(self.stacks):
            verdicts |= dict.fromkeys(stack.replaced, "scanned twice; the other scan is taken")
            kind = "another short-axis cine" if self._is_rival(stack) else "a cine in another plane"
            verdict = "taken" if stack is self.stacks[0] else f"{kind} (--series {series_text(stack.series)})"
            verdicts |= dict.fromkeys(stack.scans, verdict)
        lines = []
        for scans in grouped(self.scans, lambda scan: (scan.series, verdicts[scan])):
            frames = max(len(scan.images) for scan in scans)
            lines.append(_line(scans[0].images[0].file, len(scans), frames, verdicts[scans[0]]))
        placed = {scan.series for scan in self.scans}
        for files in grouped(self.files, lambda file: file.header.integer("SeriesNumber")):
            if files[0].header.integer("SeriesNumber") not in placed:
                lines.append(_line(files[0], 1, len(files), "in colour, or without a position"))
        return sorted(lines, key=lambda line: line.number)


def _line(file: DicomFile, slices: int, frames: int, verdict: str) -> Series:
    header = file.header
    matrix = header.integer("Columns"), header.integer("Rows")
    return Series(header.integer("SeriesNumber"), header.description, matrix, slices, frames, verdict)
