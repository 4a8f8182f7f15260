"""Removes labels that lie above the base or apart from the heart, and mends those that no heart has."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from cineseg.inference.postprocess.repair import make_chambers_whole, seal_pinholes, wall_shares
from cineseg.inference.postprocess.valve_plane import LEAST_FRAMES_FOR_FLICKER, above_base
from data_prep.cine import Structure

FRAMES_AT_ONCE = 32
# No cavity shrinks by a quarter and recovers within three of so many frames.
DROPOUT_SHARE = 0.75


def _bodies(pieces: NDArray, count: int) -> NDArray:
    """For each of the pieces in `(frame, slice, y, x)`, the body that it forms with those that it overlaps."""
    if pieces.shape[1] == 1:
        return np.arange(count)
    above, below = pieces[:, :-1].ravel(), pieces[:, 1:].ravel()
    links = np.flatnonzero((above[1:] != above[:-1]) | (below[1:] != below[:-1])) + 1
    links = links[(above[links] > 0) & (below[links] > 0)]
    graph = coo_array((np.ones(len(links), bool), (above[links], below[links])), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def keep_heart(labels: NDArray[np.uint8]) -> None:
    """In each frame of `(frame, slice, y, x)`, clears all but the connected body with the most LV, in place.

    One 2D labelling of all images, linked across slices on every other pixel, is several times faster than a 3D
    labelling of each frame.
    """
    count, flat = cv2.connectedComponents(labels.reshape(-1, labels.shape[3]))
    pieces = flat.reshape(labels.shape)
    sparse = np.ascontiguousarray(pieces[..., ::2, ::2])
    bodies = _bodies(sparse, count)
    for volume, own, thinned in zip(labels, pieces, sparse, strict=True):
        votes = np.bincount(thinned[volume[:, ::2, ::2] >= Structure.MYOCARDIUM.value], minlength=count)
        kept = bodies == np.bincount(bodies, votes).argmax()
        if votes[~kept].any():
            # More cavity on the same axis lies beyond a missed slice. It stays, so that the measures see the gap.
            cavity = volume[:, ::2, ::2] == Structure.LV.value
            kept |= np.isin(bodies, bodies[thinned[cavity & (cavity & kept[thinned]).any(0)]])
        volume *= kept.view(np.uint8).take(own)


def _bridge_dropouts(labels: NDArray[np.uint8], areas: NDArray[np.intp], shares: NDArray[np.float64]) -> None:
    """An image that loses much of its cavity for one frame, as under an artefact, takes the next frame's labels.

    A frame that has lost it in every slice stays as it is, for the measures to flag.
    """
    lost = areas < DROPOUT_SHARE * np.minimum(np.roll(areas, 1, axis=0), np.roll(areas, -1, axis=0))
    frames, slices = np.nonzero(lost & (~lost & (areas > 0)).any(1, keepdims=True))
    for values in (labels, areas, shares):
        values[frames, slices] = values[(frames + 1) % len(labels), slices]


def clean(labels: NDArray[np.uint8], rv_above_base: bool = False) -> NDArray[np.float64]:
    """Cleans `(frame, slice, y, x)` in place, and returns the share of each frame's labels that it removed.

    Where it is larger, the share of the LV cavity is given, since the ejection fraction rests on that.
    """
    x, y, width, height = cv2.boundingRect(labels.max((0, 1)))
    if not width:
        return np.zeros(len(labels))
    heart = labels[..., y : y + height, x : x + width]
    work = np.zeros((*heart.shape[:2], height + 2, width + 2), np.uint8)
    work[..., 1:-1, 1:-1] = heart
    batches = np.split(work, range(FRAMES_AT_ONCE, len(work), FRAMES_AT_ONCE))
    images = [batch.reshape(-1, *work.shape[2:]) for batch in batches]

    areas, shares = (
        np.concatenate(part).reshape(work.shape[:2]) for part in zip(*map(wall_shares, images), strict=True)
    )
    before = np.stack([[np.count_nonzero(volume) for volume in work], areas.sum(1)])
    if len(work) >= LEAST_FRAMES_FOR_FLICKER:
        _bridge_dropouts(work, areas, shares)
    above = above_base(areas, shares)
    work[above] = work[above] == Structure.RV.value if rv_above_base else 0
    for batch, flat in zip(batches, images, strict=True):
        keep_heart(batch)
        make_chambers_whole(flat)
        seal_pinholes(flat)
    heart[:] = work[..., 1:-1, 1:-1]
    after = np.array([[np.count_nonzero(volume), np.count_nonzero(volume == Structure.LV.value)] for volume in work]).T
    return ((before - after) / np.maximum(before, 1)).max(0)
