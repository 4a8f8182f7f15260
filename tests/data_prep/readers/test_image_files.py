"""NIfTI and NRRD in every layout give the same cine, and labels go back on the very same grid."""

import gzip
import itertools
import subprocess
import sys
from dataclasses import replace

import nibabel as nib
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk

from cineseg.measures import measure
from data_prep.cine import CineError, Segmentation
from data_prep.readers import read_cine
from data_prep.writers import write_cine, write_segmentation
from tests.scanner import assert_same, codes, peak_bytes_until_refused, small_phantom

PHANTOM = small_phantom()
CLEAN = PHANTOM.cine


@pytest.fixture(scope="module", params=["phantom", "sunnybrook"])
def clean(request, real_data):
    if request.param == "phantom":
        return CLEAN
    cine = read_cine(real_data("sunnybrook") / "SCD0000101")
    return replace(cine, pixels=cine.pixels[96:160, 100:148, :, ::5])


def nifti(path, pixels=CLEAN.pixels, affine=CLEAN.affine, units=("mm", "msec"), step=150.0, kind=nib.Nifti1Image):
    image = kind(pixels, affine, dtype=pixels.dtype)
    image.header.set_xyzt_units(*units)
    image.header["pixdim"][4] = step
    image.header["descrip"] = b"Phantom^Heart"
    image.to_filename(path)
    return path


def edit_header(path, **fields):
    with path.open("rb+") as file:
        header = nib.Nifti1Header.from_fileobj(file, check=False)
        for name, value in fields.items():
            header[name] = value
        file.seek(0)
        file.write(header.binaryblock)
    return path


def assert_overlays(path, cine):
    """Labels written for `cine` sit on the voxels of the file that it came from, for nibabel and for ITK."""
    out = path.with_name("labels.nii.gz")
    write_segmentation(Segmentation((cine.pixels > 200).astype(np.uint8), cine), out)
    image, labels = nib.load(path), nib.load(out)
    np.testing.assert_array_equal(labels.dataobj, np.nan_to_num(image.get_fdata()) > 200)
    np.testing.assert_array_equal(labels.affine, image.affine.astype(np.float32))
    assert labels.header.get_zooms() == pytest.approx(image.header.get_zooms())
    assert b"Phantom" not in gzip.decompress(out.read_bytes())
    if isinstance(image, nib.Nifti2Image) or image.ndim > 4:
        return
    image, labels = sitk.ReadImage(path), sitk.ReadImage(out)
    for getter in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(image, getter)() == getattr(labels, getter)()


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))))
def test_the_slice_axis_may_be_anywhere(axes, clean, tmp_path):
    path = nifti(tmp_path / "a.nii.gz", clean.pixels.transpose(*axes, 3), clean.affine[:, [*axes, 3]])
    cine = read_cine(path)
    order = [*(axis for axis in axes if axis != 2), 2, 3]
    assert_same(cine, replace(clean, pixels=clean.pixels.transpose(order), affine=clean.affine[:, order]))
    assert (cine.flags, cine.frame_time_ms, cine.orientation_known) == ((), 150, True)
    assert cine.pixels.flags.f_contiguous
    assert_overlays(path, cine)


def acdc_sform(path, cine):
    nifti(path, cine.pixels, cine.affine)
    x, y, z = cine.affine[:3] / (*cine.spacing_mm, 1)
    return edit_header(path, srow_x=x, srow_y=y, srow_z=z)


FORMS = {
    "NIfTI-2": lambda path, cine: nifti(path, cine.pixels, cine.affine, kind=nib.Nifti2Image),
    "floats": lambda path, cine: nifti(path, cine.pixels.astype(np.float64), cine.affine),
    "scaled integers": lambda path, cine: edit_header(
        nifti(path, (cine.pixels + 7) * 4, cine.affine), scl_slope=0.25, scl_inter=-7
    ),
    "metres and seconds": lambda path, cine: nifti(
        path, cine.pixels, np.diag([1e-3, 1e-3, 1e-3, 1]) @ cine.affine, ("meter", "sec"), 0.15
    ),
    "spacing only in pixdim": acdc_sform,
    "spacing only in the sform": lambda path, cine: edit_header(
        nifti(path, cine.pixels, cine.affine), pixdim=[1, 1, 1, 1, 150, 1, 1, 1]
    ),
    "trailing axes": lambda path, cine: nifti(path, cine.pixels[..., None, None], cine.affine),
}


@pytest.mark.parametrize("form", FORMS)
def test_form_gives_the_clean_cine(form, clean, tmp_path):
    path = FORMS[form](tmp_path / "a.nii", clean)
    cine = read_cine(path)
    assert_same(cine, clean)
    assert (cine.flags, cine.frame_time_ms) == ((), pytest.approx(150))
    assert_overlays(path, cine)


