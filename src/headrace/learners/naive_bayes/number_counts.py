"""The count table for numbers, with medians and nearest neighbours."""

from bisect import bisect_left
from collections import Counter
from math import sqrt

from headrace.learners.naive_bayes.counts import ColumnCounts, CountTable
from headrace.learners.text.terms import entry_size


def number_key(number: float) -> str:
    """Round to six digits, whatever came before. A whole number may be a code, so it is kept.

    >>> [number_key(number) for number in (1.0, -0.0, 20240309.0, 3.1415926, 47.606209, 1e-9)]
    ['1', '0', '20240309', '3.14159', '47.6062', '1e-09']
    """
    kept = number if number.is_integer() else float(f"{number:.6g}")
    return f"{kept or 0.0:.15g}"


class SortedColumn:
    """An index of a column's values in rising order."""

    def __init__(self, column: ColumnCounts) -> None:
        self.column = column
        self.values = sorted(column.values, key=float)
        self.count = sum(column.totals.values())
        self._lower = Counter[str]()
        self._lower_values = 0

    def note(self, value: str, label: str, added: int) -> None:
        place = self._place(value)
        is_new = self.values[place : place + 1] != [value]
        if is_new:
            self.values.insert(place, value)
        if place < self._lower_values:
            self._lower[label] += added
            self._lower_values += is_new
        self.count += added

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

    def median(self) -> tuple[str, Counter[str]]:
        """Give the value that splits the examples most evenly, and the class counts up to it."""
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


class NumberTable(CountTable):
    """When full, it merges neighbouring values: evicting the rare ones would evict them all."""

    def shrink_to(self, size: int) -> None:
        while self.size > size:
            longest = max(len(column.values) for column in self.columns.values())
            if longest <= 2:  # It is the columns or the classes that are too many.
                super().shrink_to(size)
                return
            for name, column in self.columns.items():
                if len(column.values) > max(2, longest * 3 // 4):
                    column.index = None
                    self._merge_neighbours(name, column.values)

    def _merge_neighbours(self, name: str, values: dict[str, dict[str, int]]) -> None:
        """Pair the values off in order. In the rarer half of the pairs, the commoner takes all."""
        weights = {value: sum(counts.values()) for value, counts in values.items()}
        ordered = sorted(values, key=float)
        pairs = list(zip(ordered[::2], ordered[1::2], strict=False))
        pairs.sort(key=lambda pair: weights[pair[0]] + weights[pair[1]])
        for pair in pairs[: (len(pairs) + 1) // 2]:
            rarer, commoner = sorted(pair, key=weights.__getitem__)
            kept = values[commoner]
            for label, count in values.pop(rarer).items():
                self.size -= entry_size(name, label) * (label in kept)
                kept[label] = kept.get(label, 0) + count

    def remove_nearest(self, name: str, value: str, label: str) -> None:
        """Subtract an example at its value or, if that was merged, the nearest with its class."""
        values = self.column(name).values
        if label not in values.get(value, ()):
            number, others = float(value), (other for other in values if label in values[other])
            value = min(others, key=lambda other: abs(float(other) - number), default=value)
        self.remove(name, value, label)
