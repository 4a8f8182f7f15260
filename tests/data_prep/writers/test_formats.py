import shutil
import subprocess
from dataclasses import replace

import nibabel as nib
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from data_prep.cine import CineError, Segmentation
from data_prep.readers import read_cine
from data_prep.writers import whole_or_nothing, write_cine, write_seg_nrrd, write_segmentation
from tests.scanner import assert_same, enhanced, images, save, small_phantom

pytestmark = pytest.mark.filterwarnings("ignore:.*(Invalid value|unlikely to represent)")
PHANTOM = small_phantom(frames=3)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write():
        with whole_or_nothing(tmp_path / "a.txt") as partial:
            partial.write_text("half")
            raise OSError("No space left on device")

    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="No space"):
        write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_the_input_is_never_written_over(tmp_path):
    write_cine(PHANTOM.cine, tmp_path / "a.nii")
    with pytest.raises(CineError, match="is the input"):
        write_segmentation(replace(PHANTOM, cine=read_cine(tmp_path / "a.nii")), tmp_path / "a.nii")
    assert_same(read_cine(tmp_path / "a.nii"), PHANTOM.cine)


def test_nifti_lies_on_the_dicom_images_as_itk_reads_them(tmp_path):
    paths = save(images(PHANTOM.cine), tmp_path / "exam")
    write_cine(read_cine(tmp_path / "exam"), tmp_path / "a.nii.gz")
    dicom, written = sitk.ReadImage(paths[1::3], imageIO="GDCMImageIO"), sitk.ReadImage(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(written)[1], sitk.GetArrayFromImage(dicom))
    for index in ((0, 0, 0), (43, 35, 4)):
        point = written.TransformIndexToPhysicalPoint((*index, 0))[:3]
        assert point == pytest.approx(dicom.TransformIndexToPhysicalPoint(index), abs=0.01)
    assert read_cine(tmp_path / "a.nii.gz").frame_time_ms == pytest.approx(300)


