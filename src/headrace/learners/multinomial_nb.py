"""Multinomial naive Bayes over the words, categories and rounded numbers of an event."""

import math
from typing import Annotated, Any, Self

import msgspec
from msgspec import Meta, Struct

from headrace.learners.calibration import Calibrator
from headrace.learners.model import Features, Proba
from headrace.learners.terms import terms
from headrace.learners.word_counts import WordCounts


class MultinomialNB:
    class Parameters(Struct, frozen=True):
        alpha: Annotated[float, Meta(ge=1e-6, le=1e6)] = 0.1
        max_counts: Annotated[int, Meta(ge=100, le=100_000_000)] = 400_000

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.counts = WordCounts(parameters.alpha, parameters.max_counts)
        self.calibrator = Calibrator()

    def predict(self, x: Features) -> Proba | None:
        if not self.counts.class_counts:
            return None
        scores = self._scores(terms(x))
        return dict(zip(scores, self.calibrator.proba(list(scores.values())), strict=True))

    def learn(self, x: Features, y: str) -> None:
        found = terms(x)
        if y in self.counts.class_counts:
            by_class = self._scores(found)
            scores = list(by_class.values())
            self.calibrator.learn(scores, self.calibrator.proba(scores), list(by_class).index(y))
        self.counts.add(found, y)

    def unlearn(self, x: Features, y: str) -> None:
        self.counts.remove(terms(x), y)

    def merge(self, other: Self) -> None:
        self.counts.absorb(other.counts.class_counts, other.counts.feature_counts)

    def dump(self) -> dict[str, Any]:
        return self.counts.dump() | {"calibration": msgspec.to_builtins(self.calibrator)}

    def load(self, state: dict[str, Any]) -> None:
        self.counts.absorb(state["classes"], state["terms"])
        self.calibrator = msgspec.convert(state["calibration"], Calibrator)

    def describe(self) -> dict[str, Any]:
        return {"priors": {label: self.counts.p_class(label) for label in self.counts.classes_}}

    def _scores(self, found: list[str]) -> dict[str, float]:
        likelihoods, known = self.counts.log_likelihoods(found)
        damping = math.sqrt(known or 1)
        return {
            label: (math.log(self.counts.class_counts[label]) + likelihood) / damping
            for label, likelihood in likelihoods.items()
        }
