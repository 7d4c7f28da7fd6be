"""Baselines, which ignore the features. A model is worth keeping only if it beats them."""

from collections.abc import Set
from copy import deepcopy
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from headrace import stored
from headrace.learners.model import Features, Proba


class _Baseline:
    """Its attributes are the fields of its stored type."""

    class Parameters(Struct, frozen=True):
        pass

    _empty: Any

    def __init__(self, parameters: Parameters, seed: int) -> None:
        self.load(self._empty)

    def retire(self, names: Set[str]) -> None:
        """It holds nothing for a column."""

    def dump(self) -> Any:
        return stored.convert(self, type(self._empty))

    def load(self, state: Any) -> None:
        for name, value in asdict(deepcopy(state)).items():
            setattr(self, name, value)

    def describe(self) -> dict[str, Any]:
        return asdict(self.dump())


class LastClass(_Baseline):
    """Repeats the latest class, which is hard to beat on a stream that changes slowly."""

    _empty = stored.models.LastClass(last=None)
    last: str | None

    def predict(self, x: Features) -> Proba | None:
        return None if self.last is None else {self.last: 1.0}

    def learn(self, x: Features, y: str) -> None:
        self.last = y


class LastNumber(_Baseline):
    _empty = stored.models.LastNumber(last=None)
    last: float | None

    def predict(self, x: Features) -> float | None:
        return self.last

    def learn(self, x: Features, y: float) -> None:
        self.last = y


class Majority(_Baseline):
    """Gives each class its share of all labels so far."""

    _empty = stored.models.Majority(counts={})
    counts: dict[str, int]

    def predict(self, x: Features) -> Proba | None:
        total = sum(self.counts.values())
        return {label: count / total for label, count in self.counts.items()} or None

    def learn(self, x: Features, y: str) -> None:
        self.counts[y] = self.counts.get(y, 0) + 1


class Mean(_Baseline):
    _empty = stored.models.Mean(count=0, mean=0.0)
    count: int
    mean: float

    def predict(self, x: Features) -> float | None:
        return self.mean if self.count else None

    def learn(self, x: Features, y: float) -> None:
        self.count += 1
        self.mean += (y - self.mean) / self.count

    def describe(self) -> dict[str, Any]:
        return {"count": self.count, "mean": self.mean if self.count else None}
