"""Labels come back to their voxels and structures however a tool saved them, or are refused."""

import itertools
from dataclasses import replace

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from data_prep.cine import CineError, Segmentation
from data_prep.readers import read_cine
from data_prep.readers.labels import read_labels
from data_prep.segment_styles import LABEL_IDS_BY_NAME
from data_prep.writers import write_cine, write_seg_nrrd, write_segmentation
from tests.scanner import small_phantom

PHANTOM = small_phantom()
SPACING_MM = PHANTOM.cine.spacing_mm
FRAME = Segmentation(PHANTOM.labels[..., 2:3], replace(PHANTOM.cine, pixels=PHANTOM.cine.pixels[..., 2:3]))


def save_image(kind, path, voxels=PHANTOM.cine.pixels):
    """Writes voxels `(x, y, slice, frame)` with one of the headers that real files have."""
    affine = PHANTOM.cine.affine.copy()
    if kind == "skewed":
        affine[:3, 2] += 0.1 * affine[:3, 0]
    elif kind == "sheared":
        affine[:3, 2] += 3 * affine[:3, 0]
    elif kind == "slices first":
        voxels, affine = voxels.transpose(2, 0, 1, 3), affine[:, [2, 0, 1, 3]]
    elif kind == "axis-aligned":
        affine = np.diag([*SPACING_MM, 1])
    elif kind in ("acdc", "no spacing"):
        affine = np.diag([-1, -1, 1, 1])
    image = nib.Nifti1Image(voxels, None if kind == "no affine" else affine)
    if kind in ("acdc", "no affine"):
        image.header["pixdim"][1:4] = SPACING_MM
    image.to_filename(path)
    return path


KINDS = ["oblique", "skewed", "sheared", "slices first", "axis-aligned", "acdc", "no spacing", "no affine"]


def drawn_in_itk(folder, values=(0, 1, 2, 3)):
    """FRAME's labels on the grid on which ITK, and so Slicer, opens its image."""
    write_cine(FRAME.cine, folder / "image.nii.gz")
    labels = sitk.GetImageFromArray(np.array(values, np.uint8)[FRAME.labels[..., 0].T])
    labels.CopyInformation(sitk.ReadImage(folder / "image.nii.gz"))
    return labels


def through_itk(labels, path, image=FRAME.cine, **options):
    sitk.WriteImage(labels, path)
    return read_labels(path, image, **options)


def crop_as_slicer(path, box=None):
    """To the box around the labels. Slicer saves a segmentation without any as one voxel."""
    voxels, header = nrrd.read(str(path))
    labelled = np.argwhere(voxels) if voxels.any() else np.zeros((1, 3), int)
    box = box or [slice(low, high + 1) for low, high in zip(labelled.min(0), labelled.max(0), strict=True)]
    start = [side.start for side in box]
    header["space origin"] = header["space origin"] + start @ header["space directions"]
    header["Segmentation_ReferenceImageExtentOffset"] = " ".join(map(str, start))
    nrrd.write(str(path), voxels[tuple(box)], header)


@pytest.mark.parametrize("spacing_mm", [None, SPACING_MM])
@pytest.mark.parametrize("kind", KINDS)
def test_what_cineseg_writes_reads_back_also_after_slicer_crops_it(tmp_path, kind, spacing_mm):
    cine = read_cine(save_image(kind, tmp_path / "cine.nii"), spacing_mm=spacing_mm)
    labels = PHANTOM.labels.copy()
    labels[..., 1] = 0
    labels[:, :, [0, 1, 3, 4], 2] = 0
    write_segmentation(Segmentation(labels, cine), tmp_path / "labels.nii.gz")
    write_seg_nrrd(Segmentation(labels, cine), tmp_path / "frames")
    np.testing.assert_array_equal(read_labels(tmp_path / "labels.nii.gz", cine), labels)
    np.testing.assert_array_equal(read_labels(tmp_path / "frames", cine), labels)
    for path in (tmp_path / "frames").iterdir():
        crop_as_slicer(path)
    np.testing.assert_array_equal(read_labels(tmp_path / "frames", cine), labels)
    one = read_labels(tmp_path / "frames/frame_003.seg.nrrd", cine, single_frame=True)
    np.testing.assert_array_equal(one, labels[..., 3:4])


