"""Guesses that ignore the features. A model is worth keeping only if it beats them."""

from collections.abc import Set
from typing import Any

from msgspec import Struct

from headrace import stored
from headrace.learners.model import Features, Proba


class NoParameters(Struct, frozen=True):
    """A baseline has nothing to set."""


class _Baseline:
    Parameters = NoParameters

    def retire(self, names: Set[str]) -> None:
        """It holds nothing for a column."""


class LastClass(_Baseline):
    """Repeats the latest class, which is hard to beat on a stream that changes slowly."""

    def __init__(self, parameters: NoParameters, seed: int) -> None:
        self.last: str | None = None

    def predict(self, x: Features) -> Proba | None:
        return None if self.last is None else {self.last: 1.0}

    def learn(self, x: Features, y: str) -> None:
        self.last = y

    def dump(self) -> stored.models.LastClass:
        return stored.models.LastClass(self.last)

    def load(self, state: stored.models.LastClass) -> None:
        self.last = state.last

    def describe(self) -> dict[str, Any]:
        return {"last": self.last}


class LastNumber(_Baseline):
    """Repeats the latest target."""

    def __init__(self, parameters: NoParameters, seed: int) -> None:
        self.last: float | None = None

    def predict(self, x: Features) -> float | None:
        return self.last

    def learn(self, x: Features, y: float) -> None:
        self.last = y

    def dump(self) -> stored.models.LastNumber:
        return stored.models.LastNumber(self.last)

    def load(self, state: stored.models.LastNumber) -> None:
        self.last = state.last

    def describe(self) -> dict[str, Any]:
        return {"last": self.last}


class Majority(_Baseline):
    """Gives each class its share of all labels so far."""

    def __init__(self, parameters: NoParameters, seed: int) -> None:
        self.counts: dict[str, int] = {}

    def predict(self, x: Features) -> Proba | None:
        total = sum(self.counts.values())
        return {label: count / total for label, count in self.counts.items()} or None

    def learn(self, x: Features, y: str) -> None:
        self.counts[y] = self.counts.get(y, 0) + 1

    def dump(self) -> stored.models.Majority:
        return stored.models.Majority(dict(self.counts))

    def load(self, state: stored.models.Majority) -> None:
        self.counts = dict(state.counts)

    def describe(self) -> dict[str, Any]:
        return {"counts": dict(self.counts)}


class Mean(_Baseline):
    """The plain mean of all targets so far."""

    def __init__(self, parameters: NoParameters, seed: int) -> None:
        self.count = 0
        self.mean = 0.0

    def predict(self, x: Features) -> float | None:
        return self.mean if self.count else None

    def learn(self, x: Features, y: float) -> None:
        self.count += 1
        self.mean += (y - self.mean) / self.count

    def dump(self) -> stored.models.Mean:
        return stored.models.Mean(self.count, self.mean)

    def load(self, state: stored.models.Mean) -> None:
        self.count, self.mean = state.count, state.mean

    def describe(self) -> dict[str, Any]:
        return {"count": self.count, "mean": self.mean if self.count else None}
