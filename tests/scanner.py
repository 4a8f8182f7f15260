"""Writes cines as scanners and archives do, for the tests of reading."""

import copy
import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from pydicom import DataElement, Dataset, FileMetaDataset, config, uid
from pydicom.datadict import dictionary_VR

from data_prep.cine import CineError
from data_prep.phantom import make_phantom
from data_prep.readers import read_cine

STUDY_UID, FRAME_UID = "1.2.826.0.1.3680043.8.498.1", "1.2.826.0.1.3680043.8.498.2"


@cache
def small_phantom(seed=0, slices=5, frames=6):
    """With whole-numbered pixels, which every format stores exactly, and with no two sides alike."""
    phantom = make_phantom(seed=seed, shape=(44, 36, slices, frames), spacing_mm=(3.0, 3.5, 16.0), rotation_deg=20)
    cine = phantom.cine
    affine, pixels, labels = cine.affine, cine.pixels, phantom.labels
    if np.linalg.det(affine) < 0:  # DICOM's slices are in order along the normal
        affine = affine @ np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, slices - 1], [0, 0, 0, 1]])
        pixels, labels = pixels[:, :, ::-1], labels[:, :, ::-1]
    return replace(phantom, labels=labels, cine=replace(cine, pixels=pixels.round().astype(np.uint16), affine=affine))


def put(dataset, **fields):
    """Sets fields without validation. None removes one."""
    for keyword, value in fields.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            dataset[keyword] = DataElement(keyword, dictionary_VR(keyword), value, validation_mode=config.IGNORE)
    return dataset


def item(**fields):
    return put(Dataset(), **fields)


def images(cine, series=5, *, series_a_slice=False, minute=0, slices=None, **fields):
    """A classic MR image for each slice and frame, slice by slice. Each slice has a heart rate of its own."""
    width, height, count, frames = cine.pixels.shape
    lps = np.diag([-1, -1, 1, 1]) @ cine.affine
    x_mm, y_mm, _ = cine.spacing_mm
    datasets, series_uid = [], uid.generate_uid()
    for z in range(count) if slices is None else slices:
        series_uid = uid.generate_uid() if series_a_slice else series_uid
        step_ms = cine.frame_time_ms * (1 + 0.02 * (z % 3 - 1))
        for frame in range(frames):
            dataset = item(
                SOPClassUID=uid.MRImageStorage,
                SOPInstanceUID=uid.generate_uid(),
                StudyInstanceUID=STUDY_UID,
                SeriesInstanceUID=series_uid,
                FrameOfReferenceUID=FRAME_UID,
                PatientID="PID-4711",
                PatientName="Phantom^Heart",
                StudyDate="20240229",
                Modality="MR",
                ImageType=["ORIGINAL", "PRIMARY", "M"],
                SeriesNumber=series + z * series_a_slice,
                InstanceNumber=frame + 1 if series_a_slice else len(datasets) + 1,
                AcquisitionTime=f"10{minute + z // 4:02}{z % 4 * 15:02}",
                TriggerTime=round(frame * step_ms, 2),
                CardiacNumberOfImages=frames,
                ImagePositionPatient=(lps @ [0, 0, z, 1])[:3].round(4).tolist(),
                ImageOrientationPatient=(lps[:3, :2] / (x_mm, y_mm)).T.round(6).ravel().tolist(),
                PixelSpacing=[round(y_mm, 6), round(x_mm, 6)],
                SliceThickness=8,
                Rows=height,
                Columns=width,
                SamplesPerPixel=1,
                PhotometricInterpretation="MONOCHROME2",
                BitsAllocated=16,
                BitsStored=16,
                HighBit=15,
                PixelRepresentation=0,
            )
            dataset.add_new("PixelData", "OW", cine.pixels[:, :, z, frame].T.astype("<u2").tobytes())
            dataset.file_meta = FileMetaDataset()
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            datasets.append(put(dataset, **fields))
    return datasets


def enhanced(classic):
    """The same images as the frames of one Enhanced MR object."""
    dataset = copy.deepcopy(classic[0])
    dataset.PixelData = b"".join(image.PixelData for image in classic)
    measures = item(PixelSpacing=dataset.PixelSpacing, SliceThickness=dataset.SliceThickness)
    orientation = item(ImageOrientationPatient=dataset.ImageOrientationPatient)
    each = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=image.ImagePositionPatient)],
            CardiacSynchronizationSequence=[item(NominalCardiacTriggerDelayTime=float(image.TriggerTime))],
            FrameContentSequence=[item(FrameAcquisitionDateTime=f"20240229{image.AcquisitionTime}")],
            PixelValueTransformationSequence=[
                item(RescaleSlope=image.get("RescaleSlope", 1), RescaleIntercept=image.get("RescaleIntercept", 0))
            ],
        )
        for image in classic
    ]
    moved = ("PixelSpacing", "SliceThickness", "ImageOrientationPatient", "ImagePositionPatient", "TriggerTime")
    return put(
        dataset,
        **dict.fromkeys((*moved, "AcquisitionTime", "RescaleSlope", "RescaleIntercept", "CardiacNumberOfImages")),
        SOPClassUID=uid.EnhancedMRImageStorage,
        NumberOfFrames=len(classic),
        SharedFunctionalGroupsSequence=[item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])],
        PerFrameFunctionalGroupsSequence=each,
    )


def save(datasets, folder, seed=0):
    """Under names that say nothing, in two levels of folders. Returns the paths, in the order of `datasets`."""
    paths = []
    for number, dataset in zip(np.random.default_rng(seed).permutation(len(datasets)), datasets, strict=True):
        paths.append(folder / f"D{number % 3}" / f"IM{seed}_{number}")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def turned(cine, axes=(2, 0, 1)):
    """The same pixels in a plane at right angles, as a long-axis view is."""
    affine = cine.affine.copy()
    affine[:3, :3] = (affine[:3, :3] / cine.spacing_mm)[:, axes] * cine.spacing_mm
    return replace(cine, affine=affine)


def assert_same(read, clean):
    np.testing.assert_allclose(read.pixels, clean.pixels, atol=1e-3)
    np.testing.assert_allclose(read.affine, clean.affine, atol=0.01)
    assert read.spacing_known


def peak_bytes_until_refused(path, reason):
    """The most memory that reading takes before it gives the reason."""
    tracemalloc.start()
    try:
        with pytest.raises(CineError, match=reason):
            read_cine(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def codes(cine):
    return {flag.code for flag in cine.flags}