@pytest.mark.parametrize("third_spacing", [1, 35])
def test_labels_of_one_slice_whose_file_has_time_as_its_third_axis(tmp_path, third_spacing):
    pixels, labels = (np.tile(voxels[:, :, 2:3], 8) for voxels in (PHANTOM.cine.pixels, PHANTOM.labels))
    nib.Nifti1Image(pixels[:, :, 0], np.diag([3, 3.5, third_spacing, 1])).to_filename(tmp_path / "cine.nii")
    cine = read_cine(tmp_path / "cine.nii")
    write_segmentation(Segmentation(labels, cine), tmp_path / "labels.nii")
    write_seg_nrrd(Segmentation(labels, cine), tmp_path / "frames")
    for name in ("labels.nii", "frames"):
        np.testing.assert_array_equal(read_labels(tmp_path / name, cine), labels)


@pytest.mark.parametrize("kind", ["oblique", "axis-aligned", "acdc", "no spacing"])
def test_every_flip_permutation_and_crop_by_nibabel_is_undone(tmp_path, kind):
    cine = read_cine(save_image(kind, tmp_path / "cine.nii"))
    whole = nib.load(save_image(kind, tmp_path / "whole.nii", PHANTOM.labels))
    for axes, flips in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
        source = whole.slicer[:, 2:] if flips[2] == 1 and axes[0] else whole
        saved = source.as_reoriented(np.column_stack([axes, flips]))
        saved.to_filename(tmp_path / "labels.nii")
        np.testing.assert_array_equal(read_labels(tmp_path / "labels.nii", cine), PHANTOM.labels)


def test_mirrored_acdc_labels_that_keep_their_pixdim(tmp_path):
    cine = read_cine(save_image("acdc", tmp_path / "cine.nii"))
    mirrored = nib.load(save_image("acdc", tmp_path / "whole.nii", PHANTOM.labels)).slicer[::-1]
    mirrored.header["pixdim"][1:4] = SPACING_MM
    mirrored.to_filename(tmp_path / "labels.nii")
    np.testing.assert_array_equal(read_labels(tmp_path / "labels.nii", cine), PHANTOM.labels)


@pytest.mark.parametrize("name", ["labels.nii.gz", "labels.nrrd"])
@pytest.mark.parametrize("kind", ["oblique", "slices first", "axis-aligned", "acdc", "no spacing"])
def test_every_change_by_itk_is_undone(tmp_path, kind, name):
    cine = read_cine(save_image(kind, tmp_path / "image.nii", FRAME.cine.pixels))
    labels = sitk.ReadImage(save_image(kind, tmp_path / "whole.nii", FRAME.labels))
    cropped = labels[:, 1:, 1:] if kind == "slices first" else labels[1:, 1:]
    for changed in (labels[:, :, ::-1], labels[::-1, ::-1], sitk.PermuteAxes(labels, (2, 0, 1)), cropped):
        np.testing.assert_array_equal(through_itk(changed, tmp_path / name, cine), FRAME.labels)


def test_labels_that_itk_has_squared_fit_their_skewed_image(tmp_path):
    cine = read_cine(save_image("skewed", tmp_path / "image.nii", FRAME.cine.pixels))
    write_segmentation(replace(FRAME, cine=cine), tmp_path / "whole.nii")
    squared = sitk.ReadImage(tmp_path / "whole.nii")
    np.testing.assert_array_equal(through_itk(squared, tmp_path / "labels.nii", cine), FRAME.labels)


