"""The frames in a sequence of segmentations, which 3D Slicer saves as `.seq.mrb`: a zip of a scene and its files."""

import io
import posixpath
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from data_prep.cine import CineError
from data_prep.readers.limits import decoding
from data_prep.readers.nrrd import read_nrrd
from data_prep.readers.volume import Volume

MAX_MEMBER_BYTES = 2**28


def is_slicer_bundle(path: Path) -> bool:
    return path.suffix.lower() == ".mrb"


def read_segmentation_sequence(path: Path, frames: int) -> Iterator[Volume]:
    """In order of time. The bundle may also be a whole scene that holds one such sequence."""
    with decoding(path), zipfile.ZipFile(path) as outer:
        nested = [name for name in outer.namelist() if name.endswith(".seq.mrb")]
        archives = [outer, *(zipfile.ZipFile(io.BytesIO(_member(path, outer, name))) for name in nested)]
        sequences = [(archive, files) for archive in archives if (files := _frame_files(path, archive))]
        if len(sequences) != 1:
            raise CineError(f"{path}: holds {len(sequences)} sequences of segmentations. Save the one to use alone.")
        [(archive, files)] = sequences
        if len(files) != frames:
            raise CineError(f"{path}: has labels for {len(files)} frames, but the images have {frames}. Save them all.")
        contents = [_member(path, archive, name) for name in files]

    with tempfile.TemporaryDirectory() as folder:
        unpacked = Path(folder, "frame.seg.nrrd")
        for frame, content in enumerate(contents):
            unpacked.write_bytes(content)
            shown_as = Path(f"{path}, frame {frame}")
            try:
                volume = read_nrrd(unpacked)
            except CineError as error:
                raise CineError(str(error).replace(str(unpacked), str(shown_as))) from error
            yield replace(volume, path=shown_as)


def _frame_files(path: Path, archive: zipfile.ZipFile) -> list[str]:
    """Empty if it is no sequence of segmentations. Slicer renames the files on saving, so only its index counts."""
    scene_file = next((name for name in archive.namelist() if name.endswith(".mrml")), None)
    if scene_file is None:
        return []
    scene = ElementTree.fromstring(_member(path, archive, scene_file))
    index = scene.find("Sequence[@singletonTag='SequenceIndex']")
    if index is None or scene.find("Segmentation") is None:
        return []

    nodes = {node.get("id"): node for node in scene}
    entries = [entry.split(":") for entry in index.attrib["indexValues"].split(";") if entry]
    files = []
    for node_id, _ in sorted(entries, key=lambda entry: float(entry[1])):
        references = dict(entry.split(":") for entry in nodes[node_id].attrib["references"].split(";") if entry)
        file_name = unquote(nodes[references["storage"]].attrib["fileName"])
        files.append(posixpath.normpath(posixpath.join(posixpath.dirname(scene_file), file_name)))
    return files


def _member(path: Path, archive: zipfile.ZipFile, name: str) -> bytes:
    if (size := archive.getinfo(name).file_size) > MAX_MEMBER_BYTES:
        raise CineError(f"{path}: {name} expands to {size:,} bytes, too many for labels. Save the labels alone.")
    return archive.read(name)
