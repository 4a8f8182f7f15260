"""A 3D Slicer scene in which the images and an editable segmentation play together over the whole cycle.

Slicer's Segment Editor changes segmentations, not label volumes, and a sequence of segmentations has only one file
format: `.seq.mrb`, a zip with a scene of its own. A sequence browser shows one frame of each sequence in a "proxy"
node, and writes edits of the proxy back.
"""

import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from data_prep.cine import Cine, Segmentation
from data_prep.geometry import directions_of
from data_prep.readers.labels import seg_nrrd_name
from data_prep.writers.atomic import partial_folder, whole_or_nothing
from data_prep.writers.slicer import on_slicers_grid, space_fields, write_seg_nrrd

SCENE, IMAGES, LABELS = "scene.mrml", "images.seq.nrrd", "labels.seq.mrb"
# The proxies need files of their own. Slicer would open them empty otherwise, and write that back into frame 0.
SHOWN_IMAGES, SHOWN_LABELS = "shown-images.nrrd", "shown-labels.seg.nrrd"
INDEX = {"indexName": "frame", "indexUnit": "", "indexType": "numeric"}  # a browser joins only sequences that agree
FRAMES_PER_S_IF_UNKNOWN = 20.0


def write_slicer_scene(segmentation: Segmentation, folder: str | Path) -> None:
    """Writes `scene.mrml` and the files that it opens."""
    folder, cine = Path(folder), segmentation.cine
    with partial_folder(folder) as stage:
        write_seg_nrrd(segmentation, stage)
        _write_segmentation_sequence(stage, cine.pixels.shape[3], folder / LABELS)
        (stage / seg_nrrd_name(0)).replace(folder / SHOWN_LABELS)
    pixels, affine = on_slicers_grid(cine.pixels, cine)
    _write_nrrd(np.moveaxis(pixels, 3, 0), _sequence_fields(affine, pixels.shape[3]), folder / IMAGES)
    _write_nrrd(pixels[..., 0], space_fields(affine), folder / SHOWN_IMAGES)
    centre = affine @ [*((length - 1) / 2 for length in pixels.shape[:3]), 1]
    width_mm = float(np.linalg.norm(affine[:3, :3] * pixels.shape[:3], axis=0).max())
    with whole_or_nothing(folder / SCENE) as partial:
        partial.write_bytes(_as_xml([*_data_nodes(cine), *_view_nodes(cine, centre[:3], width_mm)]))


def _write_nrrd(voxels: NDArray, fields: dict[str, Any], path: Path) -> None:
    import nrrd  # on first use, since most runs write no NRRD file

    with whole_or_nothing(path) as partial:
        nrrd.write(str(partial), voxels, fields, compression_level=1)


def _sequence_fields(affine: NDArray, frames: int) -> dict[str, Any]:
    """With the frames on the first axis, which both older and newer versions of Slicer read."""
    fields = space_fields(affine)
    return fields | {
        "space directions": np.vstack([np.full(3, np.nan), fields["space directions"]]),
        "kinds": ["list", *fields["kinds"]],
        "labels": [INDEX["indexName"], "", "", ""],
        "axis 0 index type": INDEX["indexType"],
        "axis 0 index values": " ".join(map(str, range(frames))),
    }


def _write_segmentation_sequence(frames_folder: Path, frames: int, path: Path) -> None:
    nodes = [_node("Sequence", "SequenceNodeSequenceIndex", singletonTag="SequenceIndex", **_label_index(frames))]
    with whole_or_nothing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for frame in range(frames):
            file, storage = f"Data/{seg_nrrd_name(frame)}", f"SegmentationStorageNode{frame + 1}"
            archive.write(frames_folder / seg_nrrd_name(frame), f"labels/{file}")
            nodes.append(_node("SegmentationStorage", storage, fileName=file))
            nodes.append(_node("Segmentation", _frame_id(frame), {"storage": storage}, name=f"frame_{frame:03}"))
        archive.writestr("labels/labels.mrml", _as_xml(nodes))


def _frame_id(frame: int) -> str:
    return f"SegmentationNode{frame + 1}"


def _label_index(frames: int) -> dict[str, str]:
    return INDEX | {"indexValues": ";".join(f"vtkMRML{_frame_id(frame)}:{frame}" for frame in range(frames))}


