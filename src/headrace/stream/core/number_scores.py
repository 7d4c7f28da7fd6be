"""Scores of a regressor, over a rolling window and in total."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, Self

from msgspec import Struct, convert

from headrace.stream.core.records import Vote

_FRACTION_BITS = 1074
"""Every float is a whole multiple of 2 to the minus this."""


class _Sums(Struct):
    count: int = 0
    absolute: float = 0.0
    squared: float = 0.0
    mean: float = 0.0
    spread: float = 0.0
    """The labels' squared distances from their mean."""

    def add(self, other: "_Sums") -> None:
        if other.count:
            self.count += other.count
            share, shift = other.count / self.count, other.mean - self.mean
            self.absolute += other.absolute
            self.squared += other.squared
            self.mean += shift * share
            self.spread += other.spread + shift * shift * share * (self.count - other.count)

    def scores(self) -> dict[str, Any]:
        return {
            "mae": self.absolute / self.count if self.count else None,
            "rmse": math.sqrt(self.squared / self.count) if self.count else None,
            "r2": 1 - self.squared / self.spread if self.spread else None,
            "scored": self.count,
        }


class NumberScores:
    """Abstentions are left out. A rolling score depends on its window alone."""

    def __init__(self, window: int) -> None:
        self.recent: deque[tuple[float, float]] = deque()
        """Each label, and what was predicted for it."""
        self._window = window
        # An integer, because a float would never recover from one huge error passing through.
        self._recent_error = 0
        self._total = _Sums()

    def update(self, truth: Any, vote: Vote, last_label: Any) -> None:
        guess: Any = vote.value
        if guess is None:
            return
        error = abs(truth - guess)
        self._total.add(_Sums(1, error, error * error, truth))
        self.recent.append((truth, guess))
        self._recent_error += _exact_error(truth, guess)
        if len(self.recent) > self._window:
            self._recent_error -= _exact_error(*self.recent.popleft())

    def merit(self) -> float:
        """Minus the rolling MAE, which picks the leader."""
        if not self.recent:
            return -math.inf
        return -self._recent_error / (len(self.recent) << _FRACTION_BITS)

    def total(self) -> dict[str, Any]:
        return self._total.scores()

    def rolling(self) -> dict[str, Any]:
        if not self.recent:
            return _Sums().scores()
        errors = [abs(truth - guess) for truth, guess in self.recent]
        # Measured from the first label, a constant one has exactly no spread.
        shifted = [truth - self.recent[0][0] for truth, _ in self.recent]
        mean = math.fsum(shifted) / len(shifted)
        spread = math.fsum([(label - mean) * (label - mean) for label in shifted])
        squared = math.fsum([error * error for error in errors])
        return _Sums(len(errors), math.fsum(errors), squared, mean, spread).scores()

    def dump(self) -> dict[str, Any]:
        return {"recent": list(self.recent), "total": self._total}

    def load(self, state: dict[str, Any]) -> None:
        self.recent = deque(map(tuple, state["recent"][-self._window :]))
        self._recent_error = sum(_exact_error(*pair) for pair in self.recent)
        self._total = convert(state["total"], _Sums)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Score the events of several shards as one."""
        whole = cls(sum(part._window for part in parts))
        for part in parts:
            whole.recent += part.recent
            whole._recent_error += part._recent_error
            whole._total.add(part._total)
        return whole


def _exact_error(truth: float, guess: float) -> int:
    numerator, denominator = abs(truth - guess).as_integer_ratio()
    return numerator << (_FRACTION_BITS + 1 - denominator.bit_length())
