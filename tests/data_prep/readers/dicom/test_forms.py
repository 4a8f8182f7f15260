"""Every way to store a whole stack gives the same cine."""

import struct
import sys
from dataclasses import replace
from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder

from cineseg.measures import measure
from data_prep.cine import CineError
from data_prep.readers import read_cine
from tests.scanner import assert_same, codes, enhanced, images, peak_bytes_until_refused, put, save, small_phantom

pytestmark = pytest.mark.filterwarnings("ignore:.*(Invalid value|exceeds the maximum)")


def each(**fields):
    return lambda cine: images(cine, **fields)


def encode(dataset, transfer_syntax):
    if transfer_syntax in (uid.JPEGLosslessSV1, uid.JPEG2000Lossless):  # pydicom cannot write these by itself
        lossless = partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=dataset.BitsStored)
        jpeg2000 = partial(imagecodecs.jpeg2k_encode, reversible=True, codecformat="j2k")
        encoder = lossless if transfer_syntax == uid.JPEGLosslessSV1 else jpeg2000
        dataset.add_new("PixelData", "OB", encapsulate([encoder(dataset.pixel_array)]))
    elif transfer_syntax.is_compressed:
        dataset.compress(transfer_syntax)
    dataset.file_meta.TransferSyntaxUID = transfer_syntax


def syntax(transfer_syntax, multi_frame=False):
    def form(cine):
        datasets = [enhanced(images(cine))] if multi_frame else images(cine)
        for dataset in datasets:
            encode(dataset, transfer_syntax)
        return datasets

    return form


def big_endian(cine):
    datasets = syntax(uid.ExplicitVRBigEndian)(cine)
    for dataset in datasets:
        dataset.PixelData = np.frombuffer(dataset.PixelData, "<u2").byteswap().tobytes()
    return datasets


def varying_slopes(cine):
    datasets = images(cine)
    for index, dataset in enumerate(datasets):
        factor, intercept = 2 ** (index % 3), -(index % 5)
        dataset.PixelData = ((np.frombuffer(dataset.PixelData, "<u2") + index % 5) * factor).astype("<u2").tobytes()
        put(dataset, RescaleSlope=1 / factor, RescaleIntercept=intercept)
    return datasets


def shuffled_numbers(cine):
    datasets = images(cine)
    for dataset, number in zip(datasets, np.random.default_rng(1).permutation(len(datasets)), strict=True):
        dataset.InstanceNumber = int(number) + 1
    return datasets


def shuffled_series(cine):
    order = np.random.default_rng(2).permutation(cine.pixels.shape[2]).tolist()
    return [image for at, z in enumerate(order) for image in images(cine, 9 + at, slices=[z], AcquisitionTime=None)]


def by_temporal_position(cine):
    datasets = images(cine, TriggerTime=None, InstanceNumber=None)
    return [put(d, TemporalPositionIdentifier=i % cine.pixels.shape[3] + 1) for i, d in enumerate(datasets)]


def with_copies(cine):
    datasets = images(cine)
    renamed = images(cine, SeriesInstanceUID=datasets[0].SeriesInstanceUID)
    return datasets + datasets[::2] + renamed[::3]


