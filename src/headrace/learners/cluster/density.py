"""`density`: DBSCAN or HDBSCAN on a sample of the stream, for clusters of any shape."""

from collections.abc import Sequence
from functools import cached_property
from math import isqrt
from random import Random
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from headrace import stored
from headrace.learners.cluster import linkage
from headrace.learners.cluster.base import inherit_names, summaries
from headrace.learners.model import MAX_MAGNITUDE, NOISE, Features
from headrace.learners.neighbors.reservoir import Fit, ReservoirParameters, WindowedModel
from headrace.learners.neighbors.space import Array, Space, squared_distances

_WINDOW = 50  # The latest events in clusters, by which a moving cluster is followed.
_MAX_NOISE_RUN = 50  # This much noise in a row means that the stream has moved away.


class _Cores(Fit, frozen=True):
    coordinates: list[int]
    """Those that enough rows have."""
    points: list[list[float]]
    clusters: list[int]
    """The cluster of each point."""
    radii: list[float]
    names: list[str]
    min_samples: int

    def imputed(self, rows: Sequence[Features]) -> Array:
        return super().imputed(rows)[:, self.coordinates]

    def assign(self, rows: Sequence[Features], window: Array | None = None) -> list[str]:
        """Give each row the cluster of the nearest core point whose radius it is in.

        Failing that, it joins the nearest core if a point of the window is within that radius.
        """
        if not self.points:
            return [NOISE] * len(rows)
        cores, radii = self._arrays
        points = self.space.points(rows)[:, self.coordinates]
        distances = np.sqrt(squared_distances(points, cores))
        beyond = distances > radii
        if window is not None and len(outside := np.flatnonzero(beyond.all(axis=1))):
            nearest = distances[outside].argmin(axis=1)
            steps = np.sqrt(squared_distances(points[outside], window).min(axis=1, initial=np.inf))
            beyond[outside, nearest] = steps > radii[nearest]
        distances[beyond] = np.inf
        placed = (distances.min(axis=1) < np.inf) & ~np.isnan(points).all(axis=1)
        return [
            self.names[self.clusters[core]] if is_placed else NOISE
            for core, is_placed in zip(distances.argmin(axis=1).tolist(), placed, strict=True)
        ]

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        return np.asfortranarray(self.points), np.array(self.radii)[self.clusters]


class Density(WindowedModel[_Cores, str]):
    class Parameters(ReservoirParameters, frozen=True):
        radius: Annotated[float, Meta(gt=0, le=MAX_MAGNITUDE)] | None = None
        """DBSCAN's epsilon. By default each cluster gets its own."""
        min_samples: Annotated[int, Meta(ge=2, le=1_000)] | None = None
        """Rows of the sample within the radius of a core point, itself included."""
        scaled: bool = True
        """Measure each column in its own deviations, not in its units."""

    parameters: Parameters
    fit_type = _Cores
    stored_type = stored.models.Density

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters, seed, _WINDOW)
        self._noise_run = 0

    @property
    def clusters(self) -> int:
        return len(self.fit.names) if self.fit else 0

    def measure(self, row: Features, fit: _Cores) -> str:
        return fit.assign([row], self._window_points(fit))[0]

    def observe(self, row: Features, fit: _Cores) -> None:
        if self.parameters.radius:  # A given radius asks for plain DBSCAN.
            return
        if self._measured(row, fit) == NOISE:
            self._noise_run += 1
        else:
            self._noise_run = 0
            self._append(row, fit)

    def is_stale(self, new_rows: int) -> bool:
        """Fit early once the stream has moved away and left enough rows to make a cluster."""
        has_moved = self._noise_run >= _MAX_NOISE_RUN
        could_cluster = self.fit is not None and new_rows >= self.fit.min_samples
        return (has_moved and could_cluster) or super().is_stale(new_rows)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"noise_run": self._noise_run}

    def load(self, state: stored.models.Density) -> None:
        super().load(state)
        self._noise_run = state.noise_run

    def refit(self, random: Random) -> _Cores:
        self._noise_run = 0
        space = Space.fit(self.rows, self.parameters.scaled)
        coordinates, kept, points = _without_sparse(space.points(self.rows))
        distances = np.sqrt(squared_distances(points, points))
        min_samples = self.parameters.min_samples or max(5, isqrt(len(points) // 6))
        if radius := self.parameters.radius:
            found = linkage.dbscan(distances, min_samples, radius / self._unit(space))
        else:
            found = linkage.hdbscan(distances, min_samples)
        cores = [core for cluster in found for core in cluster.cores]
        clusters = [index for index, cluster in enumerate(found) for _ in cluster.cores]
        core_rows = [self.rows[kept[core]] for core in cores]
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
        return 1.0 if self.parameters.scaled else max(space.units, default=0.0) or 1.0


def _without_sparse(points: Array) -> tuple[list[int], list[int], Array]:
    """Pick the usual coordinates and the fuller rows: a row with gaps could bridge clusters."""
    counts = (~np.isnan(points)).sum(axis=0)
    coordinates = np.flatnonzero(2 * counts >= counts.max(initial=0))
    points = points[:, coordinates]
    gaps = np.isnan(points).sum(axis=1)
    rows = np.flatnonzero(gaps <= np.sort(gaps)[len(gaps) // 4])
    return coordinates.tolist(), rows.tolist(), np.nan_to_num(points[rows])
