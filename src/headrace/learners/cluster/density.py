"""Clusters of any shape: dense regions with thin gaps between them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import isqrt
from random import Random
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.cluster import linkage
from headrace.learners.cluster.base import inherit_names, summaries
from headrace.learners.model import MAX_MAGNITUDE, NOISE, Features
from headrace.learners.neighbors.recent import Trail
from headrace.learners.neighbors.reservoir import Memory, SampledModel, SampleSize
from headrace.learners.neighbors.space import Array, Space, squared_distances

_TRAIL = 50  # The latest events in clusters, by which a moving cluster is followed.
_LOST = 50  # This much noise in a row means that the stream has moved away.


class _Cores(Struct, frozen=True, dict=True):
    space: Space
    coordinates: list[int]
    """Those that enough rows have."""
    points: list[list[float]]
    clusters: list[int]
    """The cluster of each point."""
    radii: list[float]
    names: list[str]
    min_samples: int

    def filled(self, rows: Sequence[Features]) -> Array:
        return np.nan_to_num(self.space.points(rows)[:, self.coordinates])

    def assign(self, rows: Sequence[Features], trail: Array | None = None) -> list[str]:
        """Give each row the cluster of the nearest core point that reaches it.

        Failing that, a point of the trail can reach it on behalf of the nearest core point.
        """
        if not self.points:
            return [NOISE] * len(rows)
        cores, reaches = self._arrays
        points = self.space.points(rows)[:, self.coordinates]
        distances = np.sqrt(squared_distances(points, cores))
        beyond = distances > reaches
        if trail is not None and len(lost := np.flatnonzero(beyond.all(axis=1))):
            nearest = distances[lost].argmin(axis=1)
            steps = np.sqrt(squared_distances(points[lost], trail).min(axis=1, initial=np.inf))
            beyond[lost, nearest] = steps > reaches[nearest]
        distances[beyond] = np.inf
        placed = (distances.min(axis=1) < np.inf) & ~np.isnan(points).all(axis=1)
        return [
            self.names[self.clusters[core]] if is_placed else NOISE
            for core, is_placed in zip(distances.argmin(axis=1).tolist(), placed, strict=True)
        ]

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return np.asfortranarray(self.points), np.array(self.radii)[self.clusters]


class Density(SampledModel[_Cores]):
    class Parameters(Struct, frozen=True):
        radius: Annotated[float, Meta(gt=0, le=MAX_MAGNITUDE)] | None = None
        """DBSCAN's epsilon. By default each cluster gets its own."""
        min_samples: Annotated[int, Meta(ge=2, le=1_000)] | None = None
        """Rows of the sample within the radius of a core point, itself included."""
        scaled: bool = True
        """Measure each column in its own deviations, not in its units."""
        sample: SampleSize = 1_000
        memory: Memory = 10_000

    fit_type = _Cores
    stored_type = stored.models.Density

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters.sample, parameters.memory, seed)
        self._parameters = parameters
        self._trail = Trail(_TRAIL)
        self._noise_run = 0
        self._asked: tuple[Features, str] | None = None  # Saves placing it again to learn.

    @property
    def clusters(self) -> int:
        return len(self.fit.names) if self.fit else 0

    def predict(self, x: Features) -> str | None:
        if not self.fit:
            return None
        row = Features(x.numbers, x.categories)
        self._asked = row, self.fit.assign([row], self._trail.points(self.fit))[0]
        return self._asked[1]

    def arrive(self, row: Features, fit: _Cores) -> None:
        if not self._parameters.radius:  # A given radius asks for plain DBSCAN.
            name = self._asked[1] if self._asked and self._asked[0] == row else self.predict(row)
            self._noise_run = self._noise_run + 1 if name == NOISE else 0
            if name != NOISE:
                self._trail.add(row, fit)
        self._asked = None

    def is_stale(self, new_rows: int) -> bool:
        """Fit early once the stream has moved away and left enough rows to make a cluster."""
        is_lost = self._noise_run >= _LOST
        could_cluster = self.fit is not None and new_rows >= self.fit.min_samples
        return (is_lost and could_cluster) or super().is_stale(new_rows)

    def rewrite(self, change: Callable[[Features], Features]) -> None:
        super().rewrite(change)
        self._trail.rewrite(change)
        self._asked = None

    def _held(self) -> dict[str, Any]:
        return super()._held() | {"trail": self._trail.dump(), "noise_run": self._noise_run}

    def load(self, state: stored.models.Density) -> None:
        super().load(state)
        self._trail.load(state.trail)
        self._noise_run, self._asked = state.noise_run, None

    def refit(self, random: Random) -> _Cores:
        self._noise_run = 0
        space = Space.of(self.rows, self._parameters.scaled)
        coordinates, places, points = _well_filled(space.points(self.rows))
        distances = np.sqrt(squared_distances(points, points))
        min_samples = self._parameters.min_samples or max(5, isqrt(len(points) // 6))
        if radius := self._parameters.radius:
            found = linkage.at_radius(distances, min_samples, radius / self._unit(space))
        else:
            found = linkage.at_own_radii(distances, min_samples)
        cores = [core for cluster in found for core in cluster.cores]
        clusters = [index for index, cluster in enumerate(found) for _ in cluster.cores]
        core_rows = [self.rows[places[core]] for core in cores]
        old_names = self.fit.assign(core_rows) if self.fit and cores else []
        names = inherit_names(len(found), clusters, old_names)
        radii = [min(cluster.radius, MAX_MAGNITUDE) for cluster in found]
        return _Cores(
            space, coordinates, points[cores].tolist(), clusters, radii, names, min_samples
        )

    def describe(self) -> dict[str, Any]:
        if not (fit := self.fit):
            return {"clusters": [], "noise": 0}
        names = fit.assign(self.rows)
        clusters = summaries(self.rows, names, self.represented)
        for cluster in clusters:
            cluster["radius"] = fit.radii[fit.names.index(cluster["name"])] * self._unit(fit.space)
        noise = round(names.count(NOISE) * self.represented / len(names))
        return {"clusters": clusters, "noise": noise, "min_samples": fit.min_samples}

    def _unit(self, space: Space) -> float:
        """Give a distance of 1 in the terms of the `radius` parameter."""
        return 1.0 if self._parameters.scaled else max(space.units, default=0.0) or 1.0


def _well_filled(points: Array) -> tuple[list[int], list[int], Array]:
    """Pick the usual coordinates and the fuller rows: a row with gaps could bridge clusters."""
    counts = (~np.isnan(points)).sum(axis=0)
    coordinates = np.flatnonzero(2 * counts >= counts.max(initial=0))
    points = points[:, coordinates]
    gaps = np.isnan(points).sum(axis=1)
    rows = np.flatnonzero(gaps <= np.sort(gaps)[len(gaps) // 4])
    return coordinates.tolist(), rows.tolist(), np.nan_to_num(points[rows])