def _data_nodes(cine: Cine) -> list[ElementTree.Element]:
    """The two sequences, their proxies, and the browser that joins them."""
    label_index = _label_index(cine.pixels.shape[3])
    grey = {"colorNodeID": "vtkMRMLColorTableNodeGrey", "autoWindowLevel": "1"}
    shown_images = {"storage": "VolumeArchetypeStorageNode1", "display": "ScalarVolumeDisplayNode1"}
    shown_labels = {"storage": "SegmentationStorageNode1", "display": "SegmentationDisplayNode1"}
    browsed = {"sequenceNodeRef0": "SequenceNode1", "dataNodeRef0": "ScalarVolumeNode1"}
    browsed |= {"sequenceNodeRef1": "SequenceNode2", "dataNodeRef1": "SegmentationNode1"}
    return [
        _node("VolumeSequenceStorage", "VolumeSequenceStorageNode1", fileName=IMAGES),
        _node("Sequence", "SequenceNode1", {"storage": "VolumeSequenceStorageNode1"}, name="images", **INDEX),
        _node("SequenceStorage", "SequenceStorageNode1", fileName=LABELS),
        _node("Sequence", "SequenceNode2", {"storage": "SequenceStorageNode1"}, name="labels", **label_index),
        _node("VolumeArchetypeStorage", "VolumeArchetypeStorageNode1", fileName=SHOWN_IMAGES),
        _node("VolumeDisplay", "ScalarVolumeDisplayNode1", **grey),
        _node("Volume", "ScalarVolumeNode1", shown_images, name="shown-images"),
        _node("SegmentationStorage", "SegmentationStorageNode1", fileName=SHOWN_LABELS),
        _node("SegmentationDisplay", "SegmentationDisplayNode1", Opacity2DFill="0.15"),
        _node("Segmentation", "SegmentationNode1", shown_labels, name="shown-labels"),
        _node(
            "SequenceBrowser",
            "SequenceBrowserNode1",
            browsed,
            name="cine",
            playbackRateFps=f"{1000 / cine.frame_time_ms if cine.frame_time_ms else FRAMES_PER_S_IF_UNKNOWN:g}",
            selectedItemNumber="0",
            virtualNodePostfixes="0 1",
            SynchronizationPropertiesMap0="playback true saveChanges false",
            SynchronizationPropertiesMap1="playback true saveChanges true",
        ),
    ]


def _view_nodes(cine: Cine, centre_ras: NDArray, width_mm: float) -> list[ElementTree.Element]:
    """All three views show the images, and the red one lies in their plane."""
    along_x, along_y, _ = directions_of(cine.affine).T
    to_ras = np.eye(4)
    to_ras[:3] = np.column_stack([along_x, -along_y, np.cross(along_x, -along_y), centre_ras])  # rows run downwards
    red = _node(
        "Slice",
        "SliceNodeRed",
        name="Red",
        singletonTag="Red",
        layoutName="Red",
        layoutLabel="R",
        layoutColor="0.952941 0.290196 0.2",
        dimensions="512 512 1",
        fieldOfView=f"{width_mm:g} {width_mm:g} 1",
        sliceToRAS=" ".join(f"{number:.9g}" for number in to_ras.ravel()),
    )
    background = {"backgroundVolume": "ScalarVolumeNode1"}
    composites = [
        _node("SliceComposite", f"SliceCompositeNode{view}", background, singletonTag=view, layoutName=view)
        for view in ("Red", "Green", "Yellow")
    ]
    return [red, *composites]


def _node(tag: str, node_id: str, refers_to: dict[str, str] | None = None, /, **fields: str) -> ElementTree.Element:
    """Ids are given without the `vtkMRML` that all of them begin with."""
    node = ElementTree.Element(tag, {"id": f"vtkMRML{node_id}", "name": tag} | fields)
    if refers_to:
        node.set("references", "".join(f"{role}:vtkMRML{other};" for role, other in refers_to.items()))
    return node


def _as_xml(nodes: list[ElementTree.Element]) -> bytes:
    scene = ElementTree.Element("MRML", version="Slicer4.4.0")  # of the file format
    scene.extend(nodes)
    ElementTree.indent(scene)
    return ElementTree.tostring(scene, encoding="UTF-8", xml_declaration=True)