@pytest.mark.parametrize("image_kind", ["oblique", "axis-aligned", "acdc", "no spacing", "no affine"])
@pytest.mark.parametrize("label_kind", ["axis-aligned", "acdc", "no spacing", "no affine"])
def test_labels_without_a_position_are_taken_as_stored(tmp_path, image_kind, label_kind):
    cine = read_cine(save_image(image_kind, tmp_path / "cine.nii"))
    path = save_image(label_kind, tmp_path / "labels.nii", PHANTOM.labels)
    np.testing.assert_array_equal(read_labels(path, cine), PHANTOM.labels)


def test_labels_with_a_position_fit_an_image_that_has_lost_its_own(tmp_path):
    cine = read_cine(save_image("acdc", tmp_path / "cine.nii"))
    path = save_image("oblique", tmp_path / "labels.nii", PHANTOM.labels)
    np.testing.assert_array_equal(read_labels(path, cine), PHANTOM.labels)


@pytest.mark.parametrize(
    ("voxels", "steps"),
    [
        (PHANTOM.labels, (-3, 3.5, 16)),
        (PHANTOM.labels, (2, 2, 16)),
        (PHANTOM.labels[1:], (3, 3.5, 16)),
        (PHANTOM.labels[::2], (6, 3.5, 16)),
    ],
    ids=["mirrored about the origin", "another spacing", "cut without moving the origin", "resampled"],
)
def test_axis_aligned_labels_that_contradict_their_image_are_refused(tmp_path, voxels, steps):
    cine = read_cine(save_image("axis-aligned", tmp_path / "cine.nii"))
    nib.Nifti1Image(voxels, np.diag([*steps, 1])).to_filename(tmp_path / "labels.nii")
    with pytest.raises(CineError, match=r"labels\.nii: labels of shape .* do not fit"):
        read_labels(tmp_path / "labels.nii", cine)


def test_slicer_may_crop_at_the_first_voxel(tmp_path):
    write_seg_nrrd(FRAME, tmp_path)
    crop_as_slicer(tmp_path / "frame_000.seg.nrrd", np.s_[0:43, 0:35, 0:5])
    np.testing.assert_array_equal(read_labels(tmp_path, FRAME.cine), FRAME.labels)


def test_slicer_saves_an_empty_segmentation_as_one_voxel_anywhere(tmp_path):
    nrrd.write(str(tmp_path / "frame_000.seg.nrrd"), np.zeros((1, 1, 1), np.uint8))
    np.testing.assert_array_equal(read_labels(tmp_path, FRAME.cine), 0 * FRAME.labels)


@pytest.mark.parametrize(("shift", "reason"), [(0.5, "as the reference volume"), (30, "some are outside")])
def test_labels_of_another_grid_are_refused(tmp_path, shift, reason):
    labels = drawn_in_itk(tmp_path)
    labels.SetOrigin(labels.TransformContinuousIndexToPhysicalPoint((shift, 0, 0)))
    with pytest.raises(CineError, match=reason):
        through_itk(labels, tmp_path / "labels.nii.gz")


def test_one_frame_is_no_label_of_a_whole_cine(tmp_path):
    with pytest.raises(CineError, match="Save all its frames"):
        through_itk(drawn_in_itk(tmp_path), tmp_path / "labels.nii.gz", PHANTOM.cine)
    write_seg_nrrd(FRAME, tmp_path / "frames")
    with pytest.raises(CineError, match=r"frame_001\.seg\.nrrd: cannot be opened"):
        read_labels(tmp_path / "frames", PHANTOM.cine)


def test_segments_count_by_name_and_not_by_their_order(tmp_path):
    names = [*reversed(LABEL_IDS_BY_NAME), "empty extra"]
    info = [{"name": name, "idx": idx} for idx, name in enumerate(names, start=1)]
    labels = drawn_in_itk(tmp_path, values=(0, 3, 2, 1))
    np.testing.assert_array_equal(through_itk(labels, tmp_path / "labels.nii.gz", label_info=info), FRAME.labels)


