"""Formats that keep their header in one file and their voxels in another."""

import re
from pathlib import Path

from data_prep.cine import CineError
from data_prep.readers.folders import absolute, is_file
from data_prep.readers.limits import decoding

MAX_HEADER_BYTES = 2**20
NAMES_ITS_VOXELS = (".mhd", ".mha", ".nhdr", ".nrrd")
VOXELS_FIELD = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.MULTILINE | re.IGNORECASE)


def header_file_of(path: Path) -> Path:
    """The `.hdr` of an `.img`, which people name just as often; any other path as it is."""
    header = path.with_suffix(".HDR" if path.suffix.isupper() else ".hdr") if path.suffix.lower() == ".img" else path
    return header if is_file(header) else path


def voxel_file_of(header: Path) -> Path | None:
    """None if the voxels follow the header."""
    suffix = header.suffix.lower()
    if suffix == ".hdr":
        return header.with_suffix(".IMG" if header.suffix.isupper() else ".img")
    if suffix not in NAMES_ITS_VOXELS:
        return None
    with decoding(header), header.open("rb") as file:
        text = file.read(MAX_HEADER_BYTES)
    field = VOXELS_FIELD.search(text.partition(b"\n\n")[0] if text.startswith(b"NRRD") else text)
    name = field[1].decode(errors="replace") if field else "LOCAL"
    return None if name.upper() == "LOCAL" else absolute(header.parent / name)


def check_voxel_file(header: Path) -> None:
    """A header from elsewhere must not make cineseg read, and show in a report, some other file of the user's."""
    voxels = voxel_file_of(header)
    if voxels and not (absolute(header.parent) in absolute(voxels).parents and is_file(voxels)):
        found = f"its voxels are said to be in {voxels.name!r}, which is no single file in its folder"
        raise CineError(f"{header}: {found}. Put that file there, or save the image as NIfTI.")
