"""Chooses the studies to score a model on: those of patients whose images it was not trained on."""

import logging
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from cineseg.terminal import counted, printable
from cineseg.workflow.pipeline import Pipeline
from cineseg.workflow.scoring.text import listed
from data_prep.cine import CineError
from data_prep.readers import read_cine
from data_prep.training.datasets import SeenImages, TrainingRecord, read_record, weights_file_sha256
from data_prep.training.datasets.approved import ApprovedFrames
from data_prep.training.datasets.joining import with_frames_joined
from data_prep.training.datasets.names import comparable
from data_prep.training.datasets.selection import Items, matching

REVIEWED_REFERENCE = (
    "Approved labels begin as a model's own, and a reader changes only what is clearly wrong. So they favour that "
    "model. To compare models, use labels that were drawn without one."
)
logger = logging.getLogger(__name__)


class StudiesToScore:
    """The items of `find_labelled`, without the patients that the weights have seen, and with ED and ES files joined.

    Args:
        patients: A regular expression for the names to score.
        include_seen: Scores seen patients too.

    Attributes:
        about: What the summary must say of this choice.
    """

    def __init__(self, items: Items, pipeline: Pipeline, patients: str = "", include_seen: bool = False) -> None:
        chosen = matching(items, patients)
        if items and not chosen:
            raise CineError(f"No labelled patient matches {patients!r}. Check --patients.")
        names = {item["truth"].patient for item in chosen}
        weights = pipeline.entry("checkpoint")
        record = read_record(weights)
        # One seen scan makes the patient seen, even if it is not among those chosen.
        seen = seen_patients([item for item in items if item["truth"].patient in names], record.seen_images())
        if seen and len(seen) == len(names) and not include_seen:
            raise CineError(
                f"The model was trained on every one of these patients ({listed(seen)}), so their scores would flatter "
                "it. Score other patients, or say --include_seen true."
            )
        left_out = set() if include_seen else set(seen)
        self.items = with_frames_joined([item for item in chosen if item["truth"].patient not in left_out])

        self.about: dict[str, Any] = {
            "weights_file_sha256": weights_file_sha256(weights),
            "definition_sha256": pipeline.definition_sha256,
            "training_record_is_complete": record.is_complete,
            "seen_patients_left_out": sorted(left_out),
            "seen_patients_scored": seen if include_seen else [],
            "patients_named_as_in_training": named_as_in_training(names - set(seen), record),
            "reference_began_as_a_models": any_approved(self.items),
        }
        if items:
            found = f"The model was trained on {len(seen)} of {counted(len(names), 'patient', 'patients')}."
            logger.info(f"{found} Scoring {len(names - left_out)}." if record.runs else "Scoring every patient.")


def seen_patients(items: Items, seen_images: SeenImages) -> list[str]:
    seen = set()
    for item in tqdm(items if seen_images else (), desc="Looking for training images", unit="cine", disable=None):
        truth = item["truth"]
        if truth.patient in seen:
            continue
        try:
            cine = read_cine(item["image"])
            annotations = truth.read(cine)
        except CineError:
            continue  # it cannot be scored either, and the evaluator says why
        if seen_images.include(cine, annotations):
            seen.add(truth.patient)
    return sorted(seen)


def named_as_in_training(patients: Iterable[str], record: TrainingRecord) -> list[str]:
    """Fingerprints cannot tell another scan of a training patient, but the name may."""
    trained_names = {comparable(name) for run in record.runs for name in run.training_patients}
    return sorted(name for name in patients if comparable(name) in trained_names)


def warn_of_same_names(patients: list[str]) -> None:
    if patients:
        found = f"Training had patients of the same names, but with other images: {listed(patients)}."
        logger.warning(printable(f"Warning: {found} If they are the same people, the scores flatter the model."))


def any_approved(items: Items) -> bool:
    """Whether any labels come from a results folder."""
    return any(isinstance(source, ApprovedFrames) for item in items for source in item["truth"].sources)


def log_choice(about: dict[str, Any]) -> None:
    """`about` is empty for an older `evaluate.json`, which looks for no training images."""
    if names := about.get("seen_patients_left_out"):
        patients = counted(len(names), "patient", "patients")
        logger.info(printable(f"Left out {patients} that the model was trained on: {listed(names)}."))
    if names := about.get("seen_patients_scored"):
        patients = counted(len(names), "patient", "patients")
        logger.warning(f"Warning: the scores include {patients} that the model was trained on, and so flatter it.")
    warn_of_same_names(about.get("patients_named_as_in_training", []))
    if about.get("reference_began_as_a_models"):
        logger.warning(f"Warning: {REVIEWED_REFERENCE}")
    if not about.get("training_record_is_complete"):
        logger.warning(
            "Warning: not all that these weights were trained on is recorded, so the scores may include training "
            "patients. Score only patients that you know to be new."
        )
