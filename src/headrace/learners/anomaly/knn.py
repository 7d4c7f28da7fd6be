"""`anomaly`: k-nearest-neighbour distance from a sample of recent events, as a percentile."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from headrace import stored
from headrace.learners.explanation import Reasons, top_weights
from headrace.learners.model import Features
from headrace.learners.neighbors.reservoir import (
    Fit,
    Memory,
    ReservoirParameters,
    SampleSize,
    WindowedModel,
)
from headrace.learners.neighbors.space import Array, Space, squared_distances

# Near neighbours show a lone event. Far ones show a burst, whose events are near each other.
_NEIGHBOUR_SHARES = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16)
_DELAY = 10  # The newest tenth of the window are no neighbours yet, or a burst would hide itself.
_RANKED = 4  # Arrivals that a score is ranked among, for each place in the sample.
_WARM_UP = 50  # Earlier events met too small a sample for their distances to mean much.
_ROUNDING = 1e-9


class RollingRank:
    """The percentile rank of a value in a sliding window."""

    def __init__(self, length: int, values: Iterable[float] = ()) -> None:
        self.length, self.values = length, deque(values, length)
        self._sorted = sorted(self.values)

    def add(self, value: float) -> None:
        if len(self.values) == self.length:
            del self._sorted[bisect_left(self._sorted, self.values[0])]
        self.values.append(value)
        insort(self._sorted, value)

    def rank(self, value: float) -> float:
        """Give the share of values that are smaller, rising smoothly towards 1 beyond them."""
        ordered = self._sorted
        below = bisect_left(ordered, value * (1 - _ROUNDING))
        if not below:
            return 0.0
        if below == len(ordered):
            part = 1 - ordered[-1] / value
        else:
            part = min((value - ordered[below - 1]) / (ordered[below] - ordered[below - 1]), 1.0)
        return (below + part) / (len(ordered) + 1)


class _Neighbours(Fit, frozen=True):
    points: list[list[float]]
    """A missing coordinate is at its mean."""
    means: list[float]

    @cached_property
    def array(self) -> Array:
        return np.asfortranarray(self.points)

    def imputed(self, rows: Sequence[Features]) -> Array:
        points = self.space.points(rows)
        return np.where(np.isnan(points), self.means, points)


class Anomaly(WindowedModel[_Neighbours, tuple[float, Array]]):
    """Ranks an event's distance among those that recent events had when they arrived."""

    class Parameters(ReservoirParameters, frozen=True, kw_only=True):
        sample: SampleSize = 500
        memory: Memory = 5_000

    fit_type = _Neighbours
    stored_type = stored.models.Anomaly

    def __init__(self, parameters: Parameters, seed: int) -> None:
        size = min(parameters.sample, parameters.memory)
        super().__init__(parameters, seed, size + size // _DELAY)
        self._arrivals = RollingRank(min(_RANKED * size, parameters.memory))

    def predict(self, x: Features) -> float | None:
        return self._arrivals.rank(super().predict(x)[0]) if self.fit else None

    def observe(self, row: Features, fit: _Neighbours) -> None:
        self._arrivals.add(self._measured(row, fit)[0])
        self._append(row, fit)

    def measure(self, row: Features, fit: _Neighbours) -> tuple[float, Array]:
        """Give the distance from the sample or the window, whichever is nearer, and its points."""
        point, groups = fit.space.points([row]), [fit.array]
        if len(self.window) == self.window_length:
            groups.append(self._window_points(fit)[: self._size])
        measures = [(float(_knn_distances(squared_distances(point, g))[0]), g) for g in groups]
        return min(measures, key=lambda measure: measure[0])

    def explain(self, x: Features, label: object, limit: int) -> Reasons:
        """Give each column's share of the squared distance from the event's neighbours."""
        if not (fit := self.fit):
            return []
        point, (_, others) = fit.space.points([x]), self.measure(x, fit)
        order = squared_distances(point, others)[0].argsort(kind="stable")
        gaps = np.nan_to_num(others[order[: _ranks(len(order))[-1] + 1]] - point)
        squares = (gaps * gaps).sum(axis=0)
        shares: dict[str, float] = {}
        for name, share in zip(fit.space.columns(), squares / (squares.sum() or 1), strict=True):
            shares[name] = shares.get(name, 0.0) + float(share)
        return top_weights(shares, limit)

    def refit(self, random: Random) -> _Neighbours:
        space = Space.fit(self.rows, stress_rare=True)
        points = space.points(self.rows)
        missing = np.isnan(points)
        means = np.nan_to_num(points).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        means[: len(space.numbers)] = 0.0  # The centre, which outliers have not moved.
        filled = np.where(missing, means, points)
        if self.seen <= _WARM_UP:
            self._arrivals = RollingRank(self._arrivals.length, _leave_one_out(points, filled))
        return _Neighbours(space, filled.tolist(), means.tolist())

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"arrivals": [*self._arrivals.values]}

    def load(self, state: stored.models.Anomaly) -> None:
        super().load(state)
        self._arrivals = RollingRank(self._arrivals.length, state.arrivals)

    def describe(self) -> dict[str, Any]:
        space = self.fit.space if self.fit else Space.fit([])
        numbers = zip(space.numbers, space.centres, space.units, strict=True)
        return {
            "sample": len(self.rows),
            "usual": {name: {"mean": mean, "deviation": unit} for name, mean, unit in numbers},
            "usual_values": {name: list(c.values) for name, c in space.categories.items()},
        }


def _leave_one_out(points: Array, filled: Array) -> list[float]:
    squares = squared_distances(points, filled)
    if len(points) > 1:
        np.fill_diagonal(squares, np.inf)  # No point is its own neighbour.
    return sorted(_knn_distances(squares).tolist())


def _ranks(count: int) -> list[int]:
    return [int(share * count) for share in _NEIGHBOUR_SHARES]


def _knn_distances(squares: Array) -> Array:
    """Add up the distances to the k-th nearest neighbour, for several k."""
    squares.sort(axis=1)
    return np.asarray(np.sqrt(squares.take(_ranks(squares.shape[1]), axis=1)).sum(axis=1))
