"""Categorical naive Bayes, as it is worked by hand: every column is a table of counts."""

from math import log
from typing import Annotated, Any

from msgspec import Meta, Struct

from headrace.learners.explanation import SHOWN
from headrace.learners.model import Features
from headrace.learners.naive_bayes.base import CountedNB, Evidence, Keys
from headrace.learners.naive_bayes.number_counts import SortedColumn, number_key
from headrace.learners.text.terms import shorten

MAX_CODES = 12
"""A column with more different numbers than this is a measurement, and neighbours are pooled."""


class CategoricalNB(CountedNB):
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
        """Added to every count."""

    _TABLES = ("values",)

    def describe(self) -> dict[str, Any]:
        columns = self.numbers.columns | self.tables["values"].columns
        categories = {name: column.commonest(SHOWN) for name, column in columns.items()}
        return super().describe() | {"categories": categories}

    def _keys(self, x: Features) -> Keys:
        for name, value in (x.categories | x.texts).items():
            yield self.tables["values"], name, shorten(value)

    def _evidence(self, x: Features, labels: list[str]) -> Evidence:
        for table, name, value in self._keys(x):
            if value in (column := table.column(name)).values:
                yield f"{name}={value}", column.log_likelihoods(value, labels, self.alpha)
        for name, number in x.numbers.items():
            value, column = number_key(number), self.numbers.column(name)
            if len(column.values) > MAX_CODES:
                yield f"{name}≈{value}", self._pooled(column.indexed(SortedColumn), value, labels)
            elif value in column.values:
                yield f"{name}={value}", column.log_likelihoods(value, labels, self.alpha)

    def _pooled(self, ordered: SortedColumn, value: str, labels: list[str]) -> list[float]:
        """Treat the value's nearest neighbours as one bin of an equal-frequency histogram."""
        near, totals = ordered.near(value), ordered.column.totals
        smoothing = self.alpha * ordered.count / near.total()
        return [
            log((near[label] + self.alpha) / (totals.get(label, 0) + smoothing)) for label in labels
        ]
