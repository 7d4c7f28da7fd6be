"""The count table of every naive Bayes model: examples by column, value and class."""

from collections.abc import Callable, Collection, Iterable, Iterator, Set
from heapq import nlargest
from math import log
from typing import Any, Self, TypeVar, cast

from msgspec import Struct

from headrace.learners.text.terms import RARE, entry_size

T = TypeVar("T")

MAX_COUNTS = 100_000
"""With more counts than this, the rarer half of the values is evicted."""


class ColumnCounts(Struct, dict=True):
    totals: dict[str, int] = {}
    values: dict[str, dict[str, int]] = {}
    index = cast(Any, None)
    """A cache, so not a field. Adding calls its `note`, and any other change drops it."""

    def indexed(self, build: Callable[[Self], T]) -> T:
        index: T = self.index or build(self)
        self.index = index
        return index

    def log_likelihoods(self, value: str, labels: Iterable[str], alpha: float) -> list[float]:
        """Give log P(value | class) for each class, with additive smoothing."""
        counts, totals, smoothing = self.values[value], self.totals, alpha * len(self.values)
        return [
            log((counts.get(label, 0) + alpha) / (totals.get(label, 0) + smoothing))
            for label in labels
        ]

    def commonest(self, limit: int) -> dict[str, dict[str, int]]:
        top = nlargest(limit, self.values.items(), key=lambda item: sum(item[1].values()))
        return {value: dict(counts) for value, counts in top}


class CountTable(Struct):
    """Bounded in size. Counts can be subtracted and merged exactly until some are evicted."""

    columns: dict[str, ColumnCounts] = {}
    size: int = 0

    def __post_init__(self) -> None:
        """Measure again, as older states counted every entry as one."""
        self.size = sum(entry_size(n, v, c) for n, v, counts in self.entries() for c in counts)

    def column(self, name: str) -> ColumnCounts:
        """Give a column to read. An unknown one is empty."""
        return self.columns.get(name) or ColumnCounts()

    def entries(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        for name, column in self.columns.items():
            for value, counts in column.values.items():
                yield name, value, counts

    def add(self, name: str, value: str, label: str, count: int = 1) -> None:
        self.add_unbounded(name, (value,), label, count)
        if self.size > MAX_COUNTS:
            self.shrink_to(MAX_COUNTS // 2)

    def add_unbounded(self, name: str, values: Collection[str], label: str, count: int = 1) -> None:
        """Count several values at once. The caller keeps the size down, with `shrink_to`."""
        column = self.columns.get(name) or self.columns.setdefault(name, ColumnCounts())
        column.totals[label] = column.totals.get(label, 0) + count * len(values)
        known, index = column.values, column.index
        for value in values:
            counts = known.get(value) or known.setdefault(value, {})
            if label in counts:
                counts[label] += count
            else:
                counts[label] = count
                self.size += entry_size(name, value, label)
            if index:
                index.note(value, label, count)

    def remove(self, name: str, value: str, label: str, count: int = 1) -> None:
        """Subtract counts, unless they have been evicted."""
        column = self.columns.get(name)
        if column is None or label not in column.values.get(value, ()):
            return
        counts, column.index = column.values[value], None
        for table in (counts, column.totals):
            table[label] -= count
            if not table[label]:
                del table[label]
        if label not in counts:
            self.size -= entry_size(name, value, label)
        if not counts:
            del column.values[value]
        if not column.values:
            del self.columns[name]

    def drop(self, name: str, value: str) -> None:
        for label, count in list(self.columns[name].values[value].items()):
            self.remove(name, value, label, count)

    def drop_if_rare(self, name: str, value: str) -> None:
        if 0 < sum(self.column(name).values.get(value, {}).values()) <= RARE:
            self.drop(name, value)

    def retire(self, names: Set[str]) -> None:
        for name in self.columns.keys() & names:
            for value in list(self.columns[name].values):
                self.drop(name, value)

    def merge(self, other: Self) -> None:
        for name, value, counts in other.entries():
            for label, count in counts.items():
                self.add(name, value, label, count)

    def shrink_to(self, size: int) -> None:
        """Evict the rarest values, and of equals the oldest."""
        for name, value, _ in sorted(self.entries(), key=lambda entry: sum(entry[2].values())):
            if self.size <= size:
                break
            self.drop(name, value)
