"""Winsorising: clipping each number to so many standard deviations from its column's mean."""

from collections.abc import Set
from math import inf
from typing import Any

from msgspec import Struct, field

from headrace import stored
from headrace.learners.model import Features, Label, without
from headrace.learners.preprocessing.scaling import Scaler

MAX_COLUMNS = 10_000

_MIN_COUNT = 10  # Fewer values say too little about a range.
_OUTLIER_IN_SPREADS = 20.0
_DEVIATION_IN_SPREADS = 1.4826  # As in a normal distribution.


class _ClippedColumn(Struct, gc=False):
    overall: Scaler = field(default_factory=Scaler)
    """Kept for its medians. Frequent outliers would widen its moments, step by step."""
    inliers: Scaler = field(default_factory=Scaler)
    low: float = -inf
    high: float = inf
    clipped: int = 0

    def observe(self, value: float, deviations: float) -> None:
        overall, inliers = self.overall, self.inliers
        self.clipped += not self.low <= value <= self.high
        overall.update(value)
        is_near_median = abs(value - overall.median) <= _OUTLIER_IN_SPREADS * overall.spread
        if is_near_median or inliers.clip(value) == value:
            inliers.update(value)
        if inliers.count >= _MIN_COUNT and inliers.deviation:
            self._set_range(deviations)
        else:
            self.low, self.high = -inf, inf

    def _set_range(self, deviations: float) -> None:
        half = deviations * self.inliers.deviation
        self.low, self.high = self.inliers.mean - half, self.inliers.mean + half
        median = self.overall.median
        if abs(median - self.inliers.mean) > max(half, 3 * self.inliers.deviation):
            # The column has moved, and would be flattened until the moments caught up.
            half = deviations * _DEVIATION_IN_SPREADS * self.overall.spread
            self.low, self.high = min(self.low, median - half), max(self.high, median + half)


class Clipping:
    def __init__(self, deviations: float) -> None:
        self._deviations = deviations
        self._columns: dict[str, _ClippedColumn] = {}

    def transform(self, x: Features) -> Features:
        clipped = {
            name: column.low if value < column.low else column.high
            for name, value in x.numbers.items()
            if (column := self._columns.get(name)) and not column.low <= value <= column.high
        }
        return Features(x.numbers | clipped, x.categories, x.texts) if clipped else x

    def learn(self, x: Features, y: Label | None) -> None:
        columns = self._columns
        for name, value in x.numbers.items():
            if name not in columns and len(columns) < MAX_COLUMNS:
                columns[name] = _ClippedColumn()
            if column := columns.get(name):
                column.observe(value, self._deviations)

    def retire(self, names: Set[str]) -> None:
        self._columns = without(self._columns, names)

    def dump(self) -> dict[str, stored.steps.ClippedColumn]:
        return stored.convert(self._columns, dict[str, stored.steps.ClippedColumn])

    def load(self, state: dict[str, stored.steps.ClippedColumn]) -> None:
        self._columns = stored.convert(state, dict[str, _ClippedColumn])

    def describe(self) -> dict[str, Any]:
        return {
            name: {"low": column.low, "high": column.high, "clipped": column.clipped}
            for name, column in sorted(self._columns.items())
            if column.high < inf
        }
