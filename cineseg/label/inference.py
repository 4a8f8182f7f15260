"""Answers `/infer`: segments a whole cine, and returns it or the frame that was asked for."""

import uuid
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType

from cineseg.label.cines import Sample
from cineseg.label.conversion import read_upload
from cineseg.label.frames import labels_of
from cineseg.label.served import ServedModel
from cineseg.label.store import FINAL, LabelStore, plain_tag
from cineseg.measures import measure
from data_prep.cine import CineError, Segmentation
from data_prep.segment_styles import SEGMENT_STYLES
from data_prep.writers import write_seg_nrrd, write_segmentation

NAMES = {style.name: structure.value for structure, style in SEGMENT_STYLES.items()}
EXTENSIONS = (".nii.gz", ".nii", ".nrrd", ".seg.nrrd")


class SegmentCine(InferTask):
    """It gives MONAI Label no path to its weights, so that `/model` can neither replace nor delete them.

    Args:
        dicom_python: The interpreter that can read DICOM.
    """

    def __init__(self, model: ServedModel, labels: LabelStore, dicom_python: str) -> None:
        description = f"{model.name}: both ventricles and the LV myocardium in a short-axis cine"
        # Slicer segments each frame as it opens it, and sends this: a frame that was corrected comes back corrected.
        super().__init__(InferType.SEGMENTATION, NAMES, 3, description, {"keep_submitted": True})
        self.model, self.store, self.dicom_python = model, labels, dicom_python

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        image, extension = str(request["image"]), request.get("result_extension") or EXTENSIONS[0]
        if extension not in EXTENSIONS:
            raise CineError(f"result_extension is one of {', '.join(EXTENSIONS)}, not {extension!r}.")
        params: dict[str, Any] = {"label_names": NAMES, "frame": None, "submitted": False}
        if Path(image).is_absolute():  # where MONAI Label has put an upload
            with self.model.cines.folder.scratch() as scratch:
                answer = self.model.segment(read_upload(Path(image), self.dicom_python, scratch))
            return str(self._write(answer, extension)), params | {"measures": measure(answer).to_dict()}

        sample = self.model.cines.find(image)
        automatic = self.model.result(sample.entry)
        if request.get("save_label"):
            self._save(sample, labels_of(automatic, sample.frame), request)
        if request.get("keep_submitted", True):
            whole, measures = self.store.with_corrections(sample.entry, automatic)
            params["submitted"] = self.store.labelled_frames_of(sample) == sample.frames
        else:
            whole, measures = automatic, measure(automatic)
        params |= {"frame": sample.frame, "measures": measures.to_dict()}
        return str(self._write(labels_of(whole, sample.frame), extension)), params

    def _save(self, sample: Sample, answer: Segmentation, request: dict[str, Any]) -> None:
        if (tag := plain_tag(request.get("label_tag") or "original")) == FINAL:
            raise CineError(f'A model\'s labels are never saved as "{FINAL}". Check them, and then submit them.')
        info = {"model": self.model.bundle.name, "params": {"label_names": NAMES}}
        self.store.save(sample, answer.labels, tag, info)

    def _write(self, answer: Segmentation, extension: str) -> Path:
        """MONAI Label deletes the file once it is sent."""
        folder = self.model.cines.folder
        path = folder.cache / f"{uuid.uuid4().hex}{extension}"
        if not extension.endswith(".nrrd"):
            write_segmentation(answer, path)
        elif answer.labels.shape[3] > 1:
            raise CineError("NRRD is for one frame. Ask for NAME@FRAME, or for the whole cine as .nii.gz.")
        else:
            with folder.scratch() as scratch:
                write_seg_nrrd(answer, scratch)
                next(scratch.iterdir()).replace(path)
        return path
