"""What `bernoulli-nb` and `categorical-nb` share: priors, counted numbers and Bayes's rule."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Set
from math import fsum, inf, log
from typing import Any, Self

from headrace import stored
from headrace.learners.explanation import Reasons, rival, weightiest
from headrace.learners.model import Features, Proba
from headrace.learners.naive_bayes.category_counts import CategoryCounts
from headrace.learners.naive_bayes.number_counts import NumberCounts, NumberTable
from headrace.learners.softmax import softmax

Evidence = Iterator[tuple[str, list[float]]]
"""For each fact about an event, its name and its log likelihood in each class."""

_VANISHING = 1e-200
"""Stands for an alpha of zero. It changes no other count, and if every class has a count of
zero, those with the fewest still share the answer."""


class CountedNB(ABC):
    values: Any
    """The counts of categories and texts."""

    def __init__(self, alpha: float) -> None:
        self.alpha = max(alpha, _VANISHING)
        self.classes = Counter[str]()
        self.numbers = NumberCounts(NumberTable())

    def predict(self, x: Features) -> Proba | None:
        labels = sorted(self.classes)
        if not labels:
            return None
        terms = [[log(self.classes[label]) for label in labels]]
        terms += [likelihoods for _, likelihoods in self._evidence(x, labels)]
        scores = list(map(fsum, zip(*terms, strict=True)))
        shares = softmax(scores) if self.alpha > _VANISHING else softmax(scores, max_gap=inf)
        return dict(zip(labels, shares, strict=True))

    def learn(self, x: Features, y: str) -> None:
        self.classes[y] += 1
        for name, number in x.numbers.items():
            self.numbers.add(name, number, y)
        self._add(x, y)

    def unlearn(self, x: Features, y: str) -> None:
        if y not in self.classes:
            return
        self.classes -= Counter([y])
        for name, number in x.numbers.items():
            self.numbers.remove(name, number, y)
        self._remove(x, y)

    def retire(self, names: Set[str]) -> None:
        self.numbers.retire(names)
        self.values.retire(names)

    def merge(self, other: Self) -> None:
        self.classes += other.classes
        self.numbers.merge(other.numbers)
        self.values.merge(other.values)

    def explain(self, x: Features, label: str, limit: int) -> Reasons:
        """Give each fact's log likelihood ratio, for `label` against its closest rival."""
        other = rival(self.predict(x), label)
        if other is None:
            return []
        evidence = self._evidence(x, [label, other])
        return weightiest({fact: ours - theirs for fact, (ours, theirs) in evidence}, limit)

    def describe(self) -> dict[str, Any]:
        counts, total = dict(sorted(self.classes.items())), self.classes.total()
        return {"counts": counts, "priors": {label: n / total for label, n in counts.items()}}

    def dump(self) -> stored.models.CountedNB:
        held = {"classes": self.classes, "numbers": self.numbers.counts, "tables": self._tables()}
        return stored.convert(held, stored.models.CountedNB)

    def load(self, state: stored.models.CountedNB) -> None:
        self.classes = Counter(state.classes)
        self.numbers = NumberCounts(stored.convert(state.numbers, NumberTable))
        self._set_tables(stored.convert(state.tables, dict[str, CategoryCounts]))

    @abstractmethod
    def _evidence(self, x: Features, labels: list[str]) -> Evidence: ...

    @abstractmethod
    def _add(self, x: Features, y: str) -> None: ...

    @abstractmethod
    def _remove(self, x: Features, y: str) -> None: ...

    @abstractmethod
    def _tables(self) -> dict[str, CategoryCounts]: ...

    @abstractmethod
    def _set_tables(self, tables: dict[str, CategoryCounts]) -> None: ...