@pytest.mark.parametrize("cut", [np.s_[:, :, :, 0], np.s_[:, :, 2:3], np.s_[:, :, 2, 0], np.s_[:, :, :, :1]])
def test_fewer_axes_keep_their_shape(cut, tmp_path):
    path = nifti(tmp_path / "a.nii", CLEAN.pixels[cut])
    cine = read_cine(path)
    assert (cine.pixels.ndim, cine.pixels.dtype, cine.flags) == (4, np.uint16, ())
    assert_overlays(path, cine)


def test_time_as_the_third_axis(tmp_path):
    pixels = np.tile(CLEAN.pixels[:, :, 2], 5)
    path = nifti(tmp_path / "a.nii", pixels, np.diag([3, 3.5, 35, 1]))
    cine = read_cine(path)
    assert (cine.pixels.shape, codes(cine)) == ((44, 36, 1, 30), {"slices_read_as_frames"})
    assert_overlays(path, cine)


def test_slightly_skewed_cosines(tmp_path):
    skew = np.eye(4)
    skew[0, 1] = skew[1, 2] = 0.002
    path = nifti(tmp_path / "a.nii", affine=CLEAN.affine @ skew)
    cine = read_cine(path)
    assert measure(replace(PHANTOM, cine=cine)).lv.edv_ml == pytest.approx(measure(PHANTOM).lv.edv_ml, rel=1e-3)
    write_segmentation(replace(PHANTOM, cine=cine), tmp_path / "b.nii")
    np.testing.assert_array_equal(nib.load(tmp_path / "b.nii").affine, nib.load(path).affine)
    assert sitk.ReadImage(tmp_path / "b.nii").GetSpacing()[:3] == pytest.approx(CLEAN.spacing_mm, rel=1e-3)


def test_a_sheared_stack_keeps_its_slice_distance(tmp_path):
    shear = np.eye(4)
    shear[0, 2] = 3
    cine = read_cine(nifti(tmp_path / "a.nii", affine=CLEAN.affine @ shear))
    assert_same(cine, CLEAN)
    assert codes(cine) == {"slices_shifted"}


def test_stray_nans_become_zero(tmp_path):
    pixels = CLEAN.pixels.astype(np.float32)
    pixels[0, :2, 0, 0] = np.nan, np.inf
    cine = read_cine(nifti(tmp_path / "a.nii", pixels))
    np.testing.assert_array_equal(cine.pixels, np.where(np.isfinite(pixels), pixels, 0))
    assert codes(cine) == {"not_a_number"}


@pytest.mark.parametrize(("units", "step"), [(("mm", None), 1), (("mm", None), 35), (("mm", "sec"), 1)])
def test_a_frame_time_is_never_guessed(units, step, tmp_path):
    assert read_cine(nifti(tmp_path / "a.nii", units=units, step=step)).frame_time_ms is None


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 3.5, 1), (0.003, 0.0035, 0.016)])
def test_an_erased_spacing_gives_no_millilitres_until_it_is_supplied(spacing, tmp_path):
    path = nifti(tmp_path / "a.nii", affine=np.diag([*spacing, 1]))
    unknown, given = read_cine(path), read_cine(path, spacing_mm=CLEAN.spacing_mm)
    assert codes(unknown) == {"spacing_unknown"}
    assert measure(replace(PHANTOM, cine=unknown)).lv.edv_ml is None
    assert measure(replace(PHANTOM, cine=given)).lv.edv_ml == pytest.approx(measure(PHANTOM).lv.edv_ml)
    assert_overlays(path, given)


def test_a_known_spacing_is_not_overruled(tmp_path):
    cine = read_cine(nifti(tmp_path / "a.nii"), spacing_mm=(1.4, 1.4, 8))
    assert_same(cine, CLEAN)
    assert codes(cine) == {"spacing_kept"}


def test_two_spacings_that_disagree_give_none(tmp_path):
    assert not read_cine(edit_header(nifti(tmp_path / "a.nii"), pixdim=[1, 2, 2, 8, 1, 1, 1, 1])).spacing_known


def test_acdc(real_data, tmp_path):
    path = real_data("acdc") / "training/patient090/patient090_4d.nii.gz"
    cine = read_cine(path)
    assert cine.spacing_mm == pytest.approx((1.78571, 1.78571, 10))
    assert (cine.frame_time_ms, cine.orientation_known, cine.flags) == (None, False, ())
    assert f"Height: {cine.height_cm}" in path.with_name("Info.cfg").read_text()
    (tmp_path / path.name).symlink_to(path)
    assert_overlays(tmp_path / path.name, cine)


