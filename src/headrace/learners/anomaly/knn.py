"""How strange an event is, by its distance from recent ones."""

from collections.abc import Callable, Sequence
from functools import cached_property
from random import Random
from typing import Any

import numpy as np
from msgspec import Struct

from headrace import stored
from headrace.learners.explanation import Reasons, weightiest
from headrace.learners.model import Features
from headrace.learners.neighbors.recent import Trail
from headrace.learners.neighbors.reservoir import Memory, SampledModel, SampleSize
from headrace.learners.neighbors.space import Array, Space, squared_distances
from headrace.learners.stats.percentile import Ranking

# Near neighbours show a lone event. Far ones show a burst, whose events are near each other.
_NEIGHBOUR_SHARES = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16)
_DELAY = 10  # The newest one in this many are no neighbours yet, or a burst would hide itself.
_RANKED = 4  # Arrivals that a score is ranked among, for each place in the sample.
_WARM_UP = 50  # Earlier events met too small a sample for their remoteness to mean much.


class _Crowd(Struct, frozen=True, dict=True):
    space: Space
    points: list[list[float]]
    """A missing coordinate is at its mean."""
    means: list[float]

    @cached_property
    def array(self) -> Array:
        return np.asfortranarray(self.points)

    def filled(self, rows: Sequence[Features]) -> Array:
        points = self.space.points(rows)
        return np.where(np.isnan(points), self.means, points)


class Anomaly(SampledModel[_Crowd]):
    """Ranks an event's remoteness among that of recent events when they arrived."""

    class Parameters(Struct, frozen=True):
        sample: SampleSize = 500
        memory: Memory = 5_000

    fit_type = _Crowd
    stored_type = stored.models.Anomaly

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters.sample, parameters.memory, seed)
        self._trail = Trail(self._size + self._size // _DELAY)
        self._arrivals = Ranking(min(_RANKED * self._size, parameters.memory))
        self._asked: tuple[Features, float] | None = None  # Saves measuring again to learn.

    def predict(self, x: Features) -> float | None:
        if not (crowd := self.fit):
            return None
        row = Features(x.numbers, x.categories)
        self._asked = row, self._measure(row, crowd)[0]
        return self._arrivals.rank(self._asked[1])

    def arrive(self, row: Features, fit: _Crowd) -> None:
        asked, self._asked = self._asked, None
        remoteness = asked[1] if asked and asked[0] == row else self._measure(row, fit)[0]
        self._arrivals.add(remoteness)
        self._trail.add(row, fit)

    def explain(self, x: Features, label: object, limit: int) -> Reasons:
        """Give each column's share of the squared distance from the event's neighbours."""
        if not (crowd := self.fit):
            return []
        point, (_, others) = crowd.space.points([x]), self._measure(x, crowd)
        order = squared_distances(point, others)[0].argsort(kind="stable")
        gaps = np.nan_to_num(others[order[: _ranks(len(order))[-1] + 1]] - point)
        squares = (gaps * gaps).sum(axis=0)
        shares: dict[str, float] = {}
        for name, share in zip(crowd.space.columns(), squares / (squares.sum() or 1), strict=True):
            shares[name] = shares.get(name, 0.0) + float(share)
        return weightiest(shares, limit)

    def refit(self, random: Random) -> _Crowd:
        space = Space.of(self.rows, stress_rare=True)
        points = space.points(self.rows)
        missing = np.isnan(points)
        means = np.nan_to_num(points).sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
        means[: len(space.numbers)] = 0.0  # The centre, which outliers have not moved.
        filled = np.where(missing, means, points)
        if self.seen <= _WARM_UP:
            self._arrivals = Ranking(self._arrivals.length, _among_themselves(points, filled))
        return _Crowd(space, filled.tolist(), means.tolist())

    def rewrite(self, change: Callable[[Features], Features]) -> None:
        super().rewrite(change)
        self._trail.rewrite(change)
        self._asked = None

    def _held(self) -> dict[str, Any]:
        return super()._held() | {"trail": self._trail.dump(), "arrivals": [*self._arrivals.values]}

    def load(self, state: stored.models.Anomaly) -> None:
        super().load(state)
        self._trail.load(state.trail)
        self._arrivals, self._asked = Ranking(self._arrivals.length, state.arrivals), None

    def describe(self) -> dict[str, Any]:
        space = self.fit.space if self.fit else Space.of([])
        numbers = zip(space.numbers, space.centres, space.units, strict=True)
        return {
            "sample": len(self.rows),
            "usual": {name: {"mean": mean, "deviation": unit} for name, mean, unit in numbers},
            "usual_values": {name: list(c.values) for name, c in space.categories.items()},
        }

    def _measure(self, row: Features, crowd: _Crowd) -> tuple[float, Array]:
        """Give the remoteness from the sample or the trail, whichever is nearer, and its points."""
        point, groups = crowd.space.points([row]), [crowd.array]
        if self._trail.is_full:
            groups.append(self._trail.points(crowd)[: self._size])
        measures = [(float(_remoteness(squared_distances(point, g))[0]), g) for g in groups]
        return min(measures, key=lambda measure: measure[0])


def _among_themselves(points: Array, filled: Array) -> list[float]:
    squares = squared_distances(points, filled)
    if len(points) > 1:
        np.fill_diagonal(squares, np.inf)  # No point is its own neighbour.
    return sorted(_remoteness(squares).tolist())


def _ranks(count: int) -> list[int]:
    return [int(share * count) for share in _NEIGHBOUR_SHARES]


def _remoteness(squares: Array) -> Array:
    """Add up the distances to a ladder of neighbours."""
    squares.sort(axis=1)
    return np.asarray(np.sqrt(squares.take(_ranks(squares.shape[1]), axis=1)).sum(axis=1))
