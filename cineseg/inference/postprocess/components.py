"""Keeps the heart: in each frame, the 3D connected component with the most LV."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csgraph

from cineseg.inference.postprocess.repair import as_tall_image, is_lv_or_myocardium
from data_prep.cine import Structure

# Overlaps and sizes are judged on every other row and column, which is 25% of the work. So a flip can decide the fate
# of a region that overlaps the heart by a single row.
SAMPLED = np.s_[..., ::2, ::2]


def keep_heart(labels: NDArray[np.uint8]) -> None:
    """Clears everything else from contiguous labels `(frame, slice, y, x)` with a blank border, in place.

    A region is connected within one image, and a component is a set of regions that overlap from slice to slice.
    """
    # OpenCV in 2D and linking takes about half the time of scikit-image's 3D labelling.
    region_count, regions = cv2.connectedComponents(as_tall_image(labels))
    regions = regions.reshape(labels.shape)
    sampled_regions = np.ascontiguousarray(regions[SAMPLED])
    component_of_region = _link_across_slices(sampled_regions, region_count)

    for frame, volume in enumerate(labels):
        is_kept = _regions_of_heart(volume[SAMPLED], sampled_regions[frame], component_of_region)
        volume *= is_kept.astype(np.uint8).take(regions[frame])


def _link_across_slices(regions: NDArray, region_count: int) -> NDArray:
    """For each region id in `(frame, slice, y, x)`, the id of its component. Region 0 is the background."""
    if regions.shape[1] == 1:
        return np.arange(region_count)
    upper, lower = regions[:, :-1].ravel(), regions[:, 1:].ravel()

    # Along a row, the same two regions overlap for many pixels. One link, where the pair changes, is enough.
    pair_changes = 1 + np.flatnonzero((upper[1:] != upper[:-1]) | (lower[1:] != lower[:-1]))
    upper, lower = upper[pair_changes], lower[pair_changes]
    overlap = (upper > 0) & (lower > 0)

    links = (upper[overlap], lower[overlap])
    graph = coo_array((np.ones(np.count_nonzero(overlap), bool), links), shape=(region_count, region_count))
    _, component_of_region = csgraph.connected_components(graph, directed=False)
    return component_of_region


def _regions_of_heart(labels: NDArray[np.uint8], regions: NDArray, component_of_region: NDArray) -> NDArray[np.bool_]:
    """For each region id, whether it belongs to the heart in one frame `(slice, y, x)`. Without an LV, none does."""
    lv_pixels_by_region = np.bincount(regions[is_lv_or_myocardium(labels)], minlength=len(component_of_region))
    lv_pixels_by_component = np.bincount(component_of_region, weights=lv_pixels_by_region)
    is_heart = component_of_region == lv_pixels_by_component.argmax()
    if not lv_pixels_by_region[~is_heart].any():
        return is_heart

    # More cavity in line with the heart's lies beyond a missed slice. It stays, so that the measures see the gap.
    cavity = labels == Structure.LV.value
    in_line_with_heart = (cavity & is_heart[regions]).any(axis=0)
    components_in_line = component_of_region[regions[cavity & in_line_with_heart]]
    return is_heart | np.isin(component_of_region, components_in_line)
