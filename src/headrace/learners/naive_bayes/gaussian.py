"""Gaussian naive Bayes in log space, with counted categories. Units do not affect its answers."""

from collections.abc import Set
from math import fsum, inf, log
from typing import Annotated, Any, Self

from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.explanation import SHOWN
from headrace.learners.model import Features, Proba, without
from headrace.learners.naive_bayes.counts import CountTable
from headrace.learners.naive_bayes.gaussian_column import GaussianColumn
from headrace.learners.softmax import softmax
from headrace.learners.text.terms import entry_size

MAX_GAUSSIANS = 100_000
"""There is one for each pair of column and class. Further pairs are not learned."""


class GaussianNB:
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=1e-9, le=1e9)] = 1.0
        """Added to the count of every category value."""

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.alpha = parameters.alpha
        self.counts: dict[str, int] = {}
        self.numbers: dict[str, GaussianColumn] = {}
        self.categories = CountTable()
        self._gaussians = 0

    def predict(self, x: Features) -> Proba | None:
        labels = self.counts
        if not labels:
            return None
        terms = [list(map(log, labels.values()))]
        for name, value in x.numbers.items():
            column = self.numbers.get(name)
            if column and (likelihoods := column.log_likelihoods(value, labels)):
                terms.append(likelihoods)
        for name, word in x.categories.items():
            category = self.categories.columns.get(name)
            if category and word in category.values:
                terms.append(category.log_likelihoods(word, labels, self.alpha))
        scores = list(map(fsum, zip(*terms, strict=True)))
        return dict(zip(labels, softmax(scores, max_gap=inf), strict=True))

    def learn(self, x: Features, y: str) -> None:
        self.counts[y] = self.counts.get(y, 0) + 1
        for name, value in x.numbers.items():
            column = self.numbers.get(name)
            if (column and y in column.classes) or (column := self._column_with_room(name, y)):
                column.add(value, y)
        for name, word in x.categories.items():
            self.categories.add(name, word, y)

    def unlearn(self, x: Features, y: str) -> None:
        if y not in self.counts:
            return
        self.counts[y] -= 1
        for name, word in x.categories.items():
            self.categories.remove(name, word, y)
        for name, value in x.numbers.items():
            if name in self.numbers and y in self.numbers[name].classes:
                self.numbers[name].remove(value, y)
        if not self.counts[y]:
            del self.counts[y]
            for column in self.numbers.values():
                column.drop(y)
        self.numbers = {name: column for name, column in self.numbers.items() if column.classes}
        self._count_gaussians()

    def forget_text(self, x: Features) -> None:
        for name, word in x.categories.items():
            self.categories.drop_if_rare(name, word)

    def retire(self, names: Set[str]) -> None:
        self.numbers = without(self.numbers, names)
        self.categories.retire(names)
        self._count_gaussians()

    def merge(self, other: Self) -> None:
        for label, count in other.counts.items():
            self.counts[label] = self.counts.get(label, 0) + count
        for name, theirs in other.numbers.items():
            for label, gaussian in theirs.classes.items():
                if ours := self._column_with_room(name, label):
                    ours.merge(gaussian, label)
            if name in self.numbers:
                self.numbers[name].changes += theirs.changes
        self.categories.merge(other.categories)

    def _column_with_room(self, name: str, label: str) -> GaussianColumn | None:
        """Find or make a column, unless this class would need one Gaussian too many in it."""
        column = self.numbers.get(name)
        if column and label in column.classes:
            return column
        if self._gaussians + entry_size(name, label) > MAX_GAUSSIANS:
            return None
        self._gaussians += entry_size(name, label)
        return self.numbers.setdefault(name, GaussianColumn())

    def _count_gaussians(self) -> None:
        self._gaussians = sum(
            entry_size(name, label)
            for name, column in self.numbers.items()
            for label in column.classes
        )

    def dump(self) -> stored.models.GaussianNB:
        numbers = {name: column.dump() for name, column in self.numbers.items()}
        state = {"counts": self.counts, "numbers": numbers, "categories": self.categories}
        return stored.convert(state, stored.models.GaussianNB)

    def load(self, state: stored.models.GaussianNB) -> None:
        self.counts = dict(state.counts)
        self.categories = stored.convert(state.categories, CountTable)
        self.numbers = {name: GaussianColumn.restore(c) for name, c in state.numbers.items()}
        self._count_gaussians()

    def describe(self) -> dict[str, Any]:
        total = sum(self.counts.values())
        return {
            "counts": dict(self.counts),
            "priors": {label: count / total for label, count in self.counts.items()},
            "numbers": {
                name: {label: gaussian.describe() for label, gaussian in column.classes.items()}
                for name, column in self.numbers.items()
            },
            "categories": {
                name: column.commonest(SHOWN) for name, column in self.categories.columns.items()
            },
        }
