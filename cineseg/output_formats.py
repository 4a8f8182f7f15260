"""The further formats that a study's folder can hold, by their names in `--format`.

`cineseg --help` reads this table, so each writer is imported only when it is used.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cineseg import __version__

if TYPE_CHECKING:
    from data_prep.cine import Segmentation


@dataclass(frozen=True)
class Caption:
    """What a file may say of its labels: whether a person corrected them, and which frames are ED and ES."""

    corrected: bool
    phase_names: Mapping[int, str]


@dataclass(frozen=True)
class OutputFormat:
    """How a format is named and written.

    Attributes:
        title: For messages.
        output: Its file or folder within the study's folder.
        write: Takes the segmentation, the path and the caption.
        holds_labels: If so, it is written again after each correction.
        names_phases: If so, it is written again when ED or ES move.
        needs_dicom: It refers to DICOM images, so other studies do not get it.
        requires: The extra of cineseg that it needs, and the module by which to tell that it is installed.
    """

    title: str
    output: str
    write: "Callable[[Segmentation, Path, Caption], None]"
    holds_labels: bool = True
    names_phases: bool = False
    needs_dicom: bool = False
    requires: tuple[str, str] | None = None


def _write_slicer(segmentation: "Segmentation", path: Path, caption: Caption) -> None:
    from data_prep.writers import write_slicer_scene

    write_slicer_scene(segmentation, path)


def _write_seg_nrrd(segmentation: "Segmentation", path: Path, caption: Caption) -> None:
    from data_prep.writers import write_seg_nrrd

    write_seg_nrrd(segmentation, path)


def _write_dicom_seg(segmentation: "Segmentation", path: Path, caption: Caption) -> None:
    from data_prep.writers.dicom_seg import write_dicom_seg

    write_dicom_seg(
        segmentation, path, version=__version__, corrected=caption.corrected, phase_names=caption.phase_names
    )


def _write_image(segmentation: "Segmentation", path: Path, caption: Caption) -> None:
    from data_prep.writers import write_cine

    write_cine(segmentation.cine, path)


FORMATS = {
    "slicer": OutputFormat("a 3D Slicer scene of the whole cycle", "slicer", _write_slicer),
    "seg-nrrd": OutputFormat("a .seg.nrrd for each frame", "seg-nrrd", _write_seg_nrrd),
    "dicom-seg": OutputFormat(
        "DICOM SEG",
        "dicom-seg",
        _write_dicom_seg,
        names_phases=True,
        needs_dicom=True,
        requires=("dicom-seg", "highdicom"),
    ),
    "image": OutputFormat("the images as NIfTI", "image.nii.gz", _write_image, holds_labels=False),
}