def seg_nrrd(folder, voxels, segments):
    """`segments` are the fields of each. A fourth axis, which comes first, holds layers."""
    write_seg_nrrd(FRAME, folder)
    path = folder / "frame_000.seg.nrrd"
    header = {key: value for key, value in nrrd.read_header(str(path)).items() if not key.startswith("Segment")}
    for index, fields in enumerate(segments):
        header |= {f"Segment{index}_{key}": str(value) for key, value in fields.items()}
    if voxels.ndim == 4:
        header["kinds"] = ["list", *header["kinds"]]
        header["space directions"] = np.vstack([np.full(3, np.nan), header["space directions"]])
    nrrd.write(str(path), voxels.astype(np.uint8), header)
    return path


@pytest.mark.parametrize(
    ("names", "values", "ids"),
    [
        (("LV", "Myocardium", "right_ventricle"), (0, 3, 2, 1), None),
        (("Segment_1", "Segment_2", "Segment_3"), (0, 1, 2, 3), None),
        (("VG", "myocarde", "VD"), (0, 3, 2, 1), (3, 2, 1)),
        (("RV cavity", "LV myocardium", "LV cavity"), (0, 1, 2, 3), (3, 2, 1)),
    ],
)
def test_names_come_before_values_if_they_name_structures(tmp_path, names, values, ids):
    segments = [{"Name": name, "LabelValue": value, "Layer": 0} for value, name in enumerate(names, start=1)]
    path = seg_nrrd(tmp_path, np.array(values)[FRAME.labels[..., 0]], segments)
    np.testing.assert_array_equal(read_labels(path, FRAME.cine, ids=ids), FRAME.labels)


def test_the_layers_of_a_seg_nrrd_are_merged_unless_they_overlap(tmp_path):
    labels = FRAME.labels[..., 0]
    places = zip(LABEL_IDS_BY_NAME, (1, 2, 1), (0, 0, 1), strict=True)
    segments = [{"Name": name, "LabelValue": value, "Layer": layer} for name, value, layer in places]
    path = seg_nrrd(tmp_path, np.stack([labels % 3, labels == 3]), segments)
    np.testing.assert_array_equal(read_labels(path, FRAME.cine), FRAME.labels)
    with pytest.raises(CineError, match="overlap"):
        read_labels(seg_nrrd(tmp_path, np.stack([labels % 3, labels >= 2]), segments), FRAME.cine)


def test_older_slicers_give_each_segment_a_layer(tmp_path):
    layers = np.stack([FRAME.labels[..., 0] == value for value in LABEL_IDS_BY_NAME.values()])
    path = seg_nrrd(tmp_path, layers, [{"Name": name} for name in LABEL_IDS_BY_NAME])
    np.testing.assert_array_equal(read_labels(path, FRAME.cine), FRAME.labels)


@pytest.mark.parametrize(
    ("values", "label_info", "reason"),
    [
        ((0, 3, 2, 1), None, "RV and LV are swapped"),
        ((0, 1, 2, 7), None, "holds the values 1, 2, 7"),
        ((0, 0, 0, 1), None, "only the value 1"),
        ((0, 0, 0, 1), [{"name": "scar", "idx": 1}], "the segment 'scar' is none of"),
        ((0, 1, 2, 3), ["LV cavity"], "label_info is a list such as"),
    ],
)
def test_values_that_would_teach_the_wrong_thing_are_refused(tmp_path, values, label_info, reason):
    with pytest.raises(CineError, match=reason):
        through_itk(drawn_in_itk(tmp_path, values), tmp_path / "labels.nii.gz", label_info=label_info)


@pytest.mark.parametrize("values", [(0, 3, 2, 1), (0, 1, 0, 0)])
def test_a_models_own_labels_are_read_however_poor(tmp_path, values):
    labels = through_itk(drawn_in_itk(tmp_path, values), tmp_path / "labels.nii", check_anatomy=False)
    np.testing.assert_array_equal(labels, np.array(values)[FRAME.labels])


def test_an_image_is_no_labels(tmp_path):
    with pytest.raises(CineError, match="holds an image, not labels"):
        read_labels(save_image("oblique", tmp_path / "cine.nii"), PHANTOM.cine)
