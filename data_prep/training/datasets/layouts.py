"""The ways in which data sets lay out their images and labels. Each yields pairs of an image's path and its `Truth`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from data_prep.cine import CineError
from data_prep.readers.folders import files_below, real_path
from data_prep.readers.image_files import is_image_file, stem_of
from data_prep.training.datasets.approved import approved_studies, is_results_folder
from data_prep.training.datasets.contours import ENDOCARDIUM_FILES, Contours
from data_prep.training.datasets.truth import LabelFile, LabelRules, Truth

Pairs = Iterator[tuple[Path, Truth]]
PHASE_SUFFIX = re.compile(r"[-_](frame\d+|E[DS])$", re.IGNORECASE)


def in_any_layout(root: Path, rules: LabelRules, skip_cines: bool) -> Pairs:
    if root.suffix == ".json":
        yield from in_datalist(root, rules)
    elif is_results_folder(root):
        if not (pairs := list(approved_studies(root))):
            raise CineError(f"{root}: none of its studies is approved. Approve some in `cineseg review`.")
        yield from pairs
    else:
        yield from list(in_two_folders(root, rules)) or beside_their_images(root, rules, skip_cines)
        yield from with_contours(root)


def beside_their_images(root: Path, rules: LabelRules, skip_cines: bool) -> Pairs:
    """`NAME_gt` labels `NAME`, as in M&Ms. In ACDC, `NAME_frameNN_gt` labels a frame of `NAME_4d` if that exists."""
    found: dict[Path, list[LabelFile]] = defaultdict(list)
    for label in sorted(file for file in files_below(root) if file.match("[!.]*_gt.*") and is_image_file(file)):
        name = "".join(_name(label).rsplit("_gt", maxsplit=1))
        image, frame, phase = _image_beside(label, name), None, _phase(name)
        if match := re.fullmatch(r"(.+)_frame(\d+)", name):
            patient, number = match[1], int(match[2])
            phase = _acdc_phases(label.parent).get(number, phase)
            if not skip_cines and (cine := _image_beside(label, f"{patient}_4d")):
                image, frame = cine, number - 1
        if not image:
            raise CineError(f"{label}: has no image named {name}. Put that beside it, or remove the labels.")
        found[image].append(LabelFile(label, rules, frame, phase))
    for image, files in found.items():
        yield image, Truth(patient_of(image), tuple(files))


def in_two_folders(root: Path, rules: LabelRules) -> Pairs:
    """`images/NAME` and `labels/NAME`; or nnU-Net's `imagesTr/NAME_0000` and `labelsTr/NAME`."""
    for suffix in ("", "Tr"):
        image_folder, label_folder = root / f"images{suffix}", root / f"labels{suffix}"
        images = {_name(path).removesuffix("_0000"): path for path in _image_files(image_folder)}
        labels = {_name(path).removesuffix("_0000"): path for path in _image_files(label_folder)}
        if not labels:
            continue
        for name in sorted(images.keys() | labels.keys()):
            if name not in labels:
                raise CineError(f"{images[name]}: {label_folder} has no file of that name. Add one, or remove this.")
            if name not in images:
                raise CineError(f"{labels[name]}: {image_folder} has no file of that name. Add one, or remove this.")
            label_file = LabelFile(labels[name], rules, phase=_phase(_name(labels[name])))
            yield images[name], Truth(patient_of(labels[name]), (label_file,))


def in_datalist(path: Path, rules: LabelRules) -> Pairs:
    """The "training" and "validation" lists of a Decathlon datalist. An entry may name its "patient"."""
    try:
        datalist = json.loads(path.read_bytes())
        entries = [
            (path.parent / entry["image"], path.parent / entry["label"], entry.get("patient"))
            for entry in (*datalist["training"], *datalist.get("validation", ()))
        ]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise CineError(f'{path}: is no datalist of {{"training": [{{"image", "label"}}]}}: {error!r}') from error
    for image, label, patient in entries:
        yield image, Truth(str(patient or patient_of(image)), (LabelFile(label, rules, phase=_phase(_name(image))),))


def with_contours(root: Path) -> Pairs:
    """Sunnybrook's layout: a folder for each patient, with DICOM files and contours at any depth."""
    contour_folders = {file.parent for file in files_below(root) if file.match(ENDOCARDIUM_FILES)}
    for patient in sorted({_patient_folder(folder, root) for folder in contour_folders}):
        yield patient, Truth(real_path(patient).name, (Contours(patient),))


def patient_of(path: str | Path) -> str:
    """A file's or a study's name, without what tells one patient's cine and single frames apart."""
    return re.sub(r"_(4d|sa)$", "", PHASE_SUFFIX.sub("", _name(Path(path))))


def _name(path: Path) -> str:
    """Without its extension, of which Slicer's `.seg` is a part."""
    return stem_of(path).removesuffix(".seg")


def _phase(name: str) -> str | None:
    """The phase that ends a single frame's name: ED, ES, or one such as frame07."""
    match = PHASE_SUFFIX.search(name)
    if not match:
        return None
    return match[1].upper() if match[1].upper() in ("ED", "ES") else match[1].lower()


def _image_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if is_image_file(path))


def _image_beside(label: Path, name: str) -> Path | None:
    """In the format of the labels if there is a choice."""
    extensions = (label.name.removeprefix(stem_of(label)), ".nii", ".nii.gz", ".nrrd", ".seq.nrrd")
    candidates = (label.with_name(name + extension) for extension in extensions)
    return next((path for path in candidates if path.exists()), None)


def _acdc_phases(folder: Path) -> dict[int, str]:
    """The phases that `Info.cfg` names, by the number of their frame."""
    info = folder / "Info.cfg"
    text = info.read_bytes() if info.is_file() else b""
    return {int(number): phase.decode() for phase, number in re.findall(rb"(E[DS]): *(\d+)", text)}


def _patient_folder(contour_folder: Path, root: Path) -> Path:
    """The nearest folder, from that of the contours upwards, that also holds DICOM files."""
    for folder in (contour_folder, *contour_folder.parents):
        if folder.is_relative_to(root) and any(file.suffix == ".dcm" for file in files_below(folder)):
            return folder
    raise CineError(f"{contour_folder}: there are contours, but no .dcm files beside or above them.")
