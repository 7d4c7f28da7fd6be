"""DBSCAN at a given radius, and a variant of HDBSCAN that finds a radius for each cluster.

The mutual reachability distance of two points is the least radius at which both are core points
and neighbours. Its minimum spanning tree holds DBSCAN's clusters for every radius at once.
"""

from math import inf, log, pow

import numpy as np
from msgspec import Struct

from headrace.learners.neighbors.space import Array

_CONTRAST = 3  # A cluster is this many times denser than the gap around it,
_CHANCE = 6  # plus this over `min_samples`, since small counts vary by chance.
_MIN_GAP_RATIO = 1.02
_DIAGONAL = 1.5  # In steps of a grid.
_FENCE = 1.5  # A point is sparse if its core distance is an outlier by Tukey's rule,
_SPARSE = 2.5  # or this many times the median, which holds even if noise is plentiful.


class Cluster(Struct):
    cores: list[int]
    radius: float


class _Group(Struct):
    points: list[int]
    tightest: list[float]
    """The smallest core distances in the group."""
    divided: bool = False
    """Whether clusters have been found in it."""


def dbscan(distances: Array, min_samples: int, radius: float) -> list[Cluster]:
    neighbours = distances <= radius
    waiting = neighbours.sum(axis=1) >= min_samples
    clusters = []
    while waiting.any():
        cores = [int(waiting.argmax())]
        waiting[cores] = False
        for core in cores:  # The list grows as it is walked.
            reached = np.flatnonzero(neighbours[core] & waiting)
            waiting[reached] = False
            cores += reached.tolist()
        clusters.append(Cluster(cores, radius))
    return clusters


def hdbscan(distances: Array, min_samples: int) -> list[Cluster]:
    """Widen the radius, and keep groups apart if they meet only across a thin gap."""
    if len(distances) < max(min_samples, 3):
        return []
    ordered = np.sort(distances, axis=1)
    core_distances = _core_distances(ordered, min_samples)
    gap_ratio = _gap_ratio(ordered, min_samples)
    groups = [_Group([point], [core]) for point, core in enumerate(core_distances.tolist())]

    def is_cluster(group: _Group, radius: float) -> bool:
        tightest = group.tightest
        return group.divided or (len(tightest) == min_samples and tightest[-1] * gap_ratio < radius)

    found: list[tuple[list[int], float]] = []
    for radius, one, other in _spanning_tree(distances, core_distances):
        small, large = sorted((groups[one], groups[other]), key=lambda group: len(group.points))
        if is_cluster(small, radius) and is_cluster(large, radius):
            found += [(g.points.copy(), radius) for g in (large, small) if not g.divided]
            large.divided = True
        large.divided |= small.divided
        large.points += small.points
        large.tightest = sorted(large.tightest + small.tightest)[:min_samples]
        for point in small.points:
            groups[point] = large
    found = found or [(groups[0].points, inf)]
    clusters = [_trimmed(points, core_distances, gap_ratio, gap) for points, gap in found]
    return _widened(clusters, distances, core_distances)


def _core_distances(ordered: Array, min_samples: int) -> Array:
    """Give the radius at which each point becomes a core point."""
    cores = ordered[:, min_samples - 1]
    copies = (ordered == 0).sum(axis=1)
    if (1 / copies).sum() <= _CONTRAST * min_samples:
        return cores
    # Among many distinct points, repeats come from rounding and are no cluster of their own.
    step = ordered[np.arange(len(ordered)), copies]
    return np.where(copies > 1, np.maximum(cores, _DIAGONAL * step), cores)


def _gap_ratio(ordered: Array, min_samples: int) -> float:
    """Give the factor by which core distances grow from a cluster to a thin gap.

    It depends on how many dimensions the points really fill, which shows in how much further
    off a neighbour is than one of half its rank.
    """
    rank = max(min_samples - 1, 2)
    near, far = ordered[:, rank // 2], ordered[:, rank]
    ratios = np.sort(far[near > 0] / near[near > 0])
    if not len(ratios):
        return _MIN_GAP_RATIO
    dimensions_inverse = log(ratios[len(ratios) // 2]) / log(rank / (rank // 2))
    contrast = _CONTRAST + _CHANCE / min_samples
    return max(pow(contrast, min(dimensions_inverse, 1.0)), _MIN_GAP_RATIO)


def _spanning_tree(distances: Array, core_distances: Array) -> list[tuple[float, int, int]]:
    """List the edges of the minimum spanning tree, shortest first, by Prim's algorithm."""
    lengths = np.maximum(np.maximum(distances, core_distances), core_distances[:, None])
    shortest, source = np.full(len(lengths), inf), np.zeros(len(lengths), np.intp)
    outside = np.ones(len(lengths), bool)
    edges, point = [], 0
    for _ in range(len(lengths) - 1):
        outside[point], shortest[point] = False, inf
        closer = (lengths[point] < shortest) & outside
        np.copyto(shortest, lengths[point], where=closer)
        source[closer] = point
        point = int(shortest.argmin())
        edges.append((float(shortest[point]), int(source[point]), point))
    return sorted(edges)


def _trimmed(points: list[int], core_distances: Array, gap_ratio: float, gap: float) -> Cluster:
    """Leave out the sparse points that a group gained before it met another."""
    cores = core_distances[points]
    radius = min(gap_ratio * float(np.sort(cores)[len(cores) * 2 // 3]), gap)
    return Cluster(np.array(points)[cores <= radius].tolist(), radius)


def _widened(clusters: list[Cluster], distances: Array, core_distances: Array) -> list[Cluster]:
    """Give the nearest cluster every point that is not sparse by the standard of the whole.

    In a table with discrete columns, most points lie in groups that never stand out.
    """
    low, median, high = np.sort(core_distances)[np.arange(1, 4) * len(distances) // 4].tolist()
    radius = min(high + _FENCE * (high - low), _SPARSE * median)
    waiting = core_distances <= radius
    for cluster in clusters:
        waiting[cluster.cores] = False
    points = np.flatnonzero(waiting)
    gaps = [distances[points][:, c.cores].min(axis=1, initial=inf) for c in clusters]
    nearest = np.argmin(gaps, axis=0)
    return [
        Cluster(cluster.cores + points[nearest == index].tolist(), max(cluster.radius, radius))
        for index, cluster in enumerate(clusters)
    ]
