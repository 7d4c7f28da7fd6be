"""Counts of numbers by class, which can be taken back and added up, and read in order."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Set
from math import sqrt
from typing import Self

from headrace.learners.naive_bayes.category_counts import CategoryCounts, Column
from headrace.learners.naive_bayes.terms import room


def spelled(number: float) -> str:
    """Name a number in a way that depends on no other event. A whole one may be a code.

    >>> [spelled(number) for number in (1.0, -0.0, 20240309.0, 3.1415926, 47.606209, 1e-9)]
    ['1', '0', '20240309', '3.14159', '47.6062', '1e-09']
    """
    kept = number if number.is_integer() else float(f"{number:.6g}")
    return f"{kept or 0.0:.15g}"


class OrderedColumn:
    """A column's values in rising order. All of it follows from the counts, so none is stored."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.values = sorted(column.values, key=float)
        self.count = sum(column.totals.values())
        self._lower = Counter[str]()
        self._lower_values = 0

    def note(self, value: str, label: str) -> None:
        """Follow the counts, to which this example has just been added."""
        place = self._place(value)
        is_new = self.values[place : place + 1] != [value]
        if is_new:
            self.values.insert(place, value)
        if place < self._lower_values:
            self._lower[label] += 1
            self._lower_values += is_new
        self.count += 1

    def near(self, value: str) -> Counter[str]:
        """Count the classes of about 2√n examples, as many below the value as above it."""
        own = self.column.values.get(value, {})
        near, place = Counter(own), self._place(value)
        wanted = sqrt(self.count) - near.total() / 2
        for side in range(place - 1, -1, -1), range(place + bool(own), len(self.values)):
            found = 0
            for index in side:
                if found >= wanted:
                    break
                for label, count in self._counts(index).items():
                    near[label] += count
                    found += count
        return near

    def halves(self) -> tuple[str, Counter[str]]:
        """Give the value that parts the examples most evenly, and the classes up to it."""
        lower, values = self._lower, len(self.values)
        while self._lower_values < values and self._belongs_below(
            self._lower_values, lower.total()
        ):
            lower.update(self._counts(self._lower_values))
            self._lower_values += 1
        while True:
            last = self._counts(self._lower_values - 1)
            if self._belongs_below(self._lower_values - 1, lower.total() - sum(last.values())):
                return self.values[self._lower_values - 1], lower
            lower.subtract(last)
            self._lower_values -= 1

    def _belongs_below(self, index: int, before: int) -> bool:
        return not index or 2 * before + sum(self._counts(index).values()) < self.count

    def _counts(self, index: int) -> dict[str, int]:
        return self.column.values[self.values[index]]

    def _place(self, value: str) -> int:
        return bisect_left(self.values, float(value), key=float)


class NumberTable(CategoryCounts):
    """When it is full, neighbours are pooled. Measurements are all rare, so none can be spared."""

    def _shrink_to(self, size: int) -> None:
        while self.size > size:
            longest = max(len(column.values) for column in self.columns.values())
            if longest <= 2:  # It is the columns or the classes that are too many.
                super()._shrink_to(size)
                return
            for name, column in self.columns.items():
                if len(column.values) > max(2, longest * 3 // 4):
                    self._pool_neighbours(name, column.values)

    def _pool_neighbours(self, name: str, values: dict[str, dict[str, int]]) -> None:
        """Pair the values off in order. In the rarer half of the pairs, the commoner takes all."""
        weights = {value: sum(counts.values()) for value, counts in values.items()}
        ordered = sorted(values, key=float)
        pairs = list(zip(ordered[::2], ordered[1::2], strict=False))
        pairs.sort(key=lambda pair: weights[pair[0]] + weights[pair[1]])
        for pair in pairs[: (len(pairs) + 1) // 2]:
            rarer, commoner = sorted(pair, key=weights.__getitem__)
            kept = values[commoner]
            for label, count in values.pop(rarer).items():
                self.size -= room(name, label) * (label in kept)
                kept[label] = kept.get(label, 0) + count

    def holder(self, name: str, value: str, label: str) -> str:
        """Find where an example is counted: at its value, or else the nearest with its class."""
        values = self.columns[name].values if name in self.columns else {}
        if label in values.get(value, ()):
            return value
        number, holders = float(value), (other for other in values if label in values[other])
        return min(holders, key=lambda other: abs(float(other) - number), default=value)


class NumberCounts:
    def __init__(self, counts: NumberTable) -> None:
        self.counts = counts
        self._ordered: dict[str, OrderedColumn] = {}

    def ordered(self, name: str) -> OrderedColumn | None:
        if name not in self._ordered and name in self.counts.columns:
            self._ordered[name] = OrderedColumn(self.counts.columns[name])
        return self._ordered.get(name)

    def add(self, name: str, number: float, label: str) -> None:
        value, size = spelled(number), self.counts.size
        self.counts.add(name, value, label, 1)
        if self.counts.size < size:  # Values were pooled.
            self._ordered.clear()
        elif name in self._ordered:
            self._ordered[name].note(value, label)

    def remove(self, name: str, number: float, label: str) -> None:
        self.counts.remove(name, self.counts.holder(name, spelled(number), label), label, 1)
        self._ordered.pop(name, None)

    def retire(self, names: Set[str]) -> None:
        self.counts.retire(names)
        self._ordered.clear()

    def merge(self, other: Self) -> None:
        self.counts.merge(other.counts)
        self._ordered.clear()
