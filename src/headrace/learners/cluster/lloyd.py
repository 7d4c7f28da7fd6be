"""k-means on points that may lack coordinates."""

from random import Random

import numpy as np
from numpy.typing import NDArray

from headrace.learners.neighbors.space import Array, squared_distances

Members = NDArray[np.intp]

_ROUNDS = 15
_CANDIDATES = 4


def nearest(points: Array, centres: Array) -> Members:
    return np.asarray(squared_distances(centres, points).argmin(axis=0))


def settle(points: Array, members: Members) -> tuple[Array, float]:
    """Run Lloyd's rounds from a first division. Give the centres and their inertia."""
    present = ~np.isnan(points)
    filled = np.where(present, points, 0.0)
    for _ in range(_ROUNDS):
        clusters = [members == cluster for cluster in np.flatnonzero(np.bincount(members))]
        sums = np.array([filled[inside].sum(axis=0) for inside in clusters])
        counts = np.array([present[inside].sum(axis=0) for inside in clusters])
        centres = sums / np.maximum(counts, 1)
        squares = squared_distances(centres, points)
        before, members = members, squares.argmin(axis=0)
        if (members == before).all():
            break
    return centres, float(squares.min(axis=0).sum())


def scattered_start(points: Array, k: int, random: Random) -> Members:
    """Divide the points among seeds that lie far apart, by greedy k-means++."""
    filled = np.where(np.isnan(points), 0.0, points)
    seeds = [int(random.random() * len(points))]
    squares = squared_distances(filled[seeds], points)[0]
    while len(seeds) < k and squares.any():
        totals = squares.cumsum()
        draws = [random.random() * totals[-1] for _ in range(_CANDIDATES)]
        candidates = totals.searchsorted(draws)
        outcomes = np.minimum(squared_distances(filled[candidates], points), squares)
        best = outcomes.sum(axis=1).argmin()
        seeds.append(int(candidates[best]))
        squares = outcomes[best]
    return nearest(points, filled[seeds])
