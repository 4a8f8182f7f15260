"""The ways in which data sets lay out their images and labels. Each yields pairs of an image's path and its `Truth`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from data_prep.cine import CineError
from data_prep.readers.image_files import is_image_file, stem_of
from data_prep.readers.studies import walk
from data_prep.training.datasets.contours import CAVITY_FILES, Contours
from data_prep.training.datasets.truth import LabelFile, LabelRules, Truth

Pairs = Iterator[tuple[Path, Truth]]
FRAME_SUFFIX = re.compile(r"[-_](frame\d+|E[DS])$", re.IGNORECASE)


def _images(folder: Path, pattern: str = "*") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if is_image_file(path) and not path.name.startswith("."))


def _files(root: Path) -> Iterator[Path]:
    """All files below a folder. Unlike `rglob`, this follows links, of which people make their subsets."""
    return (file for files in walk(root) for file in files)


def _phase(path: Path) -> str | None:
    """`NAME_ED` and the like say which phase a still is."""
    suffix = FRAME_SUFFIX.search(stem_of(path))
    return suffix[1].upper().replace("FRAME", "frame") if suffix else None


def patient_of(name: str | Path) -> str:
    """A file's or a study's name, without what tells one patient's cine and stills apart."""
    return re.sub(r"_(4d|sa)$", "", FRAME_SUFFIX.sub("", stem_of(Path(name))))


def beside_their_images(root: Path, rules: LabelRules, stills: bool) -> Pairs:
    """`NAME_gt` labels `NAME`, as in M&Ms. In ACDC, `NAME_frameNN_gt` labels a frame of `NAME_4d` if that exists."""
    found: dict[Path, list[LabelFile]] = defaultdict(list)
    for label in sorted(file for file in _files(root) if file.match("[!.]*_gt.*") and is_image_file(file)):
        image = label.with_name(re.sub(r"_gt(?!.*_gt)", "", label.name))
        frame, phase = None, _phase(image)
        if match := re.fullmatch(r"(.+)_frame(\d+)", stem_of(image)):
            info = label.with_name("Info.cfg")
            phases = re.findall(r"(E[DS]): *(\d+)", info.read_text(encoding="utf-8") if info.exists() else "")
            phase = next((name for name, number in phases if int(number) == int(match[2])), phase)
            if not stills and (sequences := _images(label.parent, f"{match[1]}_4d.*")):
                image, frame = sequences[0], int(match[2]) - 1
        if not image.exists():
            raise CineError(f"{label}: has no image named {image.name}.")
        found[image].append(LabelFile(label, rules, frame, phase))
    for image, files in found.items():
        yield image, Truth(patient_of(image), tuple(files))


def in_twin_folders(root: Path, rules: LabelRules) -> Pairs:
    """`images/NAME` and `labels/NAME`; or nnU-Net's `imagesTr/NAME_0000` and `labelsTr/NAME`."""
    for suffix in ("", "Tr"):
        images = {stem_of(path).removesuffix("_0000"): path for path in _images(root / f"images{suffix}")}
        labels = {stem_of(path).removesuffix("_0000"): path for path in _images(root / f"labels{suffix}")}
        for name in sorted(images.keys() | labels.keys() if labels else ()):
            if name not in images or name not in labels:
                lacking = "labels" if name in images else "images"
                raise CineError(f"{(images | labels)[name]}: {root / (lacking + suffix)} has no file of that name.")
            yield (
                images[name],
                Truth(patient_of(labels[name]), (LabelFile(labels[name], rules, phase=_phase(labels[name])),)),
            )


def in_datalist(path: Path, rules: LabelRules) -> Pairs:
    """The "training" and "validation" lists of a Decathlon datalist. An entry may name its "patient"."""
    try:
        datalist = json.loads(path.read_bytes())
        entries = [*datalist["training"], *datalist.get("validation", ())]
        pairs = [
            (path.parent / entry["image"], path.parent / entry["label"], entry.get("patient")) for entry in entries
        ]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise CineError(f'{path}: is no datalist of {{"training": [{{"image", "label"}}]}}: {error!r}') from error
    for image, label, patient in pairs:
        yield image, Truth(str(patient or patient_of(image)), (LabelFile(label, rules, phase=_phase(image)),))


def with_contours(root: Path) -> Pairs:
    """A patient is the nearest folder above the contours that also holds DICOM files."""
    patients = set()
    for folder in {contour.parent for contour in _files(root) if contour.match(CAVITY_FILES)}:
        above = (parent for parent in (folder, *folder.parents) if parent.is_relative_to(root))
        if not (patient := next((parent for parent in above if any(f.suffix == ".dcm" for f in _files(parent))), None)):
            raise CineError(f"{folder}: there are contours, but no .dcm files beside or above them.")
        patients.add(patient)
    for patient in sorted(patients):
        yield patient, Truth(patient.resolve().name, (Contours(patient),))


def in_any_layout(root: Path, rules: LabelRules, stills: bool) -> Pairs:
    if root.suffix == ".json":
        yield from in_datalist(root, rules)
    else:
        yield from list(in_twin_folders(root, rules)) or beside_their_images(root, rules, stills)
        yield from with_contours(root)
