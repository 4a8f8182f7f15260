"""A cine's labels, and what they leave unlabelled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from data_prep import anatomy
from data_prep.cine import Cine, CineError, Structure
from data_prep.readers.label_values import LabelValueError
from data_prep.readers.labels import read_labels

ALL_STRUCTURES = (Structure.RV, Structure.MYOCARDIUM, Structure.LV)


@dataclass(frozen=True)
class Annotation:
    """One frame's `labels` `(x, y, slice)`. `known` `(slice, class)` says which structures were drawn on each slice.

    `phase` is "ED", "ES" or a name such as "frame07"; `frame` counts from 0.
    """

    phase: str
    frame: int
    labels: NDArray[np.uint8]
    known: NDArray[np.bool_]

    @property
    def is_whole(self) -> bool:
        return bool(self.known[:, ALL_STRUCTURES].all())


class LabelSource(Protocol):
    def read(self, cine: Cine) -> Iterator[Annotation]: ...


@dataclass(frozen=True)
class Truth:
    """Where the labels of one cine are."""

    patient: str
    sources: tuple[LabelSource, ...]

    def read(self, cine: Cine) -> list[Annotation]:
        """The labelled frames. Of exactly two without names, the one with the larger LV is ED."""
        annotations = [annotation for source in self.sources for annotation in source.read(cine)]
        phases_are_named = any(annotation.phase in ("ED", "ES") for annotation in annotations)
        if len(annotations) == 2 and not phases_are_named:
            es, ed = sorted(annotations, key=lambda annotation: np.count_nonzero(annotation.labels == Structure.LV))
            return [replace(ed, phase="ED"), replace(es, phase="ES")]
        return annotations


@dataclass(frozen=True)
class LabelRules:
    """How to understand label files.

    Attributes:
        ids: The values of RV, myocardium and LV, with 0 for one that is absent. None means 1, 2, 3.
        sparse_slices: Whether empty slices are unlabelled and not background. None decides for each frame: they are
            if one lies between labelled slices, or if those cover less than any heart does.
    """

    ids: Sequence[int] | None = None
    sparse_slices: bool | None = None

    def __post_init__(self) -> None:
        if self.ids is None:
            return
        used = [value for value in np.ravel(self.ids) if value]
        if np.shape(self.ids) != (3,) or len(set(used)) != len(used):
            raise CineError(f"--label_ids is the values of RV, myocardium and LV, such as '[3,2,1]', not {self.ids}.")


@dataclass(frozen=True)
class LabelFile:
    """The labels of one `frame`; without that, of the whole cine, in which empty frames are unlabelled."""

    path: Path
    rules: LabelRules
    frame: int | None = None
    phase: str | None = None

    def read(self, cine: Cine) -> Iterator[Annotation]:
        frames = cine.pixels.shape[3]
        if self.frame is not None and not 0 <= self.frame < frames:
            raise CineError(f"{self.path}: its cine has only frames 1 to {frames}. Check the number in its name.")
        if not cine.spacing_known:
            raise CineError(f"{self.path}: its image has lost its spacing. Restore that in the image's header.")
        all_labels = self._read_labels(cine)
        for index in np.flatnonzero(all_labels.any(axis=(0, 1, 2))).tolist():
            frame = index if self.frame is None else self.frame
            labels = all_labels[..., index].copy(order="F")  # a view would keep every frame in memory
            yield Annotation(self.phase or f"frame{frame + 1:02}", frame, labels, self._known(labels, cine))

    def _read_labels(self, cine: Cine) -> NDArray[np.uint8]:
        try:
            return read_labels(self.path, cine, single_frame=self.frame is not None, ids=self.rules.ids)
        except LabelValueError as error:
            example = f" '[{','.join(map(str, error.likely_ids))}]'" if error.likely_ids else ""
            advice = f"Or give the values of RV, myocardium and LV with --label_ids{example}."
            raise CineError(f"{error} {advice}") from error

    def _known(self, labels: NDArray[np.uint8], cine: Cine) -> NDArray[np.bool_]:
        """Which structures were drawn on each slice. One that the whole frame lacks was not."""
        present = np.zeros((labels.shape[2], len(Structure)), bool)
        for structure in ALL_STRUCTURES:
            present[:, structure] = (labels == structure.value).any(axis=(0, 1))
        is_sparse = self.rules.sparse_slices
        if is_sparse is None:
            is_sparse = _looks_sparse(present, cine.spacing_mm[2])
        return present if is_sparse else np.broadcast_to(present.any(axis=0), present.shape)


def _looks_sparse(present: NDArray[np.bool_], slice_distance_mm: float) -> bool:
    """Whether an empty slice lies between labelled ones, or the labelled ones are too few for a whole heart."""
    is_labelled = np.asarray(present.any(axis=1))
    labelled = np.flatnonzero(is_labelled)
    has_gap = not is_labelled[labelled[0] : labelled[-1]].all()
    is_short = len(labelled) * slice_distance_mm < anatomy.SHORTEST_HEART_MM
    return has_gap or (is_short and not is_labelled.all())
