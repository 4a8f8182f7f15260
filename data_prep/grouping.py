"""Sorting items into groups, each in the order in which its items came."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Items with equal keys."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def clustered(items: Iterable[T], are_alike: Callable[[T, T], bool]) -> list[list[T]]:
    """Each item joins the first cluster whose first member it is like."""
    clusters: list[list[T]] = []
    for item in items:
        for cluster in clusters:
            if are_alike(cluster[0], item):
                cluster.append(item)
                break
        else:
            clusters.append([item])
    return clusters
