"""Measuring labels that are already on disk: a study's, after a correction, or any file of labels."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import Measures, measure, write_measures
from cineseg.report import write_report
from cineseg.studies.record import EXPORTS, MEASURES, REPORT, SEGMENTATION, Record, cine_digest, file_digest, set_aside
from data_prep.cine import Cine, CineError, Flag, Segmentation
from data_prep.readers import Study, read_cine
from data_prep.readers.image_files import only_labels
from data_prep.writers.atomic import partial_folder

SLICER_FRAMES = EXPORTS["seg-nrrd"]
DIRECTION_TOLERANCE = 0.02
SPACING_TOLERANCE = 0.01


def remeasure(path: Path, options: Mapping[str, Any], *, image: Path | None = None, reset: bool = False) -> Measures:
    """Measures a study's folder, or the labels named within it, and replaces its measures and report.

    `options` are those of `measure`. They add to the ones given before, unless `reset`. `image` is where the study's
    images are now, if they have moved.
    """
    folder = study_folder(path)
    record = Record.load(folder) if folder else None
    if not folder or not record or not (folder / SEGMENTATION).exists():
        raise CineError(f"{path}: holds no {SEGMENTATION} of cineseg's. Segment the study, or name a file of labels.")
    earlier: dict[str, Any] = {}
    with suppress(OSError, ValueError):  # measuring anew is the cure for a missing or damaged file
        earlier = json.loads((folder / MEASURES).read_bytes())
    cine = _images(record, image)
    labels = path if path != folder else _corrected_labels(folder, record, None if reset else earlier)

    made_by = dict(record.made_by)
    if labels.name == SEGMENTATION and not record.is_edited(labels):
        flags = [Flag(**flag) for flag in earlier.get("flags", ()) if flag["code"] in earlier["segmentation_flags"]]
    else:
        made_by["edited_labels"] = labels.name
        flags = [Flag("edited", "note", f"The labels are the user's own or corrected ones, from {labels.name}.")]
    segmentation = Segmentation(read_labels(labels, cine), cine, made_by, tuple(flags))
    measures = measure(segmentation, **({} if reset else earlier.get("given", {})) | dict(options))
    _write(segmentation, measures, folder, record)
    return measures


def measure_file(
    study: Study,
    options: Mapping[str, Any],
    *,
    image: Path | None = None,
    spacing_mm: tuple[float, float, float] | None = None,
    out: Path | None = None,
) -> Measures:
    """Measures a file of labels that cineseg did not write. With `out`, it gets a folder there like any study."""
    cine = read_cine(image or study.path, spacing_mm=spacing_mm)
    segmentation = Segmentation(read_labels(study.path, cine), cine)
    measures = measure(segmentation, **options)
    if out:
        folder = out / study.name
        _write(segmentation, measures, folder, Record.load(folder) or Record(str(study.path), study.key))
    return measures


def study_folder(path: Path) -> Path | None:
    """The study's folder that `path` is, or lies in."""
    return next((folder for folder in (path, path.parent) if Record.load(folder)), None)


def _images(record: Record, image: Path | None) -> Cine:
    if not image:
        if not Path(record.source).exists():
            raise CineError(f"{record.source}: the study's images are no longer here. Say where with --image.")
        return record.read_cine()
    spacing_mm: Any = record.spacing_mm and tuple(record.spacing_mm)
    cine = read_cine(image, series=record.series, spacing_mm=spacing_mm)
    if cine_digest(cine) != record.cine_digest:
        raise CineError(f"{image}: these are not the images that were segmented, which were at {record.source}.")
    return cine


def _corrected_labels(folder: Path, record: Record, earlier: Mapping[str, Any] | None) -> Path:
    """The one place where the user has corrected the labels, if there is one. Two are never chosen between."""
    names = {name for name in (SEGMENTATION, SLICER_FRAMES) if record.is_edited(folder / name)}
    if (last := (earlier or {}).get("made_by", {}).get("edited_labels")) and (folder / last).exists():
        names.add(last)
    if len(names) > 1:
        raise CineError(f"{folder}: holds corrected labels in {' and '.join(sorted(names))}. Name the one to measure.")
    return folder / next(iter(names), SEGMENTATION)


def read_labels(path: Path, cine: Cine) -> NDArray[np.uint8]:
    """Labels on the cine's grid, from one file or from a folder with a `.seg.nrrd` for each frame."""
    files = [path / f"frame_{frame:03}.seg.nrrd" for frame in range(cine.pixels.shape[3])] if path.is_dir() else [path]
    shape = (*cine.pixels.shape[:3], cine.pixels.shape[3] // len(files))
    parts = []
    for file in files:
        part = read_cine(file)
        if not only_labels(part.pixels):
            raise CineError(f"{file}: holds an image, not labels. Name the segmentation, or run `cineseg segment`.")
        if part.pixels.shape != shape or not _same_axes(part, cine):
            raise CineError(f"{file}: does not lie on the images' grid of {shape} voxels. Save it on that grid.")
        parts.append(part.pixels.astype(np.uint8))
    return np.concatenate(parts, axis=3)


def _same_axes(labels: Cine, cine: Cine) -> bool:
    """An editor may flip or resample what it saves. Only what both headers know can be compared."""
    axes = np.s_[: 3 if cine.pixels.shape[2] > 1 else 2]
    directions = [(each.affine[:3, :3] / each.spacing_mm)[:, axes] for each in (labels, cine)]
    turned = (
        labels.orientation_known
        and cine.orientation_known
        and abs(np.subtract(*directions)).max() > DIRECTION_TOLERANCE
    )
    scaled = not np.allclose(labels.spacing_mm[axes], cine.spacing_mm[axes], rtol=SPACING_TOLERANCE)
    return not (turned or (labels.spacing_known and cine.spacing_known and scaled))


def _write(segmentation: Segmentation, measures: Measures, folder: Path, record: Record) -> None:
    """Both files are made before either is replaced, and one that the user has edited is moved aside."""
    with partial_folder(folder) as stage:
        write_measures(measures, stage / MEASURES)
        write_report(segmentation, measures, stage / REPORT, study=folder.name)
        digests = {name: [file_digest(stage / name)] for name in (MEASURES, REPORT)}
        for name in digests:
            if record.is_edited(folder / name):
                set_aside(folder / name)
            (stage / name).replace(folder / name)
    replace(record, status="done", reason="", written=record.written | digests).save(folder)
