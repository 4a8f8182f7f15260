"""Measuring labels that are already on disk: a study's, after a correction, or any file of labels."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from cineseg.measures import measure
from cineseg.studies.catalogue import Catalogue
from cineseg.studies.decisions import Decision, decide
from cineseg.studies.digests import file_digest
from cineseg.studies.edits import unnamed_files
from cineseg.studies.failures import Failure, forget_failure, record_failure
from cineseg.studies.folder import StudyFolder
from cineseg.studies.images import Input
from cineseg.studies.job import Outcome
from cineseg.studies.layout import SEGMENTATION, SLICER_FRAMES, SLICER_SCENE, SLICER_SEQUENCE
from cineseg.studies.state import MEASURED, MeasureOptions, ReadOptions, status_of
from cineseg.studies.table import study_folders
from data_prep.cine import CineError, Segmentation
from data_prep.readers import Study, find_studies
from data_prep.readers.labels import read_labels
from data_prep.readers.slicer_sequence import is_slicer_bundle


def measurable_studies(out: Path) -> list[Path]:
    """The folders with labels to measure. One made from a file of labels is measured by naming that file again."""
    folders = []
    for path in study_folders(out):
        try:
            folder = StudyFolder(path)
        except CineError:
            folders.append(path)  # so that measuring it says what is wrong
            continue
        has_labels = folder.state.current is not None or (path / SEGMENTATION).exists()
        if (has_labels and not folder.state.labels_file) or folder.changed_places():
            folders.append(path)
    return folders


def remeasure(
    path: Path,
    labels: Path | None,
    options: Mapping[str, Any],
    *,
    image: Path | None = None,
    reset: bool = False,
    decisions: Sequence[Decision] = (),
) -> Outcome:
    """Takes in a study's edits, or the `labels` named within its folder, and writes all its outputs again.

    `options` are those of `measure`. They add to the ones given before, unless `reset`. `image` is where the study's
    images are now, if they have moved. `decisions` include or exclude slices.
    """
    folder = StudyFolder(path)
    with _recording_failure(folder):
        reading = folder.read_images(image)
        before, now = folder.state.images, reading.images
        if image or (now.geometry, now.watched) != (before.geometry, before.watched):
            folder.set_images(reading, reading.cine)
        with folder.change(reading.cine, _place_of(labels, path)) as change:
            change.set_options(replace(MeasureOptions() if reset else change.state.measure_options, **options))
            if decisions:
                decide(change, decisions, change.measure(), "cineseg measure")
            measures = change.publish()
    unused = [f"{name} is not in use. To use it, measure {path / name}." for name in unnamed_files(path, folder.state)]
    return Outcome(folder.name, folder.state.status, " ".join([*change.notes, *unused]), measures)


def measure_file(
    labels: Study,
    options: Mapping[str, Any],
    *,
    image: Path | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    catalogue: Catalogue | None = None,
) -> Outcome:
    """Measures a file of labels that cineseg did not write. With a `catalogue`, it gets a folder like any study."""
    labels_digest = file_digest(labels.path)
    reading = Input(_only_study_in(image) if image else labels, may_be_labels=True).read(ReadOptions(None, spacing_mm))
    segmentation = Segmentation(read_labels(labels.path, reading.cine), reading.cine)
    measures = measure(segmentation, **options)
    if catalogue is None:
        status, _ = status_of([flag.code for flag in measures.flags])
        return Outcome(labels.name, status, measures=measures)

    folder = catalogue.place_labels(labels, labels_digest, reading)
    with _recording_failure(folder), folder.change(reading.cine) as change:
        change.state.labels_file, change.state.labels_digest = str(labels.path), labels_digest
        change.set_automatic(segmentation)
        change.set_options(MeasureOptions(**options))
        measures = change.publish()
    return Outcome(folder.name, folder.state.status, " ".join(change.notes), measures)


@contextmanager
def _recording_failure(folder: StudyFolder) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A mistyped option or a missing drive leaves the study as it was, and its row true.
        is_untouched = isinstance(error, CineError) and folder.state.status in MEASURED and not folder.changed_places()
        if not is_untouched:
            record_failure(folder, Failure.from_error(error, folder.path.parent))
        raise
    forget_failure(folder.path)


def _place_of(labels: Path | None, folder: Path) -> str | None:
    if labels is None:
        return None
    if folder / SLICER_SCENE in (labels, labels.parent) and not is_slicer_bundle(labels):
        return SLICER_SEQUENCE
    return SLICER_FRAMES if labels.parent == folder / SLICER_FRAMES else labels.relative_to(folder).as_posix()


def _only_study_in(path: Path) -> Study:
    study, *others = find_studies(path)
    if others:
        raise CineError(f"{path}: holds {len(others) + 1} studies. Name the one that the labels belong to.")
    return study
