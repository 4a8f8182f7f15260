"""The further formats that a study's folder can hold, by their names in `--format`.

`cineseg --help` reads this table, so each writer is imported only when it is used.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cineseg import __version__

if TYPE_CHECKING:
    from data_prep.cine import Segmentation


@dataclass(frozen=True)
class OutputFormat:
    """How a format is named and written.

    Attributes:
        title: For messages.
        output: Its file or folder within the study's folder.
        write: Takes the segmentation, the path, and whether a person has corrected the labels.
        holds_labels: If so, it is written again after each correction.
        needs_dicom: It refers to DICOM images, so other studies do not get it.
        requires: The extra of cineseg that it needs, and the module by which to tell that it is installed.
    """

    title: str
    output: str
    write: "Callable[[Segmentation, Path, bool], None]"
    holds_labels: bool = True
    needs_dicom: bool = False
    requires: tuple[str, str] | None = None


def _write_seg_nrrd(segmentation: "Segmentation", path: Path, corrected: bool) -> None:
    from data_prep.writers import write_seg_nrrd

    write_seg_nrrd(segmentation, path)


def _write_dicom_seg(segmentation: "Segmentation", path: Path, corrected: bool) -> None:
    from data_prep.writers.dicom_seg import write_dicom_seg

    write_dicom_seg(segmentation, path, version=__version__, corrected=corrected)


def _write_image(segmentation: "Segmentation", path: Path, corrected: bool) -> None:
    from data_prep.writers import write_cine

    write_cine(segmentation.cine, path)


FORMATS = {
    "seg-nrrd": OutputFormat("3D Slicer's .seg.nrrd", "seg-nrrd", _write_seg_nrrd),
    "dicom-seg": OutputFormat(
        "DICOM SEG", "dicom-seg", _write_dicom_seg, needs_dicom=True, requires=("dicom-seg", "highdicom")
    ),
    "image": OutputFormat("the images as NIfTI", "image.nii.gz", _write_image, holds_labels=False),
}
