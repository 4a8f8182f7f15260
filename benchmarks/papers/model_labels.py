"""Labels every frame of the training patients, as the TMEM paper's data sets are, with a shipped model."""

import json
from pathlib import Path

from cineseg import Segmenter
from cineseg.models import find_bundle
from cineseg.workflow.bundle_files import WEIGHTS
from cineseg.workflow.scoring.seen import seen_patients
from data_prep.cine import CineError
from data_prep.readers import read_cine
from data_prep.training.datasets import read_record
from data_prep.training.datasets.selection import Items
from data_prep.writers import whole_or_nothing
from data_prep.writers.nifti import write_nifti

TEACHER = "tmem_unet"


def model_labelled(split: dict[str, Items], folder: Path) -> Path:
    """A datalist of the training patients alone, in which the experts' frames keep their labels."""
    datalist = folder / "datalist.json"
    if datalist.exists():
        return datalist
    if seen := seen_patients(split["validation"], read_record(find_bundle(TEACHER) / WEIGHTS).seen_images()):
        raise CineError(
            f"{TEACHER} was trained on the held-out {', '.join(seen)}, so its labels would flatter the scores. "
            "Hold out others with --patients."
        )
    teacher, entries = Segmenter(TEACHER), []
    for number, item in enumerate(split["training"]):
        cine = read_cine(item["image"])
        labels = teacher.segment(cine).labels
        for annotation in item["truth"].read(cine):
            labels[..., annotation.frame] = annotation.labels
        write_nifti(labels, cine, folder / f"{number}.nii.gz")
        entries.append({"image": str(item["image"]), "label": f"{number}.nii.gz", "patient": item["truth"].patient})
    with whole_or_nothing(datalist) as partial:
        partial.write_text(json.dumps({"training": entries}), encoding="utf-8")
    return datalist
