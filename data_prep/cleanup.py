"""Seals pinholes in the LV wall, and removes labels that lie above the base or apart from the heart."""

from collections.abc import Hashable, Mapping
from typing import Any

import cv2
import numpy as np
from monai.transforms import MapTransform
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from data_prep.cine import Flag, Structure

FRAMES_AT_ONCE = 32
MUCH_REMOVED = 0.15
# The usual reading rule: a basal slice belongs to the LV if muscle surrounds at least half of the cavity.
# The limit lies a little lower, because the open side of a predicted cavity is ragged and so counts for more.
LEAST_WALL_SHARE = 0.4
SEALED_WALL_SHARE = 0.9
# An end of the LV whose cavity has this share of the widest slice's area is the base.
BASAL_AREA_SHARE = 0.5
CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def _areas(masks: NDArray) -> NDArray[np.intp]:
    """The count of each image in `(frame, slice, y, x)`; NumPy's sum along axes is many times slower."""
    return np.array([[np.count_nonzero(image) for image in volume] for volume in masks])


def _wall_shares(labels: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each image of `(frame, slice, y, x)`, the LV cavity's area and the share of its border that is wall."""
    cavity = labels == Structure.LV.value
    grown = cv2.dilate(cavity.view(np.uint8).reshape(-1, labels.shape[3]), CROSS).view(bool).reshape(labels.shape)
    areas = _areas(cavity)
    return areas, _areas(grown & (labels == Structure.MYOCARDIUM.value)) / np.maximum(_areas(grown) - areas, 1)


def _seal_pinholes(labels: NDArray[np.uint8], wall_shares: NDArray[np.float64]) -> None:
    """Where a wall is all but closed, the cavity's outermost pixels in the opening become wall."""
    for frame, z in np.argwhere((wall_shares >= SEALED_WALL_SHARE) & (wall_shares < 1)):
        image = labels[frame, z]
        image[(image == Structure.LV.value) & (cv2.erode(image, CROSS) <= Structure.RV.value)] = Structure.MYOCARDIUM


def _trim_base(volume: NDArray[np.uint8], areas: NDArray[np.intp], wall_shares: NDArray[np.float64]) -> None:
    """In one frame `(slice, y, x)`, clears LV and wall beyond the last basal slice with a walled cavity.

    A lone slice whose wall does not quite close is the atrium. Open slices between runs of walled ones stay, so
    that a thin wall never opens a gap.
    """
    walled = wall_shares > LEAST_WALL_SHARE
    in_company = np.convolve(walled.astype(int), [1, 0, 1])[1:-1] > 0
    inside = np.flatnonzero(walled & (in_company | (wall_shares == 1)))
    if len(inside):
        for end, beyond in ((inside[0], volume[: inside[0]]), (inside[-1], volume[inside[-1] + 1 :])):
            if areas[end] >= BASAL_AREA_SHARE * areas[inside].max():
                beyond[beyond >= Structure.MYOCARDIUM.value] = Structure.BACKGROUND


def _keep_heart(labels: NDArray[np.uint8]) -> None:
    """In each frame of `(frame, slice, y, x)`, clears all but the connected body with the most LV, in place.

    One 2D labelling of all images, linked across slices on every other pixel, is several times faster than a 3D
    labelling of each frame.
    """
    count, flat = cv2.connectedComponents(labels.reshape(-1, labels.shape[3]))
    pieces = flat.reshape(labels.shape)
    sparse = np.ascontiguousarray(pieces[..., ::2, ::2])
    above, below = sparse[:, :-1].ravel(), sparse[:, 1:].ravel()
    links = np.flatnonzero((np.diff(above, prepend=0) | np.diff(below, prepend=0)).astype(bool))
    links = links[(above[links] > 0) & (below[links] > 0)]
    graph = coo_array((np.ones(len(links), bool), (above[links], below[links])), shape=(count, count))
    bodies = csgraph.connected_components(graph, directed=False)[1]
    for volume, own, thinned in zip(labels, pieces, sparse, strict=True):
        votes = np.bincount(thinned[volume[:, ::2, ::2] >= Structure.MYOCARDIUM.value], minlength=count)
        kept = bodies == np.bincount(bodies, votes).argmax()
        if votes[~kept].any():
            # More cavity on the same axis lies beyond a missed slice. It stays, so that the measures see the gap.
            cavity = volume[:, ::2, ::2] == Structure.LV.value
            kept |= np.isin(bodies, bodies[thinned[cavity & (cavity & kept[thinned]).any(0)]])
        volume *= kept.view(np.uint8).take(own)


def clean(labels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Cleans `(frame, slice, y, x)` in place, and returns the share of each frame's labels that it removed.

    Where it is larger, the share of the LV cavity is given, since the ejection fraction rests on that.
    """
    x, y, width, height = cv2.boundingRect(labels.max((0, 1)))
    removed = np.zeros(len(labels))
    for start in range(0, len(labels) if width else 0, FRAMES_AT_ONCE):
        frames = slice(start, start + FRAMES_AT_ONCE)
        heart = labels[frames, :, y : y + height, x : x + width]
        # A blank border keeps the images apart when they are treated as one tall image.
        work = np.zeros((*heart.shape[:2], height + 2, width + 2), np.uint8)
        work[..., 1:-1, 1:-1] = heart
        areas, wall_shares = _wall_shares(work)
        before = np.stack([_areas(work), areas]).sum(2)
        _seal_pinholes(work, wall_shares)
        for volume, area, share in zip(work, areas, wall_shares, strict=True):
            _trim_base(volume, area, share)
        _keep_heart(work)
        heart[:] = work[..., 1:-1, 1:-1]
        after = np.stack([_areas(work), _areas(work == Structure.LV.value)]).sum(2)
        removed[frames] = ((before - after) / np.maximum(before, 1)).max(0)
    return removed


class CleanLabelsd(MapTransform):
    """Applies `clean` to labels `(1, x, y, slice[, frame])` in place, and adds to "flags" if it removes much."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        flags = list(data.get("flags", ()))
        for key in self.keys:
            volume = np.asarray(data[key][0])
            removed = clean((volume if volume.ndim == 4 else volume[..., None]).T)
            if removed.max() > MUCH_REMOVED:
                frame = int(removed.argmax())
                message = (
                    f"Clean-up removed {removed[frame]:.0%} of the LV or the heart in frame {frame}. Check its base."
                )
                flags.append(Flag("much_cleaned", "warning", message, frame=frame))
        return {**data, "flags": flags}