CHANGES = {
    "cut": lambda cine: replace(cine, pixels=cine.pixels[:20]),
    "transposed": lambda cine: replace(cine, pixels=cine.pixels.swapaxes(0, 1), affine=cine.affine[:, [1, 0, 2, 3]]),
    "rotated": lambda cine: replace(cine, pixels=np.rot90(cine.pixels)),
    "mirrored": lambda cine: replace(cine, pixels=cine.pixels[::-1], affine=cine.affine * [-1, 1, 1, 1]),
    "another spacing": lambda cine: replace(cine, affine=cine.affine * [0.5, 0.5, 0.5, 1]),
    "slices for frames": lambda cine: replace(cine, pixels=cine.pixels.swapaxes(2, 3)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_of_a_cine_with_other_voxels_is_written_on_its_own_grid(change, tmp_path):
    axes = [2, 0, 1, 3]
    nib.Nifti1Image(PHANTOM.cine.pixels.transpose(axes), PHANTOM.cine.affine[:, axes]).to_filename(tmp_path / "a.nii")
    copy = replace(CHANGES[change](read_cine(tmp_path / "a.nii")), height_cm=170)
    write_cine(copy, tmp_path / "b.nii")
    assert_same(read_cine(tmp_path / "b.nii"), copy)
    labels = np.uint8(copy.pixels > 200)
    write_seg_nrrd(Segmentation(labels, copy), tmp_path)
    assert_same(read_cine(tmp_path / "frame_001.seg.nrrd"), replace(copy, pixels=labels[..., 1:2]))
    with pytest.raises(CineError, match="is the input"):
        write_cine(copy, tmp_path / "a.nii")


@pytest.mark.parametrize("change", CHANGES)
def test_a_copy_with_other_voxels_refers_to_no_dicom_images(change, tmp_path):
    save(images(PHANTOM.cine), tmp_path)
    cine = read_cine(tmp_path)
    assert CHANGES[change](cine).sources == ()
    assert replace(cine, pixels=cine.pixels / 2).sources == cine.sources


@pytest.mark.parametrize("frame_time_ms", [42.0, None])
def test_a_copy_is_written_with_its_own_frame_time(frame_time_ms, tmp_path):
    write_cine(PHANTOM.cine, tmp_path / "a.nii")
    write_cine(replace(read_cine(tmp_path / "a.nii"), frame_time_ms=frame_time_ms), tmp_path / "b.nii")
    assert read_cine(tmp_path / "b.nii").frame_time_ms == frame_time_ms


def test_a_copy_with_other_slices_cannot_keep_uneven_positions():
    uneven = replace(PHANTOM.cine, slice_positions_mm=(0, 16, 32, 52, 68))
    assert replace(uneven, pixels=uneven.pixels[:20]).slice_positions_mm == uneven.slice_positions_mm
    for fields in ({"pixels": uneven.pixels[:, :, 1:]}, {"affine": uneven.affine * [1, 1, -1, 1]}):
        with pytest.raises(CineError, match="Give slice_positions_mm"):
            replace(uneven, **fields)


@pytest.mark.parametrize("write", [write_segmentation, write_seg_nrrd])
def test_labels_of_another_shape_are_not_written(write, tmp_path):
    with pytest.raises(CineError, match="the labels are shaped"):
        write(replace(PHANTOM, labels=PHANTOM.labels.swapaxes(0, 1)), tmp_path / "a.nii")


def test_seg_nrrd_tells_slicer_the_grid_so_that_it_does_not_crop(tmp_path):
    write_seg_nrrd(PHANTOM, tmp_path)
    parameters = sitk.ReadImage(tmp_path / "frame_000.seg.nrrd").GetMetaData("Segmentation_ConversionParameters")
    name, geometry, _description = parameters.removesuffix("&").split("|")
    numbers = [float(number) for number in geometry.removesuffix(";").split(";")]
    assert (name, numbers[16:]) == ("Reference image geometry", [0, 43, 0, 35, 0, 4])
    np.testing.assert_allclose(np.reshape(numbers[:16], (4, 4)), PHANTOM.cine.affine)


def test_an_unknown_spacing_stays_unknown(tmp_path):
    write_cine(replace(PHANTOM.cine, spacing_known=False), tmp_path / "a.nii")
    assert not read_cine(tmp_path / "a.nii").spacing_known


@pytest.mark.parametrize("unit_sform", [False, True])
def test_seg_nrrd_overlays_its_input_with_names_and_colours(unit_sform, tmp_path):
    axes = [2, 0, 1, 3]
    image = nib.Nifti1Image(PHANTOM.labels.transpose(axes), PHANTOM.cine.affine[:, axes])
    if unit_sform:  # as in ACDC
        image = nib.Nifti1Image(image.dataobj, None)
        image.header.set_sform(np.diag([-1, -1, 1, 1]), "aligned")
        image.header.set_zooms((16, 3, 3.5, 1))
    image.to_filename(tmp_path / "a.nii")
    cine = read_cine(tmp_path / "a.nii")
    write_seg_nrrd(Segmentation(cine.pixels, cine), tmp_path / "out")
    source, seg = sitk.ReadImage(tmp_path / "a.nii")[:, :, :, 1], sitk.ReadImage(tmp_path / "out/frame_001.seg.nrrd")
    assert not sitk.GetArrayFromImage(seg != source).any()  # ITK also insists on the same physical space
    assert [seg.GetMetaData(f"Segment2_{key}") for key in ("Name", "LabelValue", "Color")] == [
        "LV cavity",
        "3",
        "0.8353 0.3686 0.0000",
    ]
    assert len(list((tmp_path / "out").iterdir())) == 3


SOURCES = {
    "a series a slice": lambda: images(PHANTOM.cine, series_a_slice=True),
    "enhanced": lambda: [enhanced(images(PHANTOM.cine)[::-1])],
    "invalid dates": lambda: images(PHANTOM.cine, StudyDate="20120000", PatientBirthDate="00000000", PatientSex="?"),
}


def written_seg(datasets, folder, labels=PHANTOM.labels, **options):
    pytest.importorskip("highdicom")
    from data_prep.writers.dicom_seg import write_dicom_seg

    save(datasets, folder / "exam")
    write_dicom_seg(Segmentation(labels, read_cine(folder / "exam")), folder / "seg", **options)
    return sorted((folder / "seg").iterdir())


def dciodvfy_errors(path):
    if not shutil.which("dciodvfy"):
        pytest.skip("dicom3tools is not installed")
    report = subprocess.run(["dciodvfy", path], capture_output=True, text=True).stderr
    assert "Segmentation" in report
    return [line for line in report.splitlines() if line.startswith("Error")]


@pytest.mark.parametrize("source", SOURCES)
def test_dicom_seg_refers_to_its_images_and_reads_back_equal(source, tmp_path):
    datasets = SOURCES[source]()
    paths = written_seg(datasets, tmp_path)
    import highdicom as hd

    by_uid = {dataset.SOPInstanceUID: dataset for dataset in datasets}
    assert len(paths) == 3
    for phase, path in enumerate(paths):
        seg = hd.seg.segread(path)
        assert (seg.PatientID, seg.StudyInstanceUID) == (datasets[0].PatientID, datasets[0].StudyInstanceUID)
        labels = np.zeros_like(PHANTOM.labels[..., phase])
        for mask, frame in zip(seg.pixel_array, seg.PerFrameFunctionalGroupsSequence, strict=True):
            reference = frame.DerivationImageSequence[0].SourceImageSequence[0]
            shown = by_uid[reference.ReferencedSOPInstanceUID].pixel_array
            shown = shown[reference.ReferencedFrameNumber - 1] if shown.ndim == 3 else shown
            [z] = np.flatnonzero((PHANTOM.cine.pixels[..., phase] == shown.T[..., None]).all(axis=(0, 1)))
            position = np.multiply(frame.PlanePositionSequence[0].ImagePositionPatient, (-1, -1, 1))
            assert position == pytest.approx((PHANTOM.cine.affine @ [0, 0, z, 1])[:3], abs=0.01)
            labels[:, :, z] += mask.T * frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        np.testing.assert_array_equal(labels, PHANTOM.labels[..., phase])
        for series in seg.ReferencedSeriesSequence:
            listed = [by_uid[item.ReferencedSOPInstanceUID] for item in series.ReferencedInstanceSequence]
            assert {dataset.SeriesInstanceUID for dataset in listed} == {series.SeriesInstanceUID}
    assert dciodvfy_errors(paths[0]) == []


@pytest.mark.parametrize(("corrected", "algorithm"), [(False, "AUTOMATIC"), (True, "SEMIAUTOMATIC")])
def test_dicom_seg_says_whether_it_was_corrected(corrected, algorithm, tmp_path):
    paths = written_seg(images(PHANTOM.cine), tmp_path, corrected=corrected)
    segments = [segment for path in paths for segment in pydicom.dcmread(path).SegmentSequence]
    assert {segment.SegmentAlgorithmType for segment in segments} == {algorithm}
    assert dciodvfy_errors(paths[0]) == []


def test_each_phase_is_a_series_with_its_name(tmp_path):
    paths = written_seg(images(PHANTOM.cine), tmp_path, phase_names={0: "ED", 2: "LV ES"})
    segs = [pydicom.dcmread(path) for path in paths]
    assert len({seg.SeriesInstanceUID for seg in segs}) == len({seg.SeriesNumber for seg in segs}) == 3
    names = [seg.SeriesDescription.partition(",")[0] for seg in segs]
    assert names == ["cineseg phase 000 ED", "cineseg phase 001", "cineseg phase 002 LV ES"]
    assert dciodvfy_errors(paths[2]) == []


@pytest.mark.filterwarnings("ignore:.*empty")
def test_dicom_seg_of_nothing_is_valid(tmp_path):
    assert dciodvfy_errors(written_seg(images(PHANTOM.cine), tmp_path, 0 * PHANTOM.labels)[0]) == []


@pytest.mark.parametrize("exam", ["siemens-exam", "sunnybrook"])
def test_dicom_seg_of_a_real_exam(exam, real_data, tmp_path):
    hd = pytest.importorskip("highdicom")
    from data_prep.writers.dicom_seg import write_dicom_seg

    cine = read_cine(real_data(exam) / ("SCD0000101" if exam == "sunnybrook" else ""))
    cine = replace(cine, pixels=cine.pixels[..., :1], sources=cine.sources[:: cine.pixels.shape[3]])
    labels = np.digitize(cine.pixels, (100, 200, 300)).astype(np.uint8)
    write_dicom_seg(Segmentation(labels, cine), tmp_path)
    uids = [pydicom.dcmread(path).SOPInstanceUID for path, _ in cine.sources]
    read = hd.seg.segread(tmp_path / "phase_000.dcm").get_pixels_by_source_instance(uids, combine_segments=True)
    np.testing.assert_array_equal(read, labels[..., 0].T)
    # Sunnybrook's UIDs have leading zeros, and a reference must repeat them.
    inherited = ("Leading zeroes", "invalid data values for Value Representations") if exam == "sunnybrook" else ()
    assert [e for e in dciodvfy_errors(tmp_path / "phase_000.dcm") if not any(text in e for text in inherited)] == []
