"""The scene for 3D Slicer, and its way back. Slicer's own part is played as its source describes it."""

import shutil
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from cineseg.studies import StudyFolder, write_cohort
from data_prep.cine import CineError, Segmentation
from data_prep.readers import read_cine
from data_prep.readers.labels import read_labels
from data_prep.writers import write_cine, write_seg_nrrd, write_slicer_scene
from tests.scanner import small_phantom
from tests.stand_in import table

PHANTOM = small_phantom(frames=12)  # so that frame 10 sorts before frame 2 as text
CORRECTED = PHANTOM.labels.copy()
CORRECTED[:, :, 3, [0, 10]] = 0


def save_as_slicer(labels, path, scratch):
    """With new ids and file names that say nothing of the order, and each frame cropped."""
    write_seg_nrrd(Segmentation(labels, replace(PHANTOM.cine, pixels=labels)), scratch)
    nodes, index = "", []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for frame in range(labels.shape[3]):
            file, number = scratch / f"frame_{frame:03}.seg.nrrd", 40 - frame
            voxels, header = nrrd.read(str(file))
            [box] = ndimage.find_objects(voxels.clip(0, 1))
            header["space origin"] += [side.start for side in box] @ header["space directions"]
            nrrd.write(str(file), voxels[box], header)
            archive.write(file, f"labels.seq/Data/my labels_{number}.seg.nrrd")
            nodes += f'<SegmentationStorage id="Storage{number}" fileName="Data/my%20labels_{number}.seg.nrrd"/>'
            nodes += f'<Segmentation id="Node{number}" references="storage:Storage{number};"/>'
            index.append(f"Node{number}:{frame}")
        nodes += f'<Sequence id="Index" singletonTag="SequenceIndex" indexValues="{";".join(index)}"/>'
        archive.writestr("labels.seq/labels.seq.mrml", f"<MRML>{nodes}</MRML>")


@pytest.fixture
def study(segment, stand_in, out, tmp_path):
    stand_in.labels = PHANTOM.labels
    write_cine(PHANTOM.cine, tmp_path / "a.nii")
    assert segment(tmp_path / "a.nii", "--format", "slicer") == (0, 1)
    return out / "a"


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (2, 0, 1, 3)])
def test_the_scene_holds_images_and_labels_of_every_frame_on_one_grid(axes, tmp_path):
    nib.Nifti1Image(PHANTOM.cine.pixels.transpose(axes), PHANTOM.cine.affine[:, axes]).to_filename(tmp_path / "a.nii")
    cine, folder = read_cine(tmp_path / "a.nii"), tmp_path / "slicer"
    write_slicer_scene(Segmentation(PHANTOM.labels, cine), folder)

    scene = ElementTree.parse(folder / "scene.mrml").getroot()
    referred_to = {entry.partition(":")[2] for node in scene for entry in node.get("references", "").split(";")}
    assert referred_to - {""} <= {node.get("id") for node in scene}
    files = {node.get("fileName") for node in scene if "fileName" in node.attrib}
    assert files == {path.name for path in folder.iterdir()} - {"scene.mrml"}

    np.testing.assert_array_equal(read_labels(folder / "labels.seq.mrb", cine), PHANTOM.labels)
    frame = sitk.VectorIndexSelectionCast(sitk.ReadImage(folder / "images.seq.nrrd"), 7)
    assert not sitk.GetArrayFromImage(frame != sitk.ReadImage(tmp_path / "a.nii")[:, :, :, 7]).any()
    shown = sitk.ReadImage(folder / "shown-labels.seg.nrrd")
    assert (shown.GetOrigin(), shown.GetDirection()) == (frame.GetOrigin(), frame.GetDirection())
    view = np.reshape(scene.find("Slice").get("sliceToRAS").split(), (4, 4)).astype(float)
    np.testing.assert_allclose(view[:3, 2] @ cine.affine[:3, :2], 0, atol=1e-4)


@pytest.mark.parametrize("named", ["", "slicer", "slicer/scene.mrml", "slicer/labels.seq.mrb"])
def test_what_slicer_saves_comes_back_as_a_correction(named, study, measure, tmp_path):
    save_as_slicer(CORRECTED, study / "slicer/labels.seq.mrb", tmp_path)
    write_cohort(study.parent)
    assert table(study.parent)["a"]["status"] == "outdated"
    assert measure(study / named) == 0
    assert StudyFolder(study).state.corrected_frames == (0, 10)
    for place in ("segmentation.nii.gz", "slicer/labels.seq.mrb"):
        np.testing.assert_array_equal(read_labels(study / place, PHANTOM.cine), CORRECTED)
    assert StudyFolder(study).is_up_to_date(["slicer"])


def test_a_whole_scene_saved_as_one_file_counts_once_it_is_named(study, measure, tmp_path, capsys):
    save_as_slicer(CORRECTED, tmp_path / "labels.seq.mrb", tmp_path)
    with zipfile.ZipFile(study / "slicer/mine.mrb", "w") as archive:
        archive.write(study / "slicer/scene.mrml", "mine/mine.mrml")
        archive.write(tmp_path / "labels.seq.mrb", "mine/Data/labels.seq.mrb")
    measure(study)
    assert "slicer/mine.mrb is not in use" in capsys.readouterr().out
    assert measure(study / "slicer/mine.mrb") == 0
    np.testing.assert_array_equal(read_labels(study / "slicer/labels.seq.mrb", PHANTOM.cine), CORRECTED)


def test_removing_the_sequence_takes_its_correction_back(study, measure, tmp_path):
    save_as_slicer(CORRECTED, study / "slicer/labels.seq.mrb", tmp_path)
    measure(study)
    (study / "slicer/labels.seq.mrb").unlink()
    assert measure(study) == 0
    np.testing.assert_array_equal(read_labels(study / "slicer/labels.seq.mrb", PHANTOM.cine), PHANTOM.labels)


def test_a_sequence_that_cannot_be_used_is_refused(tmp_path):
    save_as_slicer(CORRECTED[..., 1:], path := tmp_path / "a.seq.mrb", tmp_path)
    with pytest.raises(CineError, match="labels for 11 frames, but the images have 12"):
        read_labels(path, PHANTOM.cine)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(CineError, match=r"a\.seq\.mrb: truncated"):
        read_labels(path, PHANTOM.cine)


def test_the_scenes_images_are_no_new_study(study, segment, out, tmp_path):
    shutil.copytree(out, tmp_path / "in/results")
    shutil.move(tmp_path / "a.nii", tmp_path / "in")
    assert segment(tmp_path / "in") == (0, 0)
    assert list(table(out)) == ["a"]
