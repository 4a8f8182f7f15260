"""`recipe/prepare.py` on small mocks of the official downloads."""

import runpy
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pydicom
import pytest
from scipy.io import savemat

from cineseg.workflow.scoring.seen import seen_patients
from data_prep.phantom import make_phantom
from data_prep.readers import read_cine
from data_prep.training.datasets import SeenImages, find_labelled, fingerprints_of
from tests import scanner
from tests.datasets import write_patient

RECIPE = Path(__file__).parents[2] / "recipe"
CHILD = make_phantom(shape=(128, 128, 9, 6), spacing_mm=(1.9, 1.9, 10))
CHILD_PIXELS = (255 * CHILD.cine.pixels / CHILD.cine.pixels.max()).astype(np.uint8)
ADULT = make_phantom(shape=(64, 72, 3, 2), spacing_mm=(2, 2, 20)).cine


def mock_acdc(root):
    write_patient(root / "ACDC/database/training", "patient001")
    write_patient(root / "ACDC/database/testing", "patient101")
    (root / "ACDC/database/training/MANDATORY_CITATION.md").touch()


def mock_sunnybrook(root):
    rows = {"SCD0000101": "SC-HF-I-1", "SCD0000201": "SC-HF-I-2", "SCD0000301": "SC-HF-I-4"}
    angles = np.linspace(0, 2 * np.pi, 60)
    for patient, name in rows.items():
        for series in ("CINESAX_5", "CINELAX_7"):
            folder = root / "SCD_IMAGES_01" / patient / series
            for number, file in enumerate(scanner.save(scanner.images(ADULT), folder), start=1):
                file.rename(folder / f"IM-0003-{number:04}.dcm")
        contours = (
            root / "scd_manualcontours/SCD_ManualContours" / f"{name[:-1]}0{name[-1]}/contours-manual/IRCCI-expert"
        )
        contours.mkdir(parents=True)
        for number, kind, radius in ((1, "i", 8), (1, "o", 12), (2, "i", 5), (3, "i", 7), (3, "o", 11), (3, "p1", 2)):
            points = np.column_stack([20 + radius * np.cos(angles), 40 + radius * np.sin(angles)])
            np.savetxt(contours / f"IM-0001-{number:04}-{kind}contour-manual.txt", points, "%.2f")
    lines = ["PatientID,OriginalID,Gender", *(f"{patient},{name},Male" for patient, name in rows.items())]
    (root / "scd_patientdata.csv").write_text("\n".join(lines), encoding="utf-8-sig")


def mock_children(root):
    """At ED both ventricles are drawn on one frame, and at ES on two. A file has only the slices with a contour."""
    root = root / "Cardiac_MRI_Segmentation-master"
    for name, value, frame in (("LVED", 3, 0), ("RVED", 1, 0), ("LVES", 3, 2), ("RVES", 1, 3)):
        mask = CHILD.labels[..., frame] == value
        folder, drawn = root / "bicubic" / name[:2], mask.any(axis=(0, 1))
        folder.mkdir(parents=True, exist_ok=True)
        for kind, array in (("image", CHILD_PIXELS[..., frame]), ("mask", mask.astype(np.uint8))):
            savemat(folder / f"Sbj_7_{name}_{kind}.mat", {kind: np.moveaxis(array[..., drawn], 2, 0)})
    header = "Subjects,Disease,Pixel Size (dx),Pixel Size (dy),Slice Thickness,Spacing Between Slices"
    (root / "Metadata.csv").write_text(f"{header}\n7,Cardiomyopathy,1.9,1.9,8,10\n")


def test_the_official_layouts_become_data_sets_without_the_patients_kept_for_measuring(tmp_path, monkeypatch):
    data, out = tmp_path / "data", tmp_path / "out"
    for name, mock in (("acdc", mock_acdc), ("sunnybrook", mock_sunnybrook), ("children", mock_children)):
        mock(data / name)
    monkeypatch.syspath_prepend(RECIPE)
    monkeypatch.setattr(sys, "argv", ["prepare.py", str(data), str(out)])
    runpy.run_path(str(RECIPE / "prepare.py"), run_name="__main__")

    items = find_labelled([str(folder) for folder in out.iterdir()], label_ids=[1, 2, 3])
    assert {item["truth"].patient for item in items} == {"patient001", "SC-HF-I-04", "child07"}

    images, labels = (read_cine(out / f"sunnybrook/SC-HF-I-04-wall/SC-HF-I-04_frame01{x}.nii.gz") for x in ("", "_gt"))
    third = pydicom.dcmread(data / "sunnybrook/SCD_IMAGES_01/SCD0000301/CINESAX_5/IM-0003-0003.dcm")
    np.testing.assert_array_equal(images.pixels[:, :, 1, 0], third.pixel_array.T)
    assert np.argwhere(labels.pixels[:, :, 1, 0] == 3).mean(axis=0) == pytest.approx([19.5, 39.5], abs=0.1)

    names = sorted(path.stem for path in (out / "children/labels").iterdir())
    assert names == ["child07_ED", "child07_ES_LV", "child07_ES_RV"]
    ed, cavities = read_cine(out / "children/labels/child07_ED.nii"), CHILD.labels[..., 0] * (CHILD.labels[..., 0] != 2)
    np.testing.assert_array_equal(ed.pixels[..., 0], cavities[..., cavities.any(axis=(0, 1))])
    assert ed.spacing_mm == pytest.approx((1.9, 1.9, 10))

    shutil.rmtree(data / "sunnybrook/SCD_IMAGES_01")
    with pytest.raises(SystemExit, match="holds no SCD0000301/CINESAX"):
        runpy.run_path(str(RECIPE / "prepare.py"), run_name="__main__")


def save_as_pictures(item, white, root):
    """As in `sunnybrook-slices`: each contoured image in 8 bits on a scale of its own, and its masks."""
    cine = read_cine(item["image"])
    for annotation in item["truth"].read(cine):
        for z in np.flatnonzero(annotation.labels.any(axis=(0, 1))):
            image, labels = cine.pixels[:, :, z, annotation.frame], annotation.labels[..., z]
            pictures = {"images": (image / image.max() * white).round(), "i_labels": labels == 3}
            pictures |= {"o_labels": labels > 0} if (labels == 2).any() else {}
            for kind, picture in pictures.items():
                (root / kind).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(root / kind / f"SC-IM-{z:02}{annotation.frame:02}.png"), picture.T.astype(np.uint8))


# With 75 the blood pool is near 17, as in the darkest patient of `sunnybrook-slices`.
@pytest.mark.parametrize("white", [255, 75])
def test_a_dicom_cine_is_recognised_after_training_on_8_bit_pictures_of_it(white, real_data, tmp_path, monkeypatch):
    other, trained_on = find_labelled(real_data("sunnybrook"))
    save_as_pictures(trained_on, white, tmp_path / "sunnybrook-slices")
    monkeypatch.syspath_prepend(RECIPE)
    runpy.run_path(str(RECIPE / "prepare.py"))["stack_sunnybrook"](tmp_path, tmp_path / "out")
    seen_images = SeenImages(fingerprints_of(find_labelled(tmp_path / "out", label_ids=[1, 2, 3])))
    assert seen_patients([other, trained_on], seen_images) == ["SCD0000201"]
