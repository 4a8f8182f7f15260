"""A cine's labels, and what they leave open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from data_prep.cine import Cine, CineError, Structure
from data_prep.readers import read_cine

ALL_STRUCTURES = (Structure.RV, Structure.MYOCARDIUM, Structure.LV)
# The shortest heart in ACDC's labels covers 50 mm of its stack.
SHORTEST_HEART_MM = 35.0
# The wall lines all of the LV cavity's border, and under half of the RV's.
ENCLOSED_SHARE = 0.75


@dataclass(frozen=True)
class Annotation:
    """One frame's `labels` `(x, y, slice)`. `known` `(slice, class)` says which structures were drawn on each slice.

    `phase` is "ED", "ES" or the like of "frame07"; `frame` counts from 0.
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
        """The labelled frames. Of exactly two without names, the one with more LV is ED."""
        annotations = [annotation for source in self.sources for annotation in source.read(cine)]
        if len(annotations) == 2 and not {"ED", "ES"} & {annotation.phase for annotation in annotations}:
            es, ed = sorted(annotations, key=lambda annotation: np.count_nonzero(annotation.labels == Structure.LV))
            return [replace(ed, phase="ED"), replace(es, phase="ES")]
        return annotations


@dataclass(frozen=True)
class LabelRules:
    """How to understand label files.

    Attributes:
        ids: the values of RV, myocardium and LV, with 0 for one that is absent. None means 1, 2, 3.
        sparse_slices: whether empty slices are unlabelled and not background. None decides for each frame: they are
            if one lies between labelled slices, or if those cover less than any heart does.
    """

    ids: Sequence[int] | None = None
    sparse_slices: bool | None = None

    def __post_init__(self) -> None:
        if self.ids is not None and (
            np.shape(self.ids) != (3,) or len({*self.ids, 0}) != np.count_nonzero(self.ids) + 1
        ):
            raise CineError(f"--label_ids is the values of RV, myocardium and LV, such as '[3,2,1]', not {self.ids}.")


@dataclass(frozen=True)
class LabelFile:
    """The labels of one `frame`; without that, a file shaped like the cine, in which empty frames are unlabelled."""

    path: Path
    rules: LabelRules
    frame: int | None = None
    phase: str | None = None

    def read(self, cine: Cine) -> Iterator[Annotation]:
        stored = read_cine(self.path)
        self._check_fit(stored, cine)
        for index in np.flatnonzero(stored.pixels.any((0, 1, 2))).tolist():
            labels, frame = self._renumbered(stored.pixels[..., index]), index if self.frame is None else self.frame
            yield Annotation(self.phase or f"frame{frame + 1:02}", frame, labels, self._known(labels, cine))

    def _check_fit(self, stored: Cine, cine: Cine) -> None:
        shape = cine.pixels.shape
        if stored.pixels.shape != (shape if self.frame is None else (*shape[:3], 1)):
            raise CineError(f"{self.path}: labels of shape {stored.pixels.shape} do not fit an image of {shape}.")
        if not 0 <= (self.frame or 0) < shape[3]:
            raise CineError(f"{self.path}: its cine has only frames 1 to {shape[3]}.")
        if not cine.spacing_known:
            raise CineError(f"{self.path}: its image has lost its spacing. Restore that in the image's header.")
        # Tools often save labels without a geometry, which does no harm; a different one does.
        steps = [side.affine[:3, : 3 if shape[2] > 1 else 2] for side in (stored, cine)]
        if not (stored.orientation_known and cine.orientation_known):
            steps = [np.linalg.norm(step, axis=0) for step in steps]
        if stored.spacing_known and not np.allclose(steps[0], steps[1], rtol=0.02, atol=0.02):
            raise CineError(f"{self.path}: its spacing or direction is not its image's. Resample it onto the image.")

    def _renumbered(self, values: NDArray) -> NDArray[np.uint8]:
        ids = list(self.rules.ids or ALL_STRUCTURES)
        labels = np.zeros(values.shape, np.uint8, order="F")
        for structure, value in zip(ALL_STRUCTURES, ids, strict=True):
            labels[values == value] = structure if value else 0
        advice = "Give the values of RV, myocardium and LV with --label_ids"
        if np.count_nonzero(labels) != np.count_nonzero(values):
            raise CineError(f"{self.path}: holds the values {np.unique(values)[:8].tolist()}. {advice}.")
        if self.rules.ids is None and labels.max() == Structure.RV:
            raise CineError(f"{self.path}: holds only the value 1. {advice}: '[0,0,1]' if that is the LV cavity.")
        if ventricles_are_swapped(labels):
            swapped = ",".join(map(str, map(int, ids[::-1])))
            raise CineError(f"{self.path}: the wall surrounds {ids[0]:d}, so that is the LV. {advice} '[{swapped}]'.")
        return labels

    def _known(self, labels: NDArray[np.uint8], cine: Cine) -> NDArray[np.bool_]:
        """A structure that a whole frame lacks was not drawn."""
        present = np.stack([(labels == structure.value).any((0, 1)) for structure in Structure], axis=1)
        present[:, Structure.BACKGROUND] = False
        drawn, sparse = np.flatnonzero(present.any(1)), self.rules.sparse_slices
        if sparse is None:
            short = len(drawn) < len(present) and len(drawn) * cine.spacing_mm[2] < SHORTEST_HEART_MM
            sparse = bool(short or np.ptp(drawn) >= len(drawn))
        return present if sparse else np.broadcast_to(present.any(0), present.shape)


def ventricles_are_swapped(labels: NDArray[np.uint8]) -> bool:
    """Whether the wall in `labels` `(x, y, slice)` surrounds what they call the RV."""
    return _enclosed_share(labels, Structure.RV) > max(ENCLOSED_SHARE, _enclosed_share(labels, Structure.LV))


def _enclosed_share(labels: NDArray[np.uint8], structure: Structure) -> float:
    """The share of a structure's border within its slices that is myocardium."""
    inside = labels == structure.value
    border = labels[ndimage.maximum_filter(inside, (3, 3, 1)) & ~inside]
    return float(np.mean(border == Structure.MYOCARDIUM)) if border.size else 0.0
