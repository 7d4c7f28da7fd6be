"""River's Gaussian naive Bayes, in log space, with categories and without regard to units."""

from math import exp, fsum, log
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct

from headrace.learners.category_counts import CategoryCounts
from headrace.learners.model import Features, Proba
from headrace.learners.robust_gaussian import GaussianState, RobustGaussian, pool

MAX_GAUSSIANS = 100_000
"""There is one for each pair of column and class. Further pairs are not learned."""

_MAX_SURPRISE = 1e250  # Squared z-scores up to this size can be added without overflow.
_VALUES_SHOWN = 20


class _State(Struct):
    counts: dict[str, int]
    numbers: dict[str, dict[str, GaussianState]]
    categories: CategoryCounts


class GaussianNB:
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=1e-9, le=1e9)] = 1.0
        """Added to the count of every category value."""

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.alpha = parameters.alpha
        self.counts: dict[str, int] = {}
        self.numbers: dict[str, dict[str, RobustGaussian]] = {}
        self.categories = CategoryCounts()
        self._gaussians = 0

    def predict(self, x: Features) -> Proba | None:
        labels = self.counts
        if not labels:
            return None
        terms = [list(map(log, labels.values()))]
        for name, value in x.numbers.items():
            if column := self.numbers.get(name):
                if len(column) == len(labels):
                    plain = [column[label].fit.log_pdf(value) for label in labels]
                    if sum(plain) > -_MAX_SURPRISE:
                        terms.append(plain)
                        continue
                terms.append(self._guarded_log_likelihoods(column, value))
        for name, word in x.categories.items():
            category = self.categories.columns.get(name)
            if category and word in category.values:
                terms.append(category.log_likelihoods(word, labels, self.alpha))
        scores = list(map(fsum, zip(*terms, strict=True)))
        top = max(scores)
        odds = [exp(score - top) for score in scores]
        total = fsum(odds)
        return {label: share / total for label, share in zip(labels, odds, strict=True)}

    def _guarded_log_likelihoods(
        self, column: dict[str, RobustGaussian], value: float
    ) -> list[float]:
        """Score a column in which some class has no spread, or no values, of its own."""
        overall = pool([gaussian.fit for gaussian in column.values()])
        if not overall.variance:
            return [0.0] * len(self.counts)
        terms = []
        for label in self.counts:
            fit = column[label].fit if label in column else overall
            # The longer a class has kept to one value, the narrower it is taken to be.
            deviation = fit.standard_deviation or overall.standard_deviation / fit.n_samples**0.5
            z = (value - fit.mean) / deviation
            terms.append(-min(z * z, _MAX_SURPRISE) / 2 - log(deviation))
        return terms

    def learn(self, x: Features, y: str) -> None:
        self.counts[y] = self.counts.get(y, 0) + 1
        for name, value in x.numbers.items():
            try:
                self.numbers[name][y].add(value)
            except KeyError:
                if gaussian := self._gaussian(name, y):
                    gaussian.add(value)
        for name, word in x.categories.items():
            self.categories.add(name, word, y, 1)

    def unlearn(self, x: Features, y: str) -> None:
        if y not in self.counts:
            return
        self.counts[y] -= 1
        for name, word in x.categories.items():
            self.categories.remove(name, word, y, 1)
        for name, value in x.numbers.items():
            if gaussian := self.numbers.get(name, {}).get(y):
                gaussian.remove(value)
                if not gaussian.count:
                    self._drop(name, y)
        if not self.counts[y]:
            del self.counts[y]
            for name in [name for name, column in self.numbers.items() if y in column]:
                self._drop(name, y)

    def merge(self, other: Self) -> None:
        for label, count in other.counts.items():
            self.counts[label] = self.counts.get(label, 0) + count
        for name, column in other.numbers.items():
            for label, theirs in column.items():
                if ours := self._gaussian(name, label):
                    ours.merge(theirs)
        self.categories.merge(other.categories)

    def _gaussian(self, name: str, label: str) -> RobustGaussian | None:
        """Find a class's Gaussian for a column, or make it if there is room."""
        if label not in self.numbers.get(name, ()):
            if self._gaussians >= MAX_GAUSSIANS:
                return None
            self._gaussians += 1
            self.numbers.setdefault(name, {})[label] = RobustGaussian()
        return self.numbers[name][label]

    def _drop(self, name: str, label: str) -> None:
        self._gaussians -= 1
        del self.numbers[name][label]
        if not self.numbers[name]:
            del self.numbers[name]

    def dump(self) -> _State:
        numbers = {
            name: {label: gaussian.dump() for label, gaussian in column.items()}
            for name, column in self.numbers.items()
        }
        return _State(self.counts, numbers, self.categories)

    def load(self, state: Any) -> None:
        stored = msgspec.convert(state, _State)
        self.counts, self.categories = stored.counts, stored.categories
        self.numbers = {
            name: {label: RobustGaussian.restore(gaussian) for label, gaussian in column.items()}
            for name, column in stored.numbers.items()
        }
        self._gaussians = sum(map(len, self.numbers.values()))

    def describe(self) -> dict[str, Any]:
        total = sum(self.counts.values())
        return {
            "counts": dict(self.counts),
            "priors": {label: count / total for label, count in self.counts.items()},
            "numbers": {
                name: {label: gaussian.describe() for label, gaussian in column.items()}
                for name, column in self.numbers.items()
            },
            "categories": {
                name: column.commonest(_VALUES_SHOWN)
                for name, column in self.categories.columns.items()
            },
        }
