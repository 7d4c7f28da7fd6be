"""Multinomial naive Bayes over the words, categories and rounded numbers of an event."""

from collections.abc import Set
from math import log
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.explanation import Reasons, most_for, rival, weightiest
from headrace.learners.model import Features, Proba
from headrace.learners.naive_bayes.terms import RARE, of_columns, terms
from headrace.learners.naive_bayes.word_counts import WordCounts
from headrace.learners.stats.calibration import Calibrator

# Words are far from independent, so n of them are worth much less than n times one.
_DAMPING = 0.75


class _Answer(Struct, frozen=True):
    x: Features
    terms: list[str]
    classes: list[str]
    scores: list[float]
    proba: list[float]


class MultinomialNB:
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=1e-6, le=1e6)] = 0.2
        """Added to every count."""
        max_counts: Annotated[int, Meta(ge=100, le=100_000_000)] = 300_000
        """Pairs of a term and a class that are kept."""

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.counts = WordCounts(parameters.alpha, parameters.max_counts)
        self._calibrator = Calibrator()
        self._last: _Answer | None = None

    def predict(self, x: Features) -> Proba | None:
        answer = self._answer(x)
        return dict(zip(answer.classes, answer.proba, strict=True)) or None

    def learn(self, x: Features, y: str) -> None:
        answer, self._last = self._answer(x), None
        if y in answer.classes:
            self._calibrator.learn(answer.scores, answer.proba, answer.classes.index(y))
        self.counts.add(answer.terms, y)

    def unlearn(self, x: Features, y: str) -> None:
        self._last = None
        self.counts.remove(terms(x), y)

    def forget_text(self, x: Features) -> None:
        self._last, table = None, self.counts.feature_counts
        self.counts.drop([t for t in terms(x) if t in table and sum(table[t].values()) <= RARE])

    def retire(self, names: Set[str]) -> None:
        self._last = None
        self.counts.drop(of_columns(self.counts.feature_counts, names))

    def merge(self, other: Self) -> None:
        self._last = None
        if other.counts.class_counts.total() > self.counts.class_counts.total():
            self._calibrator = msgspec.structs.replace(other._calibrator)
        self.counts.absorb(other.counts.class_counts, other.counts.feature_counts)

    def explain(self, x: Features, label: str, limit: int) -> Reasons:
        """Give each term's log likelihood ratio, for `label` against its closest rival."""
        other = rival(self.predict(x), label)
        if other is None:
            return []
        return weightiest(self.counts.evidence(terms(x), label, other), limit)

    def describe(self) -> dict[str, Any]:
        ratios = self.counts.log_ratios()
        return {
            "priors": {label: self.counts.p_class(label) for label in ratios},
            "terms": self.counts.n_terms,
            "telling": {label: most_for(ratios[label]) for label in ratios},
        }

    def dump(self) -> stored.models.MultinomialNB:
        return stored.models.MultinomialNB(
            classes=dict(self.counts.class_counts),
            terms={term: dict(counts) for term, counts in self.counts.feature_counts.items()},
            calibration=stored.convert(self._calibrator, stored.statistics.Calibrator),
        )

    def load(self, state: stored.models.MultinomialNB) -> None:
        self._last = None
        self.counts.absorb(state.classes, state.terms)
        self._calibrator = stored.convert(state.calibration, Calibrator)

    def _answer(self, x: Features) -> _Answer:
        if self._last is None or self._last.x is not x:
            found = terms(x)
            likelihoods, known = self.counts.log_likelihoods(found)
            examples, damping = self.counts.class_counts, (known or 1) ** _DAMPING
            scores = [(log(examples[c]) + value) / damping for c, value in likelihoods.items()]
            proba = self._calibrator.proba(scores) if scores else []
            self._last = _Answer(x, found, list(likelihoods), scores, proba)
        return self._last
