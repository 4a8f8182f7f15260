"""`study.json`: where a study came from, and what was written for it."""

import hashlib
import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from data_prep.cine import Cine, CineError, Segmentation
from data_prep.readers import Study, find_studies, read_cine
from data_prep.readers.image_files import only_labels
from data_prep.writers import whole_or_nothing

RECORD, SEGMENTATION, MEASURES, REPORT = "study.json", "segmentation.nii.gz", "measures.json", "report.html"
EXPORTS = {"image": "image.nii.gz", "seg-nrrd": "seg-nrrd", "dicom-seg": "dicom-seg"}
Status = Literal["done", "unfinished", "refused", "failed"]


@dataclass
class Record:
    """Holds no name, id or date from a header.

    Attributes:
        source: The image file, or the folder of the DICOM files. `key` picks the study there.
        series: The user's choice, as is `spacing_mm`.
        input_digest: Of the input files' sizes and times. While it holds, they need not be read again.
        cine_digest: Of the pixels and geometry that the segmentation belongs to.
        context_digest: Of what else the measures and the report show.
        written: For each output, the digests under which it is ours. With any other, the user has edited it.
        exported: For each further format, the digest of the segmentation that it was made from.
    """

    source: str
    key: str
    status: Status = "unfinished"
    reason: str = ""
    series: list[int] = field(default_factory=list)
    spacing_mm: list[float] | None = None
    made_by: dict[str, str] = field(default_factory=dict)
    input_digest: str = ""
    cine_digest: str = ""
    context_digest: str = ""
    written: dict[str, list[str]] = field(default_factory=dict)
    exported: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def load(folder: Path) -> "Record | None":
        """None if the folder has no record that can be read. Whatever it holds then counts as the user's."""
        try:
            return Record(**json.loads((folder / RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def save(self, folder: Path) -> None:
        if (folder / RECORD).exists() and not Record.load(folder):
            set_aside(folder / RECORD)
        with whole_or_nothing(folder / RECORD) as partial:
            partial.write_text(json.dumps(asdict(self), indent=2) + "\n")

    def is_edited(self, path: Path) -> bool:
        """Whether an output exists that is not as cineseg wrote it."""
        return path.exists() and file_digest(path) not in self.written.get(path.name, [])

    def read_from(self, study: Study) -> Cine:
        spacing_mm: Any = self.spacing_mm and tuple(self.spacing_mm)
        return study.read(series=self.series, spacing_mm=spacing_mm)

    def read_cine(self) -> Cine:
        """The images that were segmented. Raises if they are gone or have changed."""
        for study in find_studies(self.source):
            if study.key == self.key and cine_digest(cine := self.read_from(study)) == self.cine_digest:
                return cine
        raise CineError(f"{self.source}: these are no longer the images that were segmented. Segment them again.")

    def read_segmentation(self, folder: Path, cine: Cine | None = None) -> Segmentation:
        """The labels as they are in the folder now, edited or not."""
        cine, path = cine or self.read_cine(), folder / SEGMENTATION
        labels = read_cine(path).pixels
        if labels.shape != cine.pixels.shape or not only_labels(labels):
            raise CineError(f"{path}: holds no labels shaped like the images, {cine.pixels.shape}.")
        return Segmentation(labels.astype(np.uint8), cine, self.made_by)


def is_output(file: Path) -> bool:
    """Results may lie inside the folder of the inputs, and are no studies."""
    return file.name in (SEGMENTATION, EXPORTS["image"]) and file.with_name(RECORD).exists()


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """Of a file, or of the visible files in a folder."""
    if path.is_dir():
        return digest([(file.name, file_digest(file)) for file in sorted(path.glob("[!.]*"))])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def input_digest(study: Study, *settings: object) -> str:
    files = {*study.files, study.path.with_name("Info.cfg")} if study.path.is_file() else study.files
    stats = sorted((str(file), file.stat()) for file in files if file.exists())
    return digest([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats], *settings)


def cine_digest(cine: Cine) -> str:
    pixels = np.ascontiguousarray(cine.pixels.T)
    return digest(pixels.shape, zlib.crc32(pixels.data), (cine.affine.round(3) + 0).tolist(), cine.spacing_known)


def set_aside(path: Path) -> Path:
    """Moves a file that the user has edited out of the way of a new one."""
    return path.replace(path.with_stem(f"{path.stem}.edited-{file_digest(path)[:6]}"))
