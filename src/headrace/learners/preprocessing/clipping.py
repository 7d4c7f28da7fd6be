"""Pulling outliers in to a number of deviations from their column's centre."""

from collections.abc import Set
from math import inf
from typing import Any

from msgspec import Struct, field

from headrace import stored
from headrace.learners.model import Features, Label, without
from headrace.learners.preprocessing.scaling import Scaler

MAX_COLUMNS = 10_000

_ENOUGH = 10  # Fewer values say too little about a range.
_WILD_IN_SPREADS = 20.0
_DEVIATION_IN_SPREADS = 1.4826  # As in a normal distribution.


class _Column(Struct, gc=False):
    every: Scaler = field(default_factory=Scaler)
    """Kept for its medians. Frequent outliers would widen its moments, step by step."""
    tame: Scaler = field(default_factory=Scaler)
    low: float = -inf
    high: float = inf
    clipped: int = 0

    def observe(self, value: float, reach: float) -> None:
        every, tame = self.every, self.tame
        self.clipped += not self.low <= value <= self.high
        every.update(value)
        if abs(value - every.median) <= _WILD_IN_SPREADS * every.spread or (
            tame.clip(value) == value
        ):
            tame.update(value)
        if tame.count >= _ENOUGH and tame.deviation:
            self._set_range(reach)
        else:
            self.low, self.high = -inf, inf

    def _set_range(self, reach: float) -> None:
        half = reach * self.tame.deviation
        self.low, self.high = self.tame.mean - half, self.tame.mean + half
        median = self.every.median
        if abs(median - self.tame.mean) > max(half, 3 * self.tame.deviation):
            # The column has moved, and would be flattened until the moments caught up.
            half = reach * _DEVIATION_IN_SPREADS * self.every.spread
            self.low, self.high = min(self.low, median - half), max(self.high, median + half)


class Clipping:
    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._columns: dict[str, _Column] = {}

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
                columns[name] = _Column()
            if column := columns.get(name):
                column.observe(value, self._reach)

    def retire(self, names: Set[str]) -> None:
        self._columns = without(self._columns, names)

    def dump(self) -> dict[str, stored.steps.ClippedColumn]:
        return stored.convert(self._columns, dict[str, stored.steps.ClippedColumn])

    def load(self, state: dict[str, stored.steps.ClippedColumn]) -> None:
        self._columns = stored.convert(state, dict[str, _Column])

    def describe(self) -> dict[str, Any]:
        return {
            name: {"low": column.low, "high": column.high, "clipped": column.clipped}
            for name, column in sorted(self._columns.items())
            if column.high < inf
        }
