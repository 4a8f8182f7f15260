"""Handlers that write the results of `monai.bundle run`.

These are plain files, not the study folders of `cineseg segment`, which also keep corrections. The two never share a
folder, and `made_by` in `measures.json` tells them apart.
"""

import json
import logging
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from ignite.engine import Engine, Events

from cineseg.measures import measure, write_measures
from cineseg.terminal import printable
from cineseg.workflow.evaluation import CineEvaluator, to_segmentation
from cineseg.workflow.result_folders import OUTCOMES, check_free_for_bundle_run
from data_prep.cine import CineError, Segmentation
from data_prep.readers.labels import read_own_labels
from data_prep.writers import whole_or_nothing, write_segmentation

SEGMENTATION = "segmentation.nii.gz"
MEASURES = "measures.json"
COMMAND = "monai.bundle run"
logger = logging.getLogger(__name__)


class OutcomeSaver:
    """Writes `output_dir/bundle_run.json`: the status, reason and flags of each study in this run."""

    def __init__(self, output_dir: str) -> None:
        self.output_dir = Path(output_dir)

    def attach(self, engine: Engine) -> None:
        if not isinstance(engine, CineEvaluator):
            raise CineError(f"{type(self).__name__} needs the evaluator cineseg.workflow.CineEvaluator.")
        engine.add_event_handler(Events.COMPLETED, self._write_outcomes)

    def _write_outcomes(self, engine: CineEvaluator) -> None:
        studies = [asdict(outcome) for outcome in engine.outcomes]
        with whole_or_nothing(self.output_dir / OUTCOMES) as partial:
            partial.write_text(json.dumps({"studies": studies}, indent=2) + "\n", encoding="utf-8")
        logger.info(
            printable(f"The results are in {self.output_dir}, and each study's status and flags in {OUTCOMES}.")
        )


class SegmentationSaver(OutcomeSaver):
    """Also writes `segmentation.nii.gz` and `measures.json` to `output_dir/<study>`, and adds the measures' flags.

    A study whose folder holds other labels is refused, since they may be a correction or another patient's.
    """

    def attach(self, engine: Engine) -> None:
        super().attach(engine)
        engine.add_event_handler(Events.STARTED, lambda: check_free_for_bundle_run(self.output_dir))
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._save_study)

    def _save_study(self, engine: Any) -> None:
        outcome = engine.outcomes[-1]
        folder = self.output_dir / outcome.study
        made_by = {"command": COMMAND, "network": type(engine.network).__name__, **engine.inferer.made_by}
        segmentation = replace(to_segmentation(engine.state.batch | engine.state.output), made_by=made_by)
        _check_nothing_is_lost(segmentation, folder)

        measures = measure(segmentation)
        outcome.flags = measures.flags
        # Measures first: a kill in between must not leave labels without their flags.
        write_measures(measures, folder / MEASURES)
        write_segmentation(segmentation, folder / SEGMENTATION)
        if any(flag.code == "no_heart" for flag in measures.flags):
            outcome.status = "no_heart"
            outcome.reason = "No heart was found, so nothing is measured. Check the images."


def _check_nothing_is_lost(segmentation: Segmentation, folder: Path) -> None:
    advice = "and was not replaced. Move it away, or choose another --output_dir."
    labels, measures = folder / SEGMENTATION, folder / MEASURES
    if labels.exists() and not np.array_equal(read_own_labels(labels, segmentation.cine), segmentation.labels):
        raise CineError(f"{labels}: holds other labels, {advice}")
    if measures.exists() and not _is_from_bundle_run(measures):
        raise CineError(f"{measures}: was not written by {COMMAND}, {advice}")


def _is_from_bundle_run(measures: Path) -> bool:
    try:
        return json.loads(measures.read_bytes())["made_by"]["command"] == COMMAND
    except (ValueError, LookupError, TypeError):
        return False
