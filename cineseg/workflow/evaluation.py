"""How MONAI's evaluator takes in whole cines and hands out segmentations."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ignite.engine import Engine, Events
from torch import Tensor

from cineseg.workflow.postprocessing import CLEANED_PIXELS, end_slices_in
from data_prep.cine import CineError, Segmentation
from data_prep.readers import find_studies, read_cine
from data_prep.writers import write_segmentation

logger = logging.getLogger(__name__)


def list_studies(dataset_dir: str) -> list[dict[str, Any]]:
    """An item for each study in a file or folder."""
    return [{"image": study, "name": study.name} for study in find_studies(dataset_dir or [])]


def prepare_cine(batch: Mapping[str, Any], *_: Any) -> tuple[Tensor, None]:
    """The evaluator's `prepare_batch`. The cine stays on the CPU; only its crops go to the device."""
    return batch["image"], None


def to_segmentation(item: Mapping[str, Any]) -> Segmentation:
    """The result in an item that has been through the whole pipeline."""
    labels = np.asarray(item["pred"][0]).astype(np.uint8, copy=False)
    return Segmentation(
        labels,
        item["cine"],
        flags=tuple(item.get("flags", ())),
        end_slices=end_slices_in(item),
        cleaned_pixels=item.get(CLEANED_PIXELS),
    )


class SegmentationSaver:
    """Writes `output_dir/<study>/segmentation.nii.gz`. One that exists with other labels may be edited, and stays."""

    def __init__(self, output_dir: str) -> None:
        self.output_dir = Path(output_dir)
        self._kept: list[Path] = []

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._save)
        engine.add_event_handler(Events.COMPLETED, self._finish)

    def _save(self, engine: Any) -> None:
        segmentation = to_segmentation(engine.state.batch | engine.state.output)
        path = self.output_dir / engine.state.batch["name"] / "segmentation.nii.gz"
        if not path.exists():
            write_segmentation(segmentation, path)
        elif not np.array_equal(read_cine(path).pixels, segmentation.labels):
            self._kept.append(path)

    def _finish(self) -> None:
        kept, self._kept = self._kept, []
        if kept:
            raise CineError(
                f"{kept[0]} ({len(kept)} in all) holds other labels and was not replaced. "
                "Delete it or choose another --output_dir."
            )
        logger.info(f"The segmentations are in {self.output_dir}.")
