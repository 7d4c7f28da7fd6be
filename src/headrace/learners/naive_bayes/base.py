"""What `bernoulli-nb` and `categorical-nb` share: priors, count tables and Bayes's rule."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Set
from math import fsum, inf, log
from typing import Any, Self

from headrace import stored
from headrace.learners.explanation import Reasons, runner_up, top_weights
from headrace.learners.model import Features, Proba
from headrace.learners.naive_bayes.counts import CountTable
from headrace.learners.naive_bayes.number_counts import NumberTable, number_key
from headrace.learners.softmax import softmax

Evidence = Iterator[tuple[str, list[float]]]
"""For each feature of an event, its name and its log likelihood in each class."""
Keys = Iterator[tuple[CountTable, str, str]]
"""Where an event is counted: a table, a column and a value."""

_ZERO_ALPHA = 1e-200
"""Stands for an alpha of zero. It changes no other count, and if every class has a count of
zero, those with the fewest still share the answer."""


class CountedNB(ABC):
    _TABLES: tuple[str, ...]
    """The names of the tables of categories and texts. Only the first holds their values."""

    def __init__(self, parameters: Any, seed: int) -> None:
        self.alpha: float = max(parameters.alpha, _ZERO_ALPHA)
        self.classes = Counter[str]()
        self.numbers = NumberTable()
        self.tables = {name: CountTable() for name in self._TABLES}

    @abstractmethod
    def _keys(self, x: Features) -> Keys: ...

    @abstractmethod
    def _evidence(self, x: Features, labels: list[str]) -> Evidence: ...

    def predict(self, x: Features) -> Proba | None:
        labels = sorted(self.classes)
        if not labels:
            return None
        terms = [[log(self.classes[label]) for label in labels]]
        terms += [likelihoods for _, likelihoods in self._evidence(x, labels)]
        scores = list(map(fsum, zip(*terms, strict=True)))
        shares = softmax(scores) if self.alpha > _ZERO_ALPHA else softmax(scores, max_gap=inf)
        return dict(zip(labels, shares, strict=True))

    def learn(self, x: Features, y: str) -> None:
        self.classes[y] += 1
        for name, number in x.numbers.items():
            self.numbers.add(name, number_key(number), y)
        for table, name, value in self._keys(x):
            table.add(name, value, y)

    def unlearn(self, x: Features, y: str) -> None:
        if y not in self.classes:
            return
        self.classes -= Counter([y])
        for name, number in x.numbers.items():
            self.numbers.remove_nearest(name, number_key(number), y)
        for table, name, value in self._keys(x):
            table.remove(name, value, y)

    def forget_text(self, x: Features) -> None:
        for table, name, value in self._keys(x):
            if table is self.tables[self._TABLES[0]]:
                table.drop_if_rare(name, value)

    def retire(self, names: Set[str]) -> None:
        for table in self.numbers, *self.tables.values():
            table.retire(names)

    def merge(self, other: Self) -> None:
        self.classes += other.classes
        self.numbers.merge(other.numbers)
        for name, table in self.tables.items():
            table.merge(other.tables[name])

    def explain(self, x: Features, label: str, limit: int) -> Reasons:
        """Give each feature's log likelihood ratio, for `label` against the runner-up."""
        other = runner_up(self.predict(x), label)
        if other is None:
            return []
        evidence = self._evidence(x, [label, other])
        return top_weights({feature: ours - theirs for feature, (ours, theirs) in evidence}, limit)

    def describe(self) -> dict[str, Any]:
        counts, total = dict(sorted(self.classes.items())), self.classes.total()
        return {"counts": counts, "priors": {label: n / total for label, n in counts.items()}}

    def dump(self) -> stored.models.CountedNB:
        return stored.convert(self, stored.models.CountedNB)

    def load(self, state: stored.models.CountedNB) -> None:
        self.classes = Counter(state.classes)
        self.numbers = stored.convert(state.numbers, NumberTable)
        self.tables = {name: stored.convert(state.tables[name], CountTable) for name in self.tables}
