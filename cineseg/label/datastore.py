"""The cines and their labels behind MONAI Label's interface. It lists frames, and also answers to a cine's name."""

import shutil
from io import BytesIO
from pathlib import Path
from typing import Any

from monailabel.interfaces.datastore import Datastore

from cineseg.label.cines import OfferedCines, Sample
from cineseg.label.folder import read_json, write_json
from cineseg.label.frames import frame_of
from cineseg.label.store import FINAL, LabelStore, plain_tag
from data_prep.cine import CineError
from data_prep.readers.labels import read_labels
from data_prep.writers import write_cine, write_segmentation

EXTENSION = ".nii.gz"


class CineDatastore(Datastore):
    """A label's id is its image's. Files are handed out as copies, which carry nothing of a header but its geometry."""

    def __init__(self, cines: OfferedCines) -> None:
        self.cines, self.labels, self._cache = cines, LabelStore(cines), cines.folder.cache
        self._name, self._description = "cines", "Short-axis cines, frame by frame"

    def name(self) -> str:
        return self._name

    def set_name(self, name: str) -> None:
        self._name = name

    def description(self) -> str:
        return self._description

    def set_description(self, description: str) -> None:
        self._description = description

    def refresh(self) -> None:
        self.cines.read.cache_clear()

    def status(self) -> dict[str, Any]:
        entries = self.cines.entries
        completed = sum(len(self.labels.labelled_frames(entry)) for entry in entries)
        return {"total": sum(entry.frames for entry in entries), "completed": completed, "cines": len(entries)}

    def json(self) -> dict[str, Any]:
        objects: dict[str, Any] = {
            sample.id: {"image": {"ext": EXTENSION, "info": _describe(sample)}, "labels": {}}
            for sample in self.cines.all_frames()
        }
        for entry in self.cines.entries:
            for tag in self.labels.tags(entry):
                for sample in (Sample(entry, frame) for frame in self.labels.labelled_frames(entry, tag)):
                    objects[sample.id]["labels"][tag] = {"ext": EXTENSION, "info": self.labels.info(sample, tag)}
        return {"name": self._name, "description": self._description, "objects": objects}

    def list_images(self) -> list[str]:
        return [sample.id for sample in self.cines.all_frames()]

    def get_labeled_images(self, label_tag: str | None = None, labels: list[str] | None = None) -> list[str]:
        return [sample.id for sample in self.labels.samples(True, plain_tag(label_tag))]

    def get_unlabeled_images(self, label_tag: str | None = None, labels: list[str] | None = None) -> list[str]:
        return [sample.id for sample in self.labels.samples(False, plain_tag(label_tag))]

    def datalist(self) -> list[dict[str, Any]]:
        names = [entry.name for entry in self.labels.labelled_cines()]
        return [{"image": self.get_image_uri(name), "label": self.get_label_uri(name, FINAL)} for name in names]

    def get_dataset_archive(self, limit_cases: int | None) -> str:
        if not (entries := self.labels.labelled_cines()[:limit_cases]):
            raise CineError("No labels have been submitted yet.")
        with self.cines.folder.scratch() as scratch:
            self.labels.export(entries, scratch)
            return shutil.make_archive(str(self._cache / "dataset"), "zip", scratch)

    def get_image(self, image_id: str, params: Any = None) -> BytesIO:
        return BytesIO(Path(self.get_image_uri(image_id)).read_bytes())

    def get_image_uri(self, image_id: str) -> str:
        sample = self.cines.find(image_id)
        path = self._cache / "images" / sample.entry.digest / f"{sample.id}{EXTENSION}"
        if not path.exists():
            write_cine(frame_of(self.cines.read(sample.entry), sample.frame), path)
        return str(path)

    def get_image_info(self, image_id: str) -> dict[str, Any]:
        sample = self.cines.find(image_id)
        return read_json(self._notes(sample), {}).get(sample.id, {}) | _describe(sample)

    def update_image_info(self, image_id: str, info: dict[str, Any]) -> None:
        sample = self.cines.find(image_id)
        notes = read_json(self._notes(sample), {})
        write_json(notes | {sample.id: notes.get(sample.id, {}) | info}, self._notes(sample))

    def add_image(self, image_id: str, image_filename: str, image_info: dict[str, Any]) -> str:
        name = self.cines.add(image_id, Path(image_filename)).name
        self.update_image_info(name, image_info)
        return name

    def remove_image(self, image_id: str) -> None:
        raise CineError(f"{image_id}: the server deletes no images. Move the study's files away, and restart.")

    def get_labels_by_image_id(self, image_id: str) -> dict[str, str]:
        sample = self.cines.find(image_id)
        return {tag: sample.id for tag in self.labels.tags(sample.entry) if self.labels.labelled_frames_of(sample, tag)}

    def get_label_by_image_id(self, image_id: str, tag: str) -> str:
        return self.get_labels_by_image_id(image_id).get(plain_tag(tag), "")

    def get_label(self, label_id: str, label_tag: str, params: Any = None) -> BytesIO | None:
        uri = self.get_label_uri(label_id, label_tag)
        return BytesIO(Path(uri).read_bytes()) if uri else None

    def get_label_uri(self, label_id: str, label_tag: str) -> str:
        sample, tag = self.cines.find(label_id), plain_tag(label_tag)
        if not self.labels.labelled_frames_of(sample, tag):
            return ""
        path = self._cache / "labels" / tag / f"{sample.id}{EXTENSION}"
        write_segmentation(self.labels.read(sample, tag), path)
        return str(path)

    def get_label_info(self, label_id: str, label_tag: str) -> dict[str, Any]:
        return self.labels.info(self.cines.find(label_id), plain_tag(label_tag))

    def update_label_info(self, label_id: str, label_tag: str, info: dict[str, Any]) -> None:
        self.labels.update_info(self.cines.find(label_id), plain_tag(label_tag), info)

    def save_label(self, image_id: str, label_filename: str, label_tag: str, label_info: dict[str, Any]) -> str:
        sample = self.cines.find(image_id)
        image = frame_of(self.cines.read(sample.entry), sample.frame)
        labels = read_labels(label_filename, image, label_info=label_info.get("label_info"))
        # The kept file has our values, so the viewer's no longer describe it.
        info = {key: value for key, value in label_info.items() if key != "label_info"}
        self.labels.save(sample, labels, plain_tag(label_tag), info)
        return sample.id

    def remove_label(self, label_id: str, label_tag: str) -> None:
        self.labels.withdraw(self.cines.find(label_id), plain_tag(label_tag))

    def _notes(self, sample: Sample) -> Path:
        return self.cines.folder.labels / sample.entry.name / "notes.json"


def _describe(sample: Sample) -> dict[str, Any]:
    """Slicer saves a download under `name`, and tells its format by that."""
    entry = sample.entry
    return {"name": f"{sample.id}{EXTENSION}", "cine": entry.name, "frame": sample.frame, "frames": entry.frames}