FORMS = {
    "one series": each(),
    "a series a slice": each(series_a_slice=True),
    "series out of order": shuffled_series,
    "numbers out of order": shuffled_numbers,
    "enhanced": lambda cine: [enhanced(images(cine))],
    "enhanced, frames reversed": lambda cine: [enhanced(images(cine)[::-1])],
    "enhanced, a file a slice": lambda c: [enhanced(images(c, 5 + z, slices=[z])) for z in range(c.pixels.shape[2])],
    "enhanced, varying slopes": lambda cine: [enhanced(varying_slopes(cine))],
    "enhanced, RLE": syntax(uid.RLELossless, multi_frame=True),
    "enhanced, implicit VR": syntax(uid.ImplicitVRLittleEndian, multi_frame=True),
    "implicit VR": syntax(uid.ImplicitVRLittleEndian),
    "deflated": syntax(uid.DeflatedExplicitVRLittleEndian),
    "big endian": big_endian,
    "RLE": syntax(uid.RLELossless),
    "JPEG lossless": syntax(uid.JPEGLosslessSV1),
    "JPEG-LS": syntax(uid.JPEGLSLossless),
    "JPEG 2000": syntax(uid.JPEG2000Lossless),
    "varying slopes": varying_slopes,
    "invalid UIDs and dates": each(StudyInstanceUID="1.02.x", SeriesInstanceUID="1.007", AcquisitionDate="20120000"),
    "one UID for all": each(SOPInstanceUID="1.2.3"),
    "no trigger times": each(TriggerTime=None),
    "trigger times of 0": each(TriggerTime=0),
    "temporal positions": by_temporal_position,
    "copies": with_copies,
}
UNTIMED = ("no trigger times", "trigger times of 0", "temporal positions")


@pytest.fixture(scope="module", params=["phantom", "sunnybrook"])
def clean(request, real_data):
    if request.param == "phantom":
        return small_phantom().cine
    cine = read_cine(real_data("sunnybrook") / "SCD0000101")
    pixels, affine = cine.pixels[96:160, 100:148, 4:7, ::4], cine.affine
    return replace(cine, pixels=pixels, affine=affine, frame_time_ms=4 * cine.frame_time_ms)


@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_clean_cine(form, clean, tmp_path):
    save(FORMS[form](clean), tmp_path)
    cine = read_cine(tmp_path)
    assert_same(cine, clean)
    assert cine.pixels.flags.f_contiguous
    assert codes(cine) == ({"no_trigger_times"} if form in UNTIMED else set())
    assert cine.frame_time_ms == (None if form in UNTIMED else pytest.approx(clean.frame_time_ms, abs=0.01))


@pytest.mark.parametrize("codec", [uid.JPEGLosslessSV1, uid.JPEGLSLossless])
def test_signed_pixels_of_twelve_bits(codec, tmp_path):
    clean = small_phantom().cine
    clean = replace(clean, pixels=clean.pixels.astype(np.int16) - 100)
    datasets = images(replace(clean, pixels=clean.pixels & 0xFFF), BitsStored=12, HighBit=11)
    for dataset in datasets:
        encode(dataset, codec)
        dataset.PixelRepresentation = 1
    save(datasets, tmp_path)
    assert_same(read_cine(tmp_path), clean)


def test_a_missing_decoder_gives_the_command_that_installs_it(tmp_path, monkeypatch):
    save(FORMS["JPEG-LS"](small_phantom().cine), tmp_path)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(CineError, match="pip install imagecodecs"):
        read_cine(tmp_path)


@pytest.mark.parametrize("form", ["one series", "deflated", "RLE", "JPEG lossless", "JPEG-LS", "JPEG 2000"])
def test_a_header_that_claims_more_than_its_file_holds_takes_no_memory(form, tmp_path):
    datasets = FORMS[form](small_phantom(slices=1, frames=3).cine)
    save([put(dataset, Rows=18000, Columns=18000) for dataset in datasets], tmp_path)
    assert peak_bytes_until_refused(tmp_path, "claims 648,000,000 bytes") < 2**23


def test_a_length_of_the_pixels_beyond_the_end_of_the_file_takes_no_memory(tmp_path):
    path = save(images(small_phantom(slices=1, frames=3).cine), tmp_path)[0]
    start, pixels = path.read_bytes().split(b"\xe0\x7f\x10\x00OW\0\0")
    path.write_bytes(start + b"\xe0\x7f\x10\x00OW\0\0" + (2**31).to_bytes(4, "little") + pixels[4:])
    assert peak_bytes_until_refused(tmp_path, "ends inside its pixels") < 2**23


