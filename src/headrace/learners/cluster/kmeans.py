"""`kmeans`: Lloyd's algorithm on a sample of the stream, for points that may lack coordinates."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.cluster.base import inherit_names, summaries
from headrace.learners.model import Features
from headrace.learners.neighbors.reservoir import Fit, ReservoirModel, ReservoirParameters
from headrace.learners.neighbors.space import Array, Space, squared_distances

Members = NDArray[np.intp]

_ITERATIONS = 15
_CANDIDATES = 4
_RESTART_RATIO = 0.98  # A fresh start replaces the centres only at this share of their inertia.
_OUTLIER = 4.0  # An outlier is this many times further out than all but
_OUTLIER_SHARE = 0.03  # this share of the rows.
_MIN_CLUSTER = 5  # This many outliers close together are a cluster.
_UNCLIPPED = 1e100  # Clipped at the inliers limit, unrelated huge values would seem close.


class _Centres(Fit, frozen=True):
    centres: list[list[float]]
    names: list[str]

    def members(self, rows: Sequence[Features]) -> Members:
        return _nearest(self.space.points(rows), self._array)

    def assign(self, rows: Sequence[Features]) -> list[str]:
        return [self.names[cluster] for cluster in self.members(rows).tolist()]

    @cached_property
    def _array(self) -> Array:
        return np.array(self.centres)


class KMeans(ReservoirModel[_Centres]):
    """Warm-starts from the last centres, unless a new k-means++ start is clearly better."""

    class Parameters(ReservoirParameters, frozen=True):
        k: Annotated[int, Meta(ge=1, le=100)] = 3
        scaled: bool = True
        """Measure each column in its own deviations, not in its units."""

    parameters: Parameters
    fit_type = _Centres
    stored_type = stored.models.KMeans

    @property
    def clusters(self) -> int:
        return len(self.fit.names) if self.fit else 0

    def predict(self, x: Features) -> str | None:
        return self.fit.assign([x])[0] if self.fit else None

    def refit(self, random: Random) -> _Centres:
        space = Space.fit(self.rows, self.parameters.scaled)
        inliers = _inliers(space, self.rows)
        points = space.points(self.rows)[inliers]
        centres, inertia = _lloyd(points, _kmeans_plus_plus(points, self.parameters.k, random))
        old_names = []
        if self.fit:
            members = self.fit.members(self.rows)[inliers]
            old_names = [self.fit.names[cluster] for cluster in members.tolist()]
            moved, moved_inertia = _lloyd(points, members)
            if inertia >= _RESTART_RATIO * moved_inertia and len(moved) >= len(centres):
                centres = moved
        names = inherit_names(len(centres), _nearest(points, centres).tolist(), old_names)
        return _Centres(space, centres.tolist(), names)

    def describe(self) -> dict[str, Any]:
        if not self.fit:
            return {"clusters": []}
        inliers = _inliers(self.fit.space, self.rows)
        rows = [row for row, keep in zip(self.rows, inliers, strict=True) if keep]
        return {"clusters": summaries(rows, self.fit.assign(rows), self.represented)}


def _nearest(points: Array, centres: Array) -> Members:
    return np.asarray(squared_distances(centres, points).argmin(axis=0))


def _lloyd(points: Array, members: Members) -> tuple[Array, float]:
    """Run Lloyd's rounds from a first assignment. Give the centres and their inertia."""
    present = ~np.isnan(points)
    filled = np.where(present, points, 0.0)
    for _ in range(_ITERATIONS):
        clusters = [members == cluster for cluster in np.flatnonzero(np.bincount(members))]
        sums = np.array([filled[inside].sum(axis=0) for inside in clusters])
        counts = np.array([present[inside].sum(axis=0) for inside in clusters])
        centres = sums / np.maximum(counts, 1)
        squares = squared_distances(centres, points)
        before, members = members, squares.argmin(axis=0)
        if (members == before).all():
            break
    return centres, float(squares.min(axis=0).sum())


def _kmeans_plus_plus(points: Array, k: int, random: Random) -> Members:
    """Assign the points to seeds chosen by greedy k-means++."""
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
    return _nearest(points, filled[seeds])


def _inliers(space: Space, rows: Sequence[Features]) -> NDArray[np.bool_]:
    """Mask the lone outliers, each of which would take a centre for itself."""
    points = np.nan_to_num(space.points(rows, _UNCLIPPED))
    sizes = np.abs(points).max(axis=1, initial=0.0)
    inliers = sizes <= (_OUTLIER * _high_quantile(sizes) or np.inf)
    close = _high_quantile(
        (points * points).sum(axis=1)
    )  # The squared radius of the rows as a whole.
    neighbours = (squared_distances(points[~inliers], points) <= close).sum(axis=1)
    inliers[~inliers] = neighbours >= _MIN_CLUSTER
    return np.asarray(inliers)


def _high_quantile(sizes: Array) -> float:
    return float(np.sort(sizes)[int((len(sizes) - 1) * (1 - _OUTLIER_SHARE))])
