"""Trains a variant with the trainer of its bundle's `train.json`. Runs on the same data share one reading of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from monai.utils import set_determinism

from benchmarks.papers.model_labels import model_labelled
from benchmarks.papers.variants import Variant
from data_prep.training.clips import TrainingClips
from data_prep.training.datasets import find_labelled, split_by_patient
from data_prep.training.datasets.selection import Items
from data_prep.writers import whole_or_nothing

# The other handlers validate, keep records and finish a bundle, which takes longer than so short a run.
HANDLERS = ("LrScheduleHandler", "cineseg.workflow.SeedEachEpoch", "cineseg.workflow.Progress")
MAX_STRIDE = 3
_read: dict[str, TrainingClips] = {}


@dataclass(frozen=True)
class Plan:
    """What every run of a comparison has in common."""

    dataset_dir: str
    validation_patients: str
    epochs: int
    steps_per_epoch: int
    batch_size: int
    learning_rate: float

    def split(self) -> dict[str, Items]:
        return split_by_patient(find_labelled(self.dataset_dir), self.validation_patients)


def shared_clips(transform: Callable, clip_frames: int, centred: bool = False, **settings: Any) -> TrainingClips:
    """Stands in for `TrainingClips`, and reads the cines again only if more than the clips' form has changed."""
    key = repr(sorted(settings.items()))
    if key not in _read:
        # A reading removes any other's files from its folder.
        own_folder = Path(settings["cache_dir"], f"clips-{len(_read)}")
        _read[key] = TrainingClips(transform=transform, clip_frames=clip_frames, **settings | {"cache_dir": own_folder})
    clips = _read[key]
    clips.transform, clips.clip_frames, clips.centred = transform, clip_frames, centred
    return clips


def train(variant: Variant, seed: int, plan: Plan, weights: Path, work: Path) -> None:
    config = variant.config(compact=True)
    config.update(vars(plan) | {"seed": seed, "output_dir": str(work), "phantom_share": 0})
    config["image_keys"] = ["image"]  # no variant reads the context, so it needs no augmentation
    config["train#dataset#max_stride"] = MAX_STRIDE
    if variant.on_every_frame:
        datalist = model_labelled(plan.split(), work / "model-labelled")
        config.update({"dataset_dir": str(datalist), "validation_patients": None, "folds": 1})
    config["train#dataset#_target_"] = f"{__name__}.{shared_clips.__name__}"
    config["train#handlers"] = [handler for handler in config["train#handlers"] if handler["_target_"] in HANDLERS]
    set_determinism(seed)
    trainer = config.get_parsed_content("train#trainer")
    trainer.run()
    with whole_or_nothing(weights) as partial:
        torch.save(trainer.network.state_dict(), partial)
