"""Makes `folders.tar.xz`. It runs on the code of commit b63034c, and on no other:

git worktree add ../old b63034c
cd ../old && PYTHONPATH=. python ../cineseg/tests/format_1/make.py
"""

import shutil
import sys
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
from cineseg.label.catalogue import Catalogue

from cineseg import cli
from cineseg.label.fine_tuning import fine_tune
from cineseg.label.folder import AppFolder
from cineseg.label.served import ServedModel
from cineseg.label.store import LabelStore
from cineseg.models import find_bundle
from data_prep.cine import Flag, Segmentation
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import images, save, small_phantom

PHANTOM = small_phantom()
ERASED_SLICE = 2


class Oracle:
    """A network that knows the phantom's labels."""

    def __init__(self):
        self.made_by = {"model": "oracle"}

    def segment(self, cine):
        return Segmentation(PHANTOM.labels, cine, self.made_by, (Flag("much_cleaned", "warning", "Much.", frame=4),))


def patient(number):
    """Other pixels for each number, in few grey levels so that they compress well."""
    return replace(PHANTOM.cine, pixels=PHANTOM.cine.pixels // 64 * 64 + 20 + number)


def run(*arguments):
    assert cli.main(list(map(str, arguments))) == 0


def without_rv(labels, slices=ERASED_SLICE):
    labels = labels.copy()
    labels[:, :, slices][labels[:, :, slices] == 1] = 0
    return labels


def correct_nifti(path, to, frame):
    image = nib.load(path)
    labels = np.asarray(image.dataobj)
    labels[..., frame] = without_rv(labels[..., frame])
    nib.save(nib.Nifti1Image(labels, None, image.header), to)


def correct_nrrd(folder, frame):
    path = str(folder / f"frame_{frame:03}.seg.nrrd")
    labels, header = nrrd.read(path)
    nrrd.write(path, without_rv(labels), header)


def make_results(inputs, out):
    cli.segment.open_model = lambda _: Oracle
    for number, name in enumerate(("options", "in_place", "unmeasured", "slicer", "renamed", "both")):
        write_cine(patient(number), inputs / f"{name}.nii")
    run("segment", inputs, "--out", out)
    run("segment", inputs / "slicer.nii", inputs / "both.nii", "--out", out, "--format", "seg-nrrd")
    write_cine(replace(patient(6), spacing_known=False), inputs / "spacing.nii")
    run("segment", inputs / "spacing.nii", "--out", out, "--spacing", 3, 3.5, 16)
    save(images(patient(7), 5) + images(patient(8), 8, minute=20), inputs / "exam")
    run("segment", inputs / "exam", "--out", out, "--series", 8)

    run("measure", out / "options", "--ed", 5, "--es", 3, "--height", 180, "--weight", 80)
    for name in ("in_place", "unmeasured", "both", "exam", "spacing"):
        correct_nifti(out / name / "segmentation.nii.gz", out / name / "segmentation.nii.gz", frame=0)
    correct_nifti(out / "renamed/segmentation.nii.gz", out / "renamed/corrected.nii.gz", frame=0)
    correct_nrrd(out / "slicer/seg-nrrd", frame=0)
    correct_nrrd(out / "both/seg-nrrd", frame=2)
    for path in ("in_place", "slicer", "exam", "spacing", "renamed/corrected.nii.gz", "both/seg-nrrd"):
        run("measure", out / path)
    write_segmentation(PHANTOM, labels := inputs.parent / "expert_gt.nii.gz")
    run("measure", labels, "--out", out)


def make_app(studies, upload):
    write_cine(patient(10), studies / "plain.nii")
    write_cine(patient(11), studies / "unlabelled.nii")
    save(images(patient(12)), studies / "exam")
    write_cine(patient(13), upload)
    folder = AppFolder(studies / "cineseg-label")
    folder.claim()
    catalogue = Catalogue(folder)
    assert catalogue.scan(studies) == []
    catalogue.add("5: sent", upload)
    upload.unlink()
    store = LabelStore(catalogue)

    def submit(image_id, labels, tag="final"):
        sample = catalogue.find(image_id)
        store.save(sample, labels[..., sample.frames], tag, {"reader": "A"})

    submit("plain@0", PHANTOM.labels)
    submit("plain@0", without_rv(PHANTOM.labels))
    submit("plain@2", PHANTOM.labels)
    submit("plain@3", without_rv(PHANTOM.labels))
    store.withdraw(catalogue.find("plain@3"), "final")
    submit("plain@1", PHANTOM.labels, "original")
    submit("exam@4", without_rv(PHANTOM.labels))
    submit("5: sent@5", PHANTOM.labels)

    model = ServedModel("msunet", find_bundle("msunet"), catalogue)
    fine_tune(model, store, {"max_epochs": 1, "steps_per_epoch": 1, "batch_size": 2}, sys.executable)
    for path in model.bundle.iterdir():
        if path.name not in ("configs", "train_stats.json"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.rmtree(folder.cache)


def anonymous(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


with tempfile.TemporaryDirectory() as name:
    root = Path(name).resolve()
    make_results(root / "inputs", root / "results")
    make_app(root / "studies", root / "upload.nii")
    for path in root.rglob("*.json"):
        path.write_text(path.read_text().replace(str(root), "/ROOT").replace(str(Path.cwd()), "/ROOT/code"))
    with tarfile.open(Path(__file__).with_name("folders.tar.xz"), "w:xz") as archive:
        for path in sorted(root.iterdir()):
            archive.add(path, path.name, filter=anonymous)
