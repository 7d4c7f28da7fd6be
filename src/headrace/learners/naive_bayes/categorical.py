"""Naive Bayes by tables of counts, as it is worked by hand: every column is a category."""

from math import log
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace.learners.explanation import SHOWN
from headrace.learners.model import Features
from headrace.learners.naive_bayes.base import CountedNB, Evidence
from headrace.learners.naive_bayes.category_counts import CategoryCounts
from headrace.learners.naive_bayes.number_counts import OrderedColumn, spelled
from headrace.learners.naive_bayes.terms import short

MAX_CODES = 12
"""A column with more different numbers than this is a measurement, and neighbours are pooled."""


class CategoricalNB(CountedNB):
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
        """Added to every count."""

    values: CategoryCounts

    def __init__(self, parameters: Parameters, seed: int) -> None:
        super().__init__(parameters.alpha)
        self.values = CategoryCounts()

    def describe(self) -> dict[str, Any]:
        columns = self.numbers.counts.columns | self.values.columns
        categories = {name: column.commonest(SHOWN) for name, column in columns.items()}
        return super().describe() | {"categories": categories}

    def forget_text(self, x: Features) -> None:
        for name, value in _values(x):
            self.values.drop_if_rare(name, value)

    def _evidence(self, x: Features, labels: list[str]) -> Evidence:
        for name, value in _values(x):
            column = self.values.columns.get(name)
            if column and value in column.values:
                yield f"{name}={value}", column.log_likelihoods(value, labels, self.alpha)
        for name, number in x.numbers.items():
            value, ordered = spelled(number), self.numbers.ordered(name)
            if ordered and len(ordered.values) > MAX_CODES:
                yield f"{name}≈{value}", self._pooled(ordered, value, labels)
            elif ordered and value in ordered.column.values:
                yield f"{name}={value}", ordered.column.log_likelihoods(value, labels, self.alpha)

    def _pooled(self, ordered: OrderedColumn, value: str, labels: list[str]) -> list[float]:
        """Take the value's neighbourhood as one of as many such as would hold all examples."""
        near, totals = ordered.near(value), ordered.column.totals
        smoothing = self.alpha * ordered.count / near.total()
        return [
            log((near[label] + self.alpha) / (totals.get(label, 0) + smoothing)) for label in labels
        ]

    def _add(self, x: Features, y: str) -> None:
        for name, value in _values(x):
            self.values.add(name, value, y, 1)

    def _remove(self, x: Features, y: str) -> None:
        for name, value in _values(x):
            self.values.remove(name, value, y, 1)

    def _tables(self) -> dict[str, CategoryCounts]:
        return {"values": self.values}

    def _set_tables(self, tables: dict[str, CategoryCounts]) -> None:
        self.values = tables["values"]


def _values(x: Features) -> list[tuple[str, str]]:
    return [(name, short(value)) for name, value in (x.categories | x.texts).items()]
