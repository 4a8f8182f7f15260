"""One study of a run: what is left to do for it, and writing that without loss."""

import errno
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cineseg import __version__
from cineseg.measures import Measures, measure, write_measures
from cineseg.report import write_report
from cineseg.studies.record import (
    EXPORTS,
    MEASURES,
    REPORT,
    SEGMENTATION,
    Record,
    Status,
    cine_digest,
    digest,
    file_digest,
    input_digest,
    set_aside,
)
from data_prep.cine import Cine, CineError, Segmentation
from data_prep.readers import Study
from data_prep.readers.image_files import only_labels
from data_prep.writers import write_cine, write_seg_nrrd, write_segmentation
from data_prep.writers.atomic import partial_folder, remove_partial_files

PROTECTED = (SEGMENTATION, *EXPORTS.values())


@dataclass(frozen=True)
class Options:
    out: Path
    formats: Collection[str] = ()
    series: tuple[int, ...] = ()
    spacing_mm: tuple[float, float, float] | None = None


@dataclass(frozen=True)
class Outcome:
    """`measures` is None unless the study was segmented in this run. `message` is for the user, if there is one."""

    name: str
    status: Status
    message: str = ""
    measures: Measures | None = None
    disk_full: bool = False


class Job:
    def __init__(self, study: Study, options: Options) -> None:
        self.study, self.options, self.folder = study, options, options.out / study.name
        self.record = Record.load(self.folder) or Record(str(study.path), study.key)

    @cached_property
    def input_digest(self) -> str:
        return input_digest(self.study, self.study.name, self.options.series, self.options.spacing_mm)

    @cached_property
    def cine(self) -> Cine:
        _ = self.input_digest  # taken first, so that a change during the reading shows next time
        cine = self.study.read(series=self.options.series, spacing_mm=self.options.spacing_mm)
        if only_labels(cine.pixels[:, :, :, 0]) and only_labels(cine.pixels) and cine.pixels.any():
            raise CineError(f"{self.study.path}: holds labels, not images. Name the cine that they belong to.")
        return cine

    @cached_property
    def digests(self) -> tuple[str, str]:
        """Of the cine and of its context. The record knows them if no input file was touched."""
        if self.record.input_digest == self.input_digest:
            return self.record.cine_digest, self.record.context_digest
        cine = self.cine
        times = cine.frame_time_ms, cine.rr_interval_ms
        body = cine.height_cm, cine.weight_kg
        return cine_digest(cine), digest(self.study.name, cine.flags, cine.slice_positions_mm, times, body)

    def edited(self) -> list[Path]:
        """The user's labels: changed outputs, and a correction under another name that the measures rest on."""
        names = dict.fromkeys(PROTECTED)
        with suppress(OSError, ValueError, KeyError):
            names[json.loads((self.folder / MEASURES).read_bytes())["made_by"]["edited_labels"]] = None
        return [self.folder / name for name in names if self.record.is_edited(self.folder / name)]

    def is_current(self, made_by: dict[str, str]) -> bool:
        record = self.record
        same = (record.cine_digest, record.context_digest) == self.digests and record.made_by == _stamped(made_by)
        return same and all((self.folder / name).exists() for name in (SEGMENTATION, MEASURES, REPORT))

    def read_ahead(self, made_by: dict[str, str] | None) -> None:
        """Reads the images if they will be needed, as far as can be told while the model is still loading."""
        if not self.is_current(made_by or self.record.made_by):
            _ = self.cine

    def needs_segmenting(self, made_by: dict[str, str]) -> bool:
        """False if the results are current, or edited. Raises if edited labels are in the way of other images."""
        if self.is_current(made_by):
            return False
        if not (edited := self.edited()):
            return True
        if self.digests[0] != self.record.cine_digest or not (self.folder / SEGMENTATION).exists():
            raise _in_the_way(edited[0])
        return False

    def finish(self, segmentation: Segmentation | None) -> Outcome:
        """Writes a new segmentation with all that follows from it; or, given None, the formats that are lacking."""
        old, folder, options = self.record, self.folder, self.options
        edited = self.edited()
        if segmentation and edited:
            raise _in_the_way(edited[0])
        notes = [f"{path} was edited, and is kept. To have it made anew, move it away." for path in edited]
        formats = {*options.formats, *(name for name in old.exported if (folder / EXPORTS[name]).exists())}
        if "dicom-seg" in formats and not self.study.is_dicom:
            formats.remove("dicom-seg")
            notes.append("No DICOM SEG was written, since there are no DICOM images for it to refer to.")
        new = replace(
            old,
            source=str(self.study.path),
            key=self.study.key,
            status="done",
            reason="",
            series=list(options.series),
            spacing_mm=list(options.spacing_mm) if options.spacing_mm else None,
            input_digest=self.input_digest,
            cine_digest=self.digests[0],
            context_digest=self.digests[1],
            made_by=_stamped(segmentation.made_by) if segmentation else old.made_by,
            exported=dict(old.exported),
        )
        remove_partial_files(folder)
        with partial_folder(folder) as stage:
            measures = None
            if segmentation:
                measures = measure(segmentation, **self._given())
                write_segmentation(segmentation, stage / SEGMENTATION)
                write_measures(measures, stage / MEASURES)
                write_report(segmentation, measures, stage / REPORT, study=self.study.name)
            labels_digest = file_digest((stage if measures else folder) / SEGMENTATION)
            for name in sorted(formats):
                path = folder / EXPORTS[name]
                if path not in edited and (measures or not path.exists() or old.exported.get(name) != labels_digest):
                    segmentation = segmentation or old.read_segmentation(folder, self.cine)
                    _export(name, segmentation, stage / path.name)
                    new.exported[name] = labels_digest
            self._commit(stage, new)
        if folder / SEGMENTATION in edited and _older(folder / MEASURES, folder / SEGMENTATION):
            notes.append("Its measures are from before the edit. Run `cineseg measure` on it.")
        return Outcome(self.study.name, "done", " ".join(notes), measures)

    def _given(self) -> dict[str, Any]:
        """The frames, height and weight that `cineseg measure` was given. They hold as long as the images do."""
        with suppress(OSError, ValueError, KeyError):
            if self.record.cine_digest == self.digests[0]:
                return json.loads((self.folder / MEASURES).read_bytes())["given"]
        return {}

    def _commit(self, stage: Path, new: Record) -> None:
        """Moves the staged outputs into place. Until all are, the record knows both old and new as ours."""
        old, folder = self.record, self.folder
        staged = {path.name: [file_digest(path)] for path in stage.iterdir()}
        new.written = old.written | staged
        if staged:
            both = old.written | {name: old.written.get(name, []) + ours for name, ours in staged.items()}
            self.record = replace(old, written=both, status="unfinished", reason="The run was stopped. Run it again.")
            if SEGMENTATION in staged:
                self.record = replace(self.record, input_digest="", cine_digest="")
            self.record.save(folder)
        for name in staged:
            if old.is_edited(folder / name):
                set_aside(folder / name)
            elif (folder / name).is_dir():
                (folder / name).rename(stage / f"old-{name}")
            (stage / name).replace(folder / name)
        if new != self.record:
            new.save(folder)

    def fail(self, error: Exception) -> Outcome:
        """Records the reason, if the disk allows. Earlier results stay in the folder, but leave the table."""
        status: Status = "refused" if isinstance(error, CineError) else "failed"
        reason = str(error) if isinstance(error, CineError) else f"{type(error).__name__}: {error}"
        disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if disk_full:
            reason = f"{self.options.out}: the disk is full. Make room and run the same command again."
        reason = " ".join(reason.split())
        with suppress(OSError):
            replace(self.record, status=status, reason=reason).save(self.folder)
        return Outcome(self.study.name, status, reason, disk_full=disk_full)


def _stamped(made_by: dict[str, str]) -> dict[str, str]:
    return made_by | {"version": __version__}


def _older(path: Path, than: Path) -> bool:
    return not path.exists() or path.stat().st_mtime_ns < than.stat().st_mtime_ns


def _in_the_way(path: Path) -> CineError:
    return CineError(f"{path}: is edited or from elsewhere, and is never replaced. Move it away to go on.")


def _export(name: str, segmentation: Segmentation, path: Path) -> None:
    if name == "image":
        write_cine(segmentation.cine, path)
    elif name == "seg-nrrd":
        write_seg_nrrd(segmentation, path)
    else:
        from data_prep.writers.dicom_seg import write_dicom_seg

        write_dicom_seg(segmentation, path, version=__version__)
