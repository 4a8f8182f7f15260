"""Labels by MONAI Label's tags. "final" ones are a study's corrections, and only they are trained on.

Any other tag, such as "original" for a batch of a model's labels, is a draft that changes no result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cineseg.label import drafts
from cineseg.label.cines import Entry, OfferedCines, Sample
from cineseg.label.folder import read_json, write_json
from cineseg.label.frames import frame_of
from cineseg.measures import Measures
from cineseg.studies import write_cohort
from cineseg.studies.change import Change
from cineseg.studies.history import Labels
from cineseg.studies.layout import TABLE
from data_prep.cine import CineError, Segmentation
from data_prep.writers import write_cine, write_segmentation

FINAL = "final"
ORIGIN = "MONAI Label"


def plain_tag(tag: Any) -> str:
    """MONAI Label passes a tag as text, as a member of its enum, or not at all."""
    return getattr(tag, "value", tag) or FINAL


class LabelStore:
    def __init__(self, cines: OfferedCines) -> None:
        self.cines = cines

    def tags(self, entry: Entry) -> list[str]:
        tags = {FINAL, *drafts.tags(self.cines.folder.labels / entry.name)}
        return [tag for tag in sorted(tags) if self.labelled_frames(entry, tag)]

    def labelled_frames(self, entry: Entry, tag: str = FINAL) -> list[int]:
        if tag == FINAL:
            version = self.cines.study(entry).state.current_version
            return list(version.whole_frames) if version else []
        return drafts.frames(self._tag_folder(entry, tag))

    def labelled_frames_of(self, sample: Sample, tag: str = FINAL) -> list[int]:
        return [frame for frame in self.labelled_frames(sample.entry, tag) if sample.frame in (None, frame)]

    def samples(self, labelled: bool, tag: str = FINAL) -> list[Sample]:
        """All frames that have labels, or all that have none."""
        done = {entry: set(self.labelled_frames(entry, tag)) for entry in self.cines.entries}
        return [sample for sample in self.cines.all_frames() if (sample.frame in done[sample.entry]) == labelled]

    def labelled_cines(self) -> list[Entry]:
        return [entry for entry in self.cines.entries if self.labelled_frames(entry)]

    def with_corrections(self, entry: Entry, automatic: Segmentation) -> tuple[Segmentation, Measures]:
        """Makes a model's labels the study's automatic ones. Returns its current labels and their measures."""
        study, cine = self.cines.study(entry), automatic.cine
        if not study.state.sign_off and not (study.state.is_segmented_by(automatic.made_by) and study.is_up_to_date()):
            with self.changing(entry) as change:
                change.set_automatic(automatic)
            study.reload()
        current = study.read_segmentation(cine)
        return current, study.measure(current)

    def save(self, sample: Sample, labels: Labels, tag: str, info: dict[str, Any]) -> None:
        """Keeps the frames of `labels` that are not empty. The sample's other frames stay as they are."""
        cine, folder = self.cines.read(sample.entry), self._tag_folder(sample.entry, tag)
        by_frame = {frame: labels[..., index] for index, frame in enumerate(sample.frames) if labels[..., index].any()}
        if tag != FINAL:
            for frame, volume in by_frame.items():
                drafts.save(folder, cine, frame, volume)
        elif not by_frame:
            raise CineError("The labels are empty. An empty frame counts as unlabelled, so there is nothing to keep.")
        else:
            with self.changing(sample.entry) as change:
                correct_frames(change, by_frame)
        for frame in by_frame:
            write_json(info, drafts.info_file(folder, frame))

    def withdraw(self, sample: Sample, tag: str) -> None:
        folder, frames = self._tag_folder(sample.entry, tag), self.labelled_frames_of(sample, tag)
        if tag != FINAL:
            for frame in frames:
                drafts.withdraw(folder, frame)
        elif frames:
            with self.changing(sample.entry) as change:
                change.withdraw(frames, ORIGIN)

    def read(self, sample: Sample, tag: str = FINAL) -> Segmentation:
        """The labels of a frame, or those of a cine with its unlabelled frames empty."""
        cine, frames = self.cines.read(sample.entry), self.labelled_frames_of(sample, tag)
        labels = np.zeros(cine.pixels.shape, np.uint8, order="F")
        if tag == FINAL:
            labels[..., frames] = self.cines.study(sample.entry).read_segmentation(cine).labels[..., frames]
        else:
            for frame in frames:
                labels[..., frame] = drafts.read(drafts.file(self._tag_folder(sample.entry, tag), frame), cine, frame)
        return Segmentation(labels[..., sample.frames], frame_of(cine, sample.frame))

    def info(self, sample: Sample, tag: str) -> dict[str, Any]:
        """What the client said when it submitted a frame; for a cine, which frames are labelled."""
        if sample.frame is None:
            return {"frames": self.labelled_frames(sample.entry, tag)}
        if not self.labelled_frames_of(sample, tag):
            return {}
        return read_json(drafts.info_file(self._tag_folder(sample.entry, tag), sample.frame), {})

    def update_info(self, sample: Sample, tag: str, info: dict[str, Any]) -> None:
        for frame in self.labelled_frames_of(sample, tag):
            path = drafts.info_file(self._tag_folder(sample.entry, tag), frame)
            write_json(read_json(path, {}) | info, path)

    def export(self, entries: list[Entry], folder: Path) -> None:
        """Writes cines and their sparse labels as a data set that `train.json` reads."""
        for entry in entries:
            segmentation = self.read(Sample(entry))
            write_cine(segmentation.cine, folder / "images" / f"{entry.name}.nii.gz")
            write_segmentation(segmentation, folder / "labels" / f"{entry.name}.nii.gz")

    @contextmanager
    def changing(self, entry: Entry) -> Iterator[Change]:
        """A change of the cine's study. Its outputs follow, and so does the table if `cineseg measure` has made one."""
        with self.cines.study(entry).change(self.cines.read(entry)) as change:
            yield change
            if change.state.current is not None:  # it is None once the only labels are withdrawn
                change.publish()
        if (self.cines.folder.labels / TABLE).exists():
            write_cohort(self.cines.folder.labels)

    def _tag_folder(self, entry: Entry, tag: str) -> Path:
        return drafts.tag_folder(self.cines.folder.labels / entry.name, tag)


def correct_frames(change: Change, by_frame: dict[int, Labels]) -> None:
    """A submitted frame counts as corrected even if it is unchanged, since a person has approved it."""
    labels = change.labels.copy(order="F")
    for frame, volume in by_frame.items():
        labels[..., frame] = volume
    change.correct(labels, ORIGIN, approved_frames=by_frame.keys())
