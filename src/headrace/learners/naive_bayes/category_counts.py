"""How often each value of each category column went with each class, in bounded memory."""

from collections.abc import Iterable, Iterator, Set
from heapq import nlargest
from math import log
from typing import Self

from msgspec import Struct

from headrace.learners.naive_bayes.terms import RARE, room

MAX_COUNTS = 100_000
"""With more counts than this, the rarer half of the values is forgotten."""


class Column(Struct):
    totals: dict[str, int] = {}
    values: dict[str, dict[str, int]] = {}

    def log_likelihoods(self, value: str, labels: Iterable[str], alpha: float) -> list[float]:
        counts, totals, smoothing = self.values[value], self.totals, alpha * len(self.values)
        return [
            log((counts.get(label, 0) + alpha) / (totals.get(label, 0) + smoothing))
            for label in labels
        ]

    def commonest(self, limit: int) -> dict[str, dict[str, int]]:
        top = nlargest(limit, self.values.items(), key=lambda item: sum(item[1].values()))
        return {value: dict(counts) for value, counts in top}


class CategoryCounts(Struct):
    columns: dict[str, Column] = {}
    size: int = 0

    def __post_init__(self) -> None:
        """Measure again, as older states counted every entry as one."""
        self.size = sum(room(n, v, label) for n, v, counts in self._entries() for label in counts)

    def add(self, name: str, value: str, label: str, count: int) -> None:
        column = self.columns.get(name) or self.columns.setdefault(name, Column())
        counts = column.values.setdefault(value, {})
        if label not in counts:
            self.size += room(name, value, label)
        counts[label] = counts.get(label, 0) + count
        column.totals[label] = column.totals.get(label, 0) + count
        if self.size > MAX_COUNTS:
            self._shrink_to(MAX_COUNTS // 2)

    def remove(self, name: str, value: str, label: str, count: int) -> None:
        """Take back counts, unless they have been forgotten."""
        column = self.columns.get(name)
        if column is None or label not in column.values.get(value, ()):
            return
        counts = column.values[value]
        for table in (counts, column.totals):
            table[label] -= count
            if not table[label]:
                del table[label]
        if label not in counts:
            self.size -= room(name, value, label)
        if not counts:
            del column.values[value]
        if not column.values:
            del self.columns[name]

    def drop_if_rare(self, name: str, value: str) -> None:
        counts = self.columns.get(name, Column()).values.get(value, {})
        if sum(counts.values()) <= RARE:
            self._drop(name, value, counts)

    def retire(self, names: Set[str]) -> None:
        for name in self.columns.keys() & names:
            for value, counts in list(self.columns[name].values.items()):
                self._drop(name, value, counts)

    def merge(self, other: Self) -> None:
        for name, value, counts in other._entries():
            for label, count in counts.items():
                self.add(name, value, label, count)

    def _entries(self) -> Iterator[tuple[str, str, dict[str, int]]]:
        for name, column in self.columns.items():
            for value, counts in column.values.items():
                yield name, value, counts

    def _shrink_to(self, size: int) -> None:
        """Forget the rarest values."""
        for name, value, counts in sorted(self._entries(), key=lambda e: sum(e[2].values())):
            if self.size <= size:
                break
            self._drop(name, value, counts)

    def _drop(self, name: str, value: str, counts: dict[str, int]) -> None:
        for label, count in list(counts.items()):
            self.remove(name, value, label, count)