def test_a_jpeg_header_that_claims_too_much_takes_no_memory(tmp_path):
    datasets = FORMS["JPEG lossless"](small_phantom(slices=1, frames=3).cine)
    true_size, claimed_size = struct.pack(">BHH", 16, 36, 44), struct.pack(">BHH", 16, 20000, 20000)
    datasets[0].PixelData = datasets[0].PixelData.replace(true_size, claimed_size, 1)
    save(datasets, tmp_path)
    assert peak_bytes_until_refused(tmp_path, "truncated or corrupt") < 2**23


def test_reading_jpeg_leaves_pydicoms_decoders_as_they_are(tmp_path):
    save(FORMS["JPEG lossless"](small_phantom().cine), tmp_path)
    read_cine(tmp_path)
    assert set(get_decoder(uid.JPEGLosslessSV1).available_plugins) <= {"gdcm", "pylibjpeg"}


def test_files_without_a_preamble(tmp_path):
    clean = small_phantom().cine
    for number, dataset in enumerate(images(clean)):
        del dataset.file_meta
        dataset.save_as(tmp_path / str(number), implicit_vr=True, little_endian=True)
    assert_same(read_cine(tmp_path), clean)


def test_volumes_are_those_of_the_clean_cine(tmp_path):
    phantom = small_phantom()
    save(images(phantom.cine, series_a_slice=True, PatientSize=1.8, PatientWeight=80, NominalInterval=900), tmp_path)
    cine = read_cine(tmp_path)
    assert measure(replace(phantom, cine=cine)).lv.edv_ml == pytest.approx(measure(phantom).lv.edv_ml, rel=1e-4)
    assert (cine.height_cm, cine.weight_kg, cine.rr_interval_ms, cine.series) == (180, 80, 900, (5, 6, 7, 8, 9))


def test_real_time_frames_are_ordered_by_the_clock(tmp_path):
    clean = small_phantom(slices=1, frames=30).cine
    datasets = images(clean, CardiacNumberOfImages=None, InstanceNumber=None)
    for frame, dataset in enumerate(datasets):
        put(dataset, TriggerTime=frame * 40 % 430, AcquisitionTime=f"1000{frame * 0.04:09.6f}")
    save(datasets, tmp_path)
    cine = read_cine(tmp_path)
    np.testing.assert_array_equal(cine.pixels, clean.pixels)
    assert cine.frame_time_ms == pytest.approx(40)


def test_no_pixel_spacing_gives_no_millilitres_until_it_is_supplied(tmp_path):
    clean = small_phantom().cine
    save(images(clean, PixelSpacing=None), tmp_path)
    assert not read_cine(tmp_path).spacing_known
    assert_same(read_cine(tmp_path, spacing_mm=clean.spacing_mm), clean)


def test_siemens_exam(real_data):
    cine = read_cine(real_data("siemens-exam"))
    assert cine.pixels.shape == (256, 208, 6, 25)
    assert cine.spacing_mm == pytest.approx((1.40625, 1.40625, 17.7), abs=0.005)
    assert (cine.series, cine.flags) == ((7001, 8001, 9001, 10001, 11001, 12001), ())


def test_sunnybrook_pixels_lie_where_their_headers_say(real_data):
    cine = read_cine(real_data("sunnybrook") / "SCD0000101")
    assert cine.pixels.shape == (256, 256, 12, 20)
    for index in range(0, 240, 17):
        dataset, (z, frame) = pydicom.dcmread(cine.sources[index][0]), divmod(index, 20)
        np.testing.assert_array_equal(cine.pixels[:, :, z, frame], dataset.pixel_array.T)
        np.testing.assert_allclose(
            (cine.affine @ [0, 0, z, 1])[:3] * [-1, -1, 1], dataset.ImagePositionPatient, atol=0.01
        )
        assert (dataset.InstanceNumber - 1) % 20 == frame
