"""DICOM Segmentation objects, one a phase, which refer to the images that they were made from.

highdicom wants valid headers from one series, and no two frames at one position. A cine may have invalid UIDs, a series
a slice, or all its phases in one file. So highdicom gets a tidy stand-in for each image, and the references are then
pointed at the real ones.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import highdicom as hd
import numpy as np
from pydicom import DataElement, Dataset, config, dcmread
from pydicom.datadict import dictionary_VR
from pydicom.sr.codedict import codes
from pydicom.uid import MRImageStorage
from pydicom.valuerep import DA, TM, DSfloat

from data_prep.cine import CineError, Segmentation
from data_prep.readers.dicom.files import read_header
from data_prep.readers.dicom.header import Header
from data_prep.readers.dicom.scans import grouped
from data_prep.readers.limits import decoding
from data_prep.segment_styles import SEGMENT_STYLES
from data_prep.writers.atomic import whole_or_nothing

# fmt: off
COPIED = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID", "StudyDate",
    "StudyTime", "ReferringPhysicianName",
)
# fmt: on
SERIES_NUMBER_OFFSET = 90_000


def write_dicom_seg(
    segmentation: Segmentation, folder: str | Path, *, version: str = "unknown", corrected: bool = False
) -> None:
    """Writes `phase_000.dcm` and so on, as one series of the cine's study. They hold the patient's name and id.

    Labels that a person has `corrected` are marked SEMIAUTOMATIC, and others AUTOMATIC.
    """
    cine = segmentation.cine
    if not (cine.series and cine.sources):
        raise CineError("DICOM SEG refers to DICOM images, and this cine does not lie on any. Write NIfTI instead.")
    files = {path: read_header(path) for path in dict.fromkeys(path for path, _ in cine.sources)}
    sources = [(file.frames[frame], frame) for path, frame in cine.sources if (file := files[path])]
    with decoding(cine.sources[0][0]):
        first = dcmread(cine.sources[0][0], stop_before_pixels=True, force=True)
    shared, series_uid = _shared_fields(first), hd.UID()
    algorithm = hd.AlgorithmIdentificationSequence("cineseg", codes.DCM.ArtificialIntelligence, version)
    segments = [
        hd.seg.SegmentDescription(
            structure.value,
            style.name,
            codes.SCT.AnatomicalStructure,
            getattr(codes.SCT, style.concept),
            "SEMIAUTOMATIC" if corrected else "AUTOMATIC",
            algorithm,
            display_color=hd.color.CIELabColor.from_rgb(*style.rgb),
        )
        for structure, style in SEGMENT_STYLES.items()
    ]
    frames = cine.pixels.shape[3]
    for frame in range(frames):
        stand_ins = [_stand_in(header, sources[0][0], shared) for header, _ in sources[frame::frames]]
        seg = hd.seg.Segmentation(
            stand_ins,
            np.ascontiguousarray(segmentation.labels[..., frame].T, np.uint8),
            "BINARY",
            segments,
            series_instance_uid=series_uid,
            series_number=SERIES_NUMBER_OFFSET + cine.series[0],
            sop_instance_uid=hd.UID(),
            instance_number=frame + 1,
            manufacturer="cineseg",
            manufacturer_model_name="cineseg",
            software_versions=version,
            device_serial_number="none",
            content_label=f"PHASE_{frame:03}",
            series_description="cineseg, for research only",
        )
        _refer_to(seg, dict(zip((image.SOPInstanceUID for image in stand_ins), sources[frame::frames], strict=True)))
        for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"):
            if first.get(keyword):
                _set_uid(seg, keyword, first[keyword].value)
        with whole_or_nothing(Path(folder, f"phase_{frame:03}.dcm")) as partial:
            seg.save_as(partial)


def _shared_fields(source: Dataset) -> Dataset:
    """The patient and study. A value that the standard forbids, such as the date 20120000, is left empty."""
    shared = Dataset()
    shared.SpecificCharacterSet = "ISO_IR 192"
    for keyword in COPIED:
        setattr(shared, keyword, "")
        value, vr = str(source.get(keyword) or ""), dictionary_VR(keyword)
        with suppress(ValueError):
            {"DA": DA, "TM": TM}.get(vr, str)(value)
            shared[keyword] = DataElement(keyword, vr, value, validation_mode=config.RAISE)
    if shared.PatientSex not in ("M", "F", "O"):
        shared.PatientSex = ""
    shared.StudyInstanceUID, shared.SeriesInstanceUID, shared.FrameOfReferenceUID = hd.UID(), hd.UID(), hd.UID()
    shared.SOPClassUID, shared.Modality = MRImageStorage, "MR"
    return shared


def _stand_in(header: Header, first: Header, shared: Dataset) -> Dataset:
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
    """An invalid UID is kept as it is: mended, it would refer to nothing."""
    dataset[keyword] = DataElement(keyword, "UI", value, validation_mode=config.IGNORE)


def _references(seg: Dataset) -> Iterator[Dataset]:
    for frame in seg.PerFrameFunctionalGroupsSequence:
        for derivation in frame.get("DerivationImageSequence", []):
            yield from derivation.SourceImageSequence
    yield from seg.get("SourceImageSequence", [])


def _refer_to(seg: Dataset, sources: dict[str, tuple[Header, int]]) -> None:
    def pointed(item: Dataset, header: Header) -> Dataset:
        _set_uid(item, "ReferencedSOPClassUID", header.text("SOPClassUID") or MRImageStorage)
        _set_uid(item, "ReferencedSOPInstanceUID", header.text("SOPInstanceUID"))
        return item

    for item in {id(item): item for item in _references(seg)}.values():
        header, frame = sources[item.ReferencedSOPInstanceUID]
        pointed(item, header)
        if header.integer("NumberOfFrames") > 1:
            item.ReferencedFrameNumber = frame + 1
    seg.ReferencedSeriesSequence = []
    instances = {header.text("SOPInstanceUID"): header for header, _ in sources.values()}
    for headers in grouped(instances.values(), lambda header: header.text("SeriesInstanceUID")):
        series = Dataset()
        _set_uid(series, "SeriesInstanceUID", headers[0].text("SeriesInstanceUID"))
        series.ReferencedInstanceSequence = [pointed(Dataset(), header) for header in headers]
        seg.ReferencedSeriesSequence.append(series)
