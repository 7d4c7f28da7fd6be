"""k-means that keeps up with a stream."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.cluster.base import inherit_names, summaries
from headrace.learners.cluster.lloyd import Members, nearest, scattered_start, settle
from headrace.learners.model import Features
from headrace.learners.neighbors.reservoir import Memory, SampledModel, SampleSize
from headrace.learners.neighbors.space import Array, Space, squared_distances

_BETTER = 0.98  # A fresh start replaces the centres only at this share of their inertia.
_STRAY = 4.0  # A stray is this many times further out than all but
_FEW = 0.03  # this share of the rows.
_COMPANY = 5  # This many strays close together are a cluster.
_UNCUT = 1e100  # Cut off at the usual limit, unrelated huge values would seem close.


class _Centres(Struct, frozen=True, dict=True):
    space: Space
    centres: list[list[float]]
    names: list[str]

    def members(self, rows: Sequence[Features]) -> Members:
        return nearest(self.space.points(rows), self._array)

    def assign(self, rows: Sequence[Features]) -> list[str]:
        return [self.names[cluster] for cluster in self.members(rows).tolist()]

    @cached_property
    def _array(self) -> Array:
        return np.array(self.centres)


class KMeans(SampledModel[_Centres]):
    """Moves the centres on from where they were, and races them against a fresh start."""

    class Parameters(Struct, frozen=True):
        k: Annotated[int, Meta(ge=1, le=100)] = 3
        scaled: bool = True
        """Measure each column in its own deviations, not in its units."""
        sample: SampleSize = 1_000
        memory: Memory = 10_000

    fit_type = _Centres
    stored_type = stored.models.KMeans

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters.sample, parameters.memory, seed)
        self._parameters = parameters

    @property
    def clusters(self) -> int:
        return len(self.fit.names) if self.fit else 0

    def predict(self, x: Features) -> str | None:
        return self.fit.assign([x])[0] if self.fit else None

    def refit(self, random: Random) -> _Centres:
        space = Space.of(self.rows, self._parameters.scaled)
        usual = _usual(space, self.rows)
        points = space.points(self.rows)[usual]
        centres, inertia = settle(points, scattered_start(points, self._parameters.k, random))
        old_names = []
        if self.fit:
            members = self.fit.members(self.rows)[usual]
            old_names = [self.fit.names[cluster] for cluster in members.tolist()]
            moved, moved_inertia = settle(points, members)
            if inertia >= _BETTER * moved_inertia and len(moved) >= len(centres):
                centres = moved
        names = inherit_names(len(centres), nearest(points, centres).tolist(), old_names)
        return _Centres(space, centres.tolist(), names)

    def describe(self) -> dict[str, Any]:
        if not self.fit:
            return {"clusters": []}
        usual = _usual(self.fit.space, self.rows)
        rows = [row for row, keep in zip(self.rows, usual, strict=True) if keep]
        return {"clusters": summaries(rows, self.fit.assign(rows), self.represented)}


def _usual(space: Space, rows: Sequence[Features]) -> NDArray[np.bool_]:
    """Mark all but the lone far rows, each of which would take a centre for itself."""
    points = np.nan_to_num(space.points(rows, _UNCUT))
    sizes = np.abs(points).max(axis=1, initial=0.0)
    usual = sizes <= (_STRAY * _edge(sizes) or np.inf)
    close = _edge((points * points).sum(axis=1))  # The squared radius of the rows as a whole.
    neighbours = (squared_distances(points[~usual], points) <= close).sum(axis=1)
    usual[~usual] = neighbours >= _COMPANY
    return np.asarray(usual)


def _edge(sizes: Array) -> float:
    return float(np.sort(sizes)[int((len(sizes) - 1) * (1 - _FEW))])