@pytest.mark.parametrize("frames", [np.s_[:], 0])
def test_nrrd_from_itk(frames, clean, tmp_path):
    sitk.WriteImage(
        sitk.ReadImage(nifti(tmp_path / "a.nii", clean.pixels[..., frames], clean.affine)), tmp_path / "a.nrrd"
    )
    cine = read_cine(tmp_path / "a.nrrd")
    assert_same(cine, replace(clean, pixels=clean.pixels[..., : None if frames else 1]))
    write_cine(cine, tmp_path / "b.nii")
    before, after = sitk.ReadImage(tmp_path / "a.nrrd"), sitk.ReadImage(tmp_path / "b.nii")
    np.testing.assert_array_equal(sitk.GetArrayFromImage(before), sitk.GetArrayFromImage(after))
    assert after.TransformIndexToPhysicalPoint([9] * after.GetDimension())[:3] == pytest.approx(
        before.TransformIndexToPhysicalPoint([9] * after.GetDimension())[:3], abs=1e-3
    )


def test_nrrd_with_time_first_in_ras_and_metres(tmp_path):
    header = {
        "space": "right-anterior-superior",
        "space directions": np.vstack([np.full(3, np.nan), CLEAN.affine[:3, :3].T / 1000]),
        "space origin": CLEAN.affine[:3, 3] / 1000,
        "space units": ["m"] * 3,
        "kinds": ["list", "domain", "domain", "domain"],
        "spacings": [150, np.nan, np.nan, np.nan],
        "units": ["ms", "", "", ""],
    }
    nrrd.write(str(tmp_path / "a.seq.nrrd"), np.moveaxis(CLEAN.pixels, 3, 0), header)
    cine = read_cine(tmp_path / "a.seq.nrrd")
    assert_same(cine, CLEAN)
    assert cine.frame_time_ms == 150


def test_nrrd_of_one_slice_over_time(tmp_path):
    header = {"spacings": [3, 3.5, 0.15], "units": ["mm", "mm", "s"], "kinds": ["domain", "domain", "time"]}
    nrrd.write(str(tmp_path / "a.nrrd"), CLEAN.pixels[:, :, 2], header)
    cine = read_cine(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(cine.pixels, CLEAN.pixels[:, :, 2:3])
    assert (cine.spacing_mm[:2], cine.frame_time_ms, cine.spacing_known) == ((3, 3.5), 150, True)


def test_nrrd_without_geometry_has_no_spacing(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), CLEAN.pixels)
    assert not read_cine(tmp_path / "a.nrrd").spacing_known


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd"])
def test_a_damaged_file_is_named(name, tmp_path):
    path = tmp_path / name
    if name.endswith("nrrd"):
        nrrd.write(str(path), CLEAN.pixels)
    else:
        nifti(path)
    whole = path.read_bytes()
    damaged = [whole[:length] for length in (0, 30, 400, len(whole) // 2, len(whole) - 20)]
    if name != "a.nii":  # compressed data has a checksum
        damaged.append(whole[:-4000] + bytes([whole[-4000] ^ 1]) + whole[-3999:])
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(CineError, match=f"^{path}: truncated or corrupt[^\n]*$"):
            read_cine(path)


@pytest.mark.parametrize(("frames", "reason"), [(200, "over the limit"), (128, "truncated or corrupt")])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "raw.nrrd", "gzip.nrrd"])
def test_a_header_that_claims_too_much_is_refused_before_memory_is_taken(tmp_path, name, frames, reason):
    path = tmp_path / name
    if name.endswith(".nrrd"):
        nrrd.write(str(path), CLEAN.pixels, {"encoding": path.stem})
        path.write_bytes(path.read_bytes().replace(b"sizes: 44 36 5 6", b"sizes: 512 512 32 %d" % frames))
    else:
        content = edit_header(nifti(tmp_path / "a.nii"), dim=[4, 512, 512, 32, frames, 1, 1, 1]).read_bytes()
        path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    assert peak_bytes_until_refused(path, reason) < 2**23


def test_reading_imports_no_network_and_no_dicom_library(tmp_path):
    nifti(tmp_path / "a.nii")
    (tmp_path / "notes.txt").write_text("hello")
    # nibabel imports pydicom if it can, so it is made unable to.
    code = (
        "import sys; sys.modules['pydicom'] = None; import data_prep.writers; from data_prep.readers import *;"
        f"find_studies({str(tmp_path)!r})[0].read(); print(*{{'torch', 'monai', 'highdicom'}} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.parametrize("other", ["patient2_4d.nrrd", "patient2_4d.NII"])
def test_two_patients_in_a_folder_do_not_share_a_height_and_weight(other, clean, tmp_path):
    path = tmp_path / "patient1_4d.nrrd"
    sitk.WriteImage(sitk.ReadImage(nifti(tmp_path / "patient1.nii", clean.pixels, clean.affine)), path)
    (tmp_path / "Info.cfg").write_text("Height: 180.0\nWeight: 80.0\n")
    (tmp_path / "patient1.seg.nrrd").touch()
    assert read_cine(path).height_cm == 180
    (tmp_path / other).touch()
    assert (read_cine(path).height_cm, read_cine(path).weight_kg) == (None, None)
