"""The encoder of the distance-based models: robust z-scores and one-hot categories."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from math import nan, sqrt
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace.learners.model import Features
from headrace.learners.preprocessing.scaling import RESOLUTION
from headrace.learners.text.terms import shorten

Array = NDArray[np.float64]

MAX_NUMBERS = 256
MAX_CATEGORIES = 32

_MAX_VALUES = 16  # A category's rarer values share one coordinate,
_RARE = 0.01  # as do those with less than this share of the rows.
_OUTLIER = 6.0  # Times the 80th percentile of the distances from the median.
_MAX_COORDINATE = 1e6  # Coordinates are cut off here.
_NOVEL = 6.0  # The coordinate of a departure from a constant.
_CYCLES = {".hour": 24.0, ".weekday": 7.0, ".month": 12.0}  # The parts of a time column.


class SpaceCategory(Struct, frozen=True):
    values: list[str]
    other: float
    """The coordinate of any other value."""

    def coordinates(self, value: str | None) -> list[float]:
        if value is None:
            return [nan] * (len(self.values) + 1)
        value = shorten(value)
        one_hot = [float(value == known) for known in self.values]
        return [*one_hot, 0.0 if value in self.values else self.other]


class Space(Struct, frozen=True, dict=True):
    """A number is a coordinate, in units from its centre; a category has one for each value.

    Unlike the online encoders and scalers, it is fitted to a whole sample and never updated.
    """

    numbers: list[str]
    centres: list[float]
    units: list[float]
    categories: dict[str, SpaceCategory]

    @classmethod
    def fit(cls, rows: Sequence[Features], scaled: bool = True, stress_rare: bool = False) -> Self:
        """Unless `scaled`, all numbers share the unit of the widest."""
        numbers = _commonest((row.numbers for row in rows), MAX_NUMBERS)
        moments = [_moments([r.numbers[n] for r in rows if n in r.numbers]) for n in numbers]
        units = [deviation for _, deviation in moments]
        categories = {
            name: _category([r.categories[name] for r in rows if name in r.categories], stress_rare)
            for name in _commonest((row.categories for row in rows), MAX_CATEGORIES)
        }
        units = list(map(_unit, numbers, units)) if scaled else [max(units) for _ in units]
        return cls(numbers, [mean for mean, _ in moments], units, categories)

    def points(self, rows: Sequence[Features], limit: float = _MAX_COORDINATE) -> Array:
        """Give a row of coordinates for each event, with NaN for what it lacks."""
        centres, units, constant = self._arrays
        limits = units * limit
        raw = np.array([[row.numbers.get(name, nan) for name in self.numbers] for row in rows])
        points = np.minimum(np.maximum(raw - centres, -limits), limits) / units
        if len(constant):
            gaps = _beyond_rounding(raw[:, constant], centres[constant])
            points[:, constant] = np.sign(gaps) * _NOVEL
        one_hot = [
            [category.coordinates(row.categories.get(name)) for row in rows]
            for name, category in self.categories.items()
        ]
        return np.hstack([points, *one_hot]) if one_hot else points

    def columns(self) -> list[str]:
        """Name the column behind each coordinate."""
        one_hot = [name for name, c in self.categories.items() for _ in range(len(c.values) + 1)]
        return self.numbers + one_hot

    @cached_property
    def _arrays(self) -> tuple[Array, Array, NDArray[np.intp]]:
        units = np.array([unit or 1.0 for unit in self.units])
        constant = np.flatnonzero(np.array(self.units) == 0)
        return np.array(self.centres), units, constant


def squared_distances(points: Array, others: Array) -> Array:
    """Give pairwise squared distances, over the coordinates that both have."""
    squares = np.empty((len(points), len(others)))
    columns = np.ascontiguousarray(others.T)[:, None, :]
    step = max(1, 50_000 // (others.size or 1))  # Blocks that fit the processor's cache.
    for start in range(0, len(points), step):
        gaps = columns - np.ascontiguousarray(points[start : start + step].T)[:, :, None]
        gaps *= gaps
        squares[start : start + step] = np.fmax(gaps, 0.0, out=gaps).sum(axis=0)
    return squares


def _commonest(rows: Iterable[Mapping[str, object]], limit: int) -> list[str]:
    counts = Counter(name for row in rows for name in row)
    return sorted(name for name, _ in counts.most_common(limit))


def _unit(name: str, deviation: float) -> float:
    """Scale a part of a time by its period if the sample hardly spans it: it will move on."""
    return _CYCLES.get(name[name.rfind(".") :], deviation) if deviation < 1 else deviation


def _moments(column: list[float]) -> tuple[float, float]:
    """Give the mean and deviation of the inliers."""
    values = np.sort(column)
    median = float(values[len(values) // 2])
    gaps = _beyond_rounding(values, median)
    sizes = np.sort(np.abs(gaps[gaps != 0]))  # A column that is mostly zero still has a spread.
    if not len(sizes):
        return median, 0.0
    usual = float(sizes[(len(sizes) - 1) * 4 // 5])
    inliers = gaps[np.abs(gaps) <= _OUTLIER * usual] / usual  # Tiny units underflow if squared.
    # A rare departure from a constant counts for no more than the first one did.
    return median + usual * float(inliers.mean()), usual * max(float(inliers.std()), 1 / _NOVEL)


def _beyond_rounding(values: Array, centre: Array | float) -> Array:
    gaps = values - centre
    return np.where(np.abs(gaps) <= RESOLUTION * np.abs(centre), 0.0, gaps)


def _category(column: list[str], stress_rare: bool) -> SpaceCategory:
    common = [
        (value, count)
        for value, count in Counter(column).most_common(_MAX_VALUES)
        if count >= _RARE * len(column)
    ]
    others = len(column) - sum(count for _, count in common)
    height = min(sqrt(len(column) / (others + 1)), _NOVEL) if stress_rare else 1.0
    return SpaceCategory(sorted(value for value, _ in common), height)
