"""DICOM Segmentation objects, one a phase, which refer to the images that they were made from.

highdicom wants valid headers from one series, and no two frames at one position. A cine may have invalid UIDs, a series
a slice, or all its phases in one file. So highdicom gets a tidy stand-in for each image, and the references are then
pointed at the real ones.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import highdicom as hd
import numpy as np
from pydicom import DataElement, Dataset, config, dcmread
from pydicom.datadict import dictionary_VR
from pydicom.sr.codedict import codes
from pydicom.uid import MRImageStorage
from pydicom.valuerep import DA, TM, DSfloat

from data_prep.cine import Cine, CineError, Segmentation
from data_prep.grouping import grouped
from data_prep.readers.archives import open_file
from data_prep.readers.dicom.files import read_header
from data_prep.readers.dicom.header import Header, same_grid
from data_prep.readers.limits import decoding
from data_prep.segment_styles import SEGMENT_STYLES
from data_prep.writers.atomic import whole_or_nothing

# fmt: off
PATIENT_AND_STUDY_FIELDS = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)
# fmt: on
DATE_AND_TIME_PARSERS = {"DA": DA, "TM": TM}
SERIES_NUMBER_OFFSET = 90_000


class SourceImage(NamedTuple):
    """An image that was segmented, and its frame in its file."""

    header: Header
    frame: int


def write_dicom_seg(
    segmentation: Segmentation, folder: str | Path, *, version: str = "unknown", corrected: bool = False
) -> None:
    """Writes `phase_000.dcm` and so on, as one series of the cine's study. They hold the patient's name and id.

    Labels that a person has `corrected` are marked SEMIAUTOMATIC, and others AUTOMATIC.
    """
    cine = segmentation.cine
    if not (cine.series and cine.sources):
        raise CineError("DICOM SEG refers to DICOM images, and this cine does not lie on any. Write NIfTI instead.")
    cine.check_shape(segmentation.labels, folder)
    sources = _source_images(cine)
    if not all(image.header.is_placed and same_grid(image.header, sources[0].header) for image in sources):
        found = "DICOM SEG needs images with a position and on one grid, and these lack that"
        raise CineError(f"{folder}: {found}. Write NIfTI instead.")
    first_path, _ = cine.sources[0]
    with decoding(first_path), open_file(first_path) as file:
        first = dcmread(file, stop_before_pixels=True, force=True)
    shared, segments, series_uid = _patient_and_study(first), _segment_descriptions(version, corrected), hd.UID()

    phases = cine.pixels.shape[3]
    for phase in range(phases):
        images = sources[phase::phases]
        stand_ins = [_stand_in(image.header, sources[0].header, shared) for image in images]
        seg = hd.seg.Segmentation(
            source_images=stand_ins,
            pixel_array=np.ascontiguousarray(segmentation.labels[..., phase].T, np.uint8),
            segmentation_type="BINARY",
            segment_descriptions=segments,
            series_instance_uid=series_uid,
            series_number=SERIES_NUMBER_OFFSET + cine.series[0],
            sop_instance_uid=hd.UID(),
            instance_number=phase + 1,
            manufacturer="cineseg",
            manufacturer_model_name="cineseg",
            software_versions=version,
            device_serial_number="none",
            content_label=f"PHASE_{phase:03}",
            series_description="cineseg, for research only",
        )
        _refer_to(seg, {stand_in.SOPInstanceUID: image for stand_in, image in zip(stand_ins, images, strict=True)})
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
            if first.get(keyword):
                _set_uid(seg, keyword, first[keyword].value)
        with whole_or_nothing(Path(folder, f"phase_{phase:03}.dcm")) as partial:
            seg.save_as(partial)


def _source_images(cine: Cine) -> list[SourceImage]:
    """Slice by slice, as in `cine.sources`."""
    headers = {}
    for path in dict.fromkeys(path for path, _ in cine.sources):
        if not (file := read_header(path)):
            raise CineError(f"{path}: is no longer the DICOM image that was read. Read the exam again.")
        headers[path] = file.frames
    return [SourceImage(headers[path][frame], frame) for path, frame in cine.sources]


def _segment_descriptions(version: str, corrected: bool) -> list[hd.seg.SegmentDescription]:
    algorithm = hd.AlgorithmIdentificationSequence("cineseg", codes.DCM.ArtificialIntelligence, version)
    return [
        hd.seg.SegmentDescription(
            segment_number=structure.value,
            segment_label=style.name,
            segmented_property_category=codes.SCT.AnatomicalStructure,
            segmented_property_type=getattr(codes.SCT, style.concept),
            algorithm_type="SEMIAUTOMATIC" if corrected else "AUTOMATIC",
            algorithm_identification=algorithm,
            display_color=hd.color.CIELabColor.from_rgb(*style.rgb),
        )
        for structure, style in SEGMENT_STYLES.items()
    ]


def _patient_and_study(source: Dataset) -> Dataset:
    """A value that the standard forbids, such as the date 20120000, is left empty."""
    shared = Dataset()
    shared.SpecificCharacterSet = "ISO_IR 192"
    for keyword in PATIENT_AND_STUDY_FIELDS:
        setattr(shared, keyword, "")
        value, vr = str(source.get(keyword) or ""), dictionary_VR(keyword)
        with suppress(ValueError):
            if vr in DATE_AND_TIME_PARSERS:
                DATE_AND_TIME_PARSERS[vr](value)  # validation alone checks only the pattern of the digits
            shared[keyword] = DataElement(keyword, vr, value, validation_mode=config.RAISE)
    if shared.PatientSex not in ("M", "F", "O"):
        shared.PatientSex = ""
    shared.StudyInstanceUID, shared.SeriesInstanceUID, shared.FrameOfReferenceUID = hd.UID(), hd.UID(), hd.UID()
    shared.SOPClassUID, shared.Modality = MRImageStorage, "MR"
    return shared


def _stand_in(header: Header, first: Header, shared: Dataset) -> Dataset:
    """A valid header at the image's position, with the orientation and spacing of the stack's `first` image."""
    image = Dataset()
    image.update(shared)
    image.SOPInstanceUID = hd.UID()
    image.Rows, image.Columns = header.integer("Rows"), header.integer("Columns")
    fields = {"ImagePositionPatient": header, "ImageOrientationPatient": first, "PixelSpacing": first}
    for keyword, source in fields.items():
        setattr(image, keyword, [DSfloat(number, auto_format=True) for number in source.numbers(keyword) or (1, 1)])
    image.SliceThickness = DSfloat(first.number("SliceThickness") or 1, auto_format=True)
    return image


def _set_uid(dataset: Dataset, keyword: str, value: str) -> None:
    """An invalid UID is kept as it is: repaired, it would refer to nothing."""
    dataset[keyword] = DataElement(keyword, "UI", value, validation_mode=config.IGNORE)


def _source_references(seg: Dataset) -> list[Dataset]:
    """Each item once, although highdicom shares some between frames."""
    items = list(seg.get("SourceImageSequence", []))
    for frame in seg.PerFrameFunctionalGroupsSequence:
        for derivation in frame.get("DerivationImageSequence", []):
            items += derivation.SourceImageSequence
    return list({id(item): item for item in items}.values())


def _point_at(item: Dataset, header: Header) -> Dataset:
    _set_uid(item, "ReferencedSOPClassUID", header.text("SOPClassUID") or MRImageStorage)
    _set_uid(item, "ReferencedSOPInstanceUID", header.text("SOPInstanceUID"))
    return item


def _refer_to(seg: Dataset, images_by_stand_in_uid: dict[str, SourceImage]) -> None:
    """Points the references at the real images, and lists those by series."""
    for item in _source_references(seg):
        image = images_by_stand_in_uid[item.ReferencedSOPInstanceUID]
        _point_at(item, image.header)
        if image.header.integer("NumberOfFrames") > 1:
            item.ReferencedFrameNumber = image.frame + 1

    instances = {image.header.text("SOPInstanceUID"): image.header for image in images_by_stand_in_uid.values()}
    seg.ReferencedSeriesSequence = []
    for headers in grouped(instances.values(), lambda header: header.text("SeriesInstanceUID")):
        series = Dataset()
        _set_uid(series, "SeriesInstanceUID", headers[0].text("SeriesInstanceUID"))
        series.ReferencedInstanceSequence = [_point_at(Dataset(), header) for header in headers]
        seg.ReferencedSeriesSequence.append(series)
