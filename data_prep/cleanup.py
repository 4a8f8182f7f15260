"""Removes labels that are not joined to the heart."""

from collections.abc import Hashable, Mapping
from typing import Any

import cv2
import numpy as np
from monai.transforms import MapTransform
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from data_prep.cine import Flag, Structure

FRAMES_AT_ONCE = 32
MUCH_REMOVED = 0.1


def keep_heart(labels: NDArray[np.uint8]) -> NDArray[np.intp]:
    """In each frame of `(frame, slice, y, x)`, clears all but the connected body with the most LV, in place.

    Returns the number of pixels cleared in each frame. One 2D labelling of all images, linked across slices on every
    other pixel, is several times faster than a 3D labelling of each frame.
    """
    frames, slices, height, width = labels.shape
    spaced = np.zeros((frames, slices, height + 1, width), np.uint8)  # a blank row keeps the images apart
    spaced[:, :, :height] = labels
    count, flat = cv2.connectedComponents(spaced.reshape(-1, width))
    pieces = flat.reshape(spaced.shape)[:, :, :height]
    sparse = np.ascontiguousarray(pieces[..., ::2, ::2])
    above, below = sparse[:, :-1].ravel(), sparse[:, 1:].ravel()
    links = np.flatnonzero((np.diff(above, prepend=0) | np.diff(below, prepend=0)).astype(bool))
    links = links[(above[links] > 0) & (below[links] > 0)]
    graph = coo_array((np.ones(len(links), bool), (above[links], below[links])), shape=(count, count))
    bodies = csgraph.connected_components(graph, directed=False)[1]
    left_ventricle = labels[..., ::2, ::2] >= Structure.MYOCARDIUM
    last_pieces = np.maximum.accumulate(pieces.max((2, 3)).ravel()).reshape(frames, slices)
    removed, first = np.zeros(frames, np.intp), 1
    for frame in range(frames):
        votes = np.bincount(sparse[frame][left_ventricle[frame]], minlength=count)
        stray = bodies != np.bincount(bodies, votes).argmax()
        stray[0] = False
        # Pieces are numbered in reading order, so each image has a range of them.
        for z, last in enumerate(last_pieces[frame]):
            if stray[first : last + 1].any():
                cleared = stray[pieces[frame, z]]
                labels[frame, z][cleared] = Structure.BACKGROUND
                removed[frame] += np.count_nonzero(cleared)
            first = last + 1
    return removed


class CleanLabelsd(MapTransform):
    """Applies `keep_heart` in place to labels `(1, x, y, slice[, frame])`, and adds to "flags" if it removes much."""

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        flags = list(data.get("flags", ()))
        for key in self.keys:
            volume = np.asarray(data[key][0])
            labels = (volume if volume.ndim == 4 else volume[..., None]).T
            x, y, width, height = cv2.boundingRect(labels.max((0, 1)))
            if not width:
                continue
            heart = labels[..., y : y + height, x : x + width]
            chunks = (heart[start : start + FRAMES_AT_ONCE] for start in range(0, len(heart), FRAMES_AT_ONCE))
            removed = np.concatenate([keep_heart(chunk) for chunk in chunks])
            frame = int(removed.argmax())
            share = removed[frame] / max(removed[frame] + np.count_nonzero(heart[frame]), 1)
            if share > MUCH_REMOVED:
                message = (
                    f"Clean-up removed {share:.0%} of the labels in frame {frame}, which lay apart from the heart."
                )
                flags.append(Flag("much_cleaned", "warning", message, frame=frame))
        return {**data, "flags": flags}
