"""Scores predicted labels against an expert's, in 3D on the native grid."""

import json
import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine
from ignite.metrics import Metric
from monai.metrics import compute_hausdorff_distance
from numpy.typing import NDArray

from cineseg.measures.table import write_csv
from cineseg.measures.volumetry import discs_of, heart_function
from cineseg.workflow.postprocessing import end_slices_in
from cineseg.workflow.scoring.agreement import write_agreement
from data_prep.cine import CineError
from data_prep.training.datasets import ALL_STRUCTURES

SCORES = ("dice", "jaccard", "hausdorff_mm", "hd95_mm")
logger = logging.getLogger(__name__)


def overlap(predicted: NDArray[np.bool_], expert: NDArray[np.bool_]) -> dict[str, float]:
    both, either = np.count_nonzero(predicted & expert), np.count_nonzero(predicted | expert)
    return {"dice": 2 * both / (both + either), "jaccard": both / either}


def distances(
    predicted: NDArray[np.bool_], expert: NDArray[np.bool_], spacing_mm: tuple[float, ...]
) -> dict[str, float]:
    """A structure that only one side has gets the volume's diagonal, the worst distance that it could have had."""
    if not (predicted.any() and expert.any()):
        diagonal_mm = float(np.linalg.norm(np.multiply(expert.shape, spacing_mm)))
        return {"hausdorff_mm": diagonal_mm, "hd95_mm": diagonal_mm}
    first, second = (torch.from_numpy(mask)[None, None] for mask in (predicted, expert))
    return {
        name: compute_hausdorff_distance(
            first, second, include_background=True, percentile=percentile, spacing=[*map(float, spacing_mm)]
        ).item()
        for name, percentile in (("hausdorff_mm", None), ("hd95_mm", 95))
    }


def means(rows: list[dict[str, Any]], key: str, score: str) -> dict[str, float]:
    """A score's mean for each value of a column."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row[score])
    return {group: float(np.mean(scores)) for group, scores in groups.items()}


def summarise(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Each score's mean: overall, with a 95% bootstrap interval over patients, and by structure and phase."""
    summary: dict[str, Any] = {"patients": len({row["patient"] for row in rows})}
    for score in SCORES:
        by_patient = list(means(rows, "patient", score).values())
        resampled = np.random.default_rng(0).choice(by_patient, (2000, len(by_patient))).mean(1)
        summary[score] = {
            "mean": float(np.mean([row[score] for row in rows])),
            "interval_95": np.percentile(resampled, [2.5, 97.5]).tolist(),
            **means(rows, "structure", score),
            **means(rows, "phase", score),
        }
    return summary


@dataclass(frozen=True, eq=False)
class _Volumes:
    """Each structure's volume in one frame."""

    predicted_ml: NDArray[np.float64]
    expert_ml: NDArray[np.float64]


class MeanDice(Metric):
    """Mean Dice over patients, labelled frames and structures. What the expert did not label is not scored.

    With `output_dir` it also measures distances and heart function, and writes `scores.csv`, `summary.json` and the
    files of `write_agreement` there. Predicted volumes count end slices by their fractions, as in `measure`.
    """

    def __init__(self, output_dir: str | None = None) -> None:
        self.output_dir = output_dir
        super().__init__()

    def reset(self) -> None:
        self._rows: list[dict[str, Any]] = []
        self._waiting: dict[str, dict[str, _Volumes]] = {}  # by patient and phase, until ED and ES are both in
        self._predicted_function: list[dict[str, float]] = []
        self._expert_function: list[dict[str, float]] = []

    def iteration_completed(self, engine: Engine) -> None:
        state: Any = engine.state
        self.update(state.batch | state.output)

    def update(self, output: dict[str, Any]) -> None:
        cine, truth, labels = output["cine"], output["truth"], np.asarray(output["pred"][0])
        for annotation in truth.read(cine):
            expert, predicted, phase = annotation.labels, labels[..., annotation.frame], annotation.phase
            for structure in ALL_STRUCTURES:
                if (known := annotation.known[:, structure]).any():
                    masks = (predicted == structure.value) & known, expert == structure.value
                    row = {"patient": truth.patient, "phase": phase, "structure": structure.name.lower()}
                    extra = distances(*masks, cine.spacing_mm) if self.output_dir else {}
                    self._rows.append(row | overlap(*masks) | extra)
            if self.output_dir and phase in ("ED", "ES") and annotation.is_whole:
                predicted_ml = discs_of(labels, cine, end_slices_in(output)).volume_ml[:, annotation.frame]
                expert_ml = discs_of(expert[..., np.newaxis], cine).volume_ml[:, 0]
                self._add_phase(truth.patient, phase, _Volumes(predicted_ml, expert_ml))

    def _add_phase(self, patient: str, phase: str, volumes: _Volumes) -> None:
        """Measures a patient's heart function once both ED and ES are in. They may come in separate files."""
        phases = self._waiting.setdefault(patient, {})
        phases[phase] = volumes
        if len(phases) == 2:
            ed, es = phases["ED"], phases["ES"]
            self._predicted_function.append(heart_function(ed.predicted_ml, es.predicted_ml))
            self._expert_function.append(heart_function(ed.expert_ml, es.expert_ml))
            del self._waiting[patient]

    def completed(self, engine: Engine, name: str) -> None:
        super().completed(engine, name)
        engine.state.metrics |= {f"{name}_{key}": mean for key, mean in means(self._rows, "structure", "dice").items()}

    def compute(self) -> float:
        if not self._rows:
            raise CineError("There is nothing to score: the labels of these patients are empty.")
        if self.output_dir:
            self._write(Path(self.output_dir))
        return float(np.mean([row["dice"] for row in self._rows]))

    def _write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_csv(self._rows, list(self._rows[0]), folder / "scores.csv", encoding="utf-8")
        summary = summarise(self._rows)
        (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
        for earlier in ("agreement.json", "bland_altman.png"):  # they must not pass for this run's
            (folder / earlier).unlink(missing_ok=True)
        if self._expert_function:
            write_agreement(self._predicted_function, self._expert_function, folder)
        figures = ", ".join(f"{score} {summary[score]['mean']:.3f}" for score in SCORES)
        logger.info(f"Mean of {summary['patients']} patients: {figures}. The scores are in {folder}.")
