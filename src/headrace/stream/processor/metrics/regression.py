"""Regression metrics: MAE, RMSE and R², over a rolling window and in total."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain, starmap
from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from headrace import stored
from headrace.stream.processor.records import ModelPrediction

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

    def add_each(self, pairs: Iterable[tuple[float, float]]) -> None:
        """Add labels and what was predicted for them, one at a time."""
        count, absolute, squared, mean, spread = astuple(self)
        for truth, guess in pairs:
            count += 1
            error, shift = abs(truth - guess), truth - mean
            absolute += error
            squared += error * error
            mean += shift / count
            spread += shift * (truth - mean)
        self.count, self.absolute, self.squared = count, absolute, squared
        self.mean, self.spread = mean, spread

    def scores(self) -> dict[str, Any]:
        return {
            "mae": self.absolute / self.count if self.count else None,
            "rmse": math.sqrt(self.squared / self.count) if self.count else None,
            "r2": 1 - self.squared / self.spread if self.spread else None,
            "scored": self.count,
        }


class RegressionMetrics:
    """Abstentions are left out. A rolling score depends on its window alone."""

    def __init__(self, window: int) -> None:
        self.recent: deque[tuple[float, float]] = deque(maxlen=window)
        """Each label, and what was predicted for it."""
        self._window = window
        self._recent_error: int | None = None
        """An exact sum, kept once `selection_score` is used: one huge error would spoil a float."""
        self._total = _Sums()

    def update(self, truth: Any, prediction: ModelPrediction, last_label: Any) -> None:
        guess: Any = prediction.value
        if guess is None:
            return
        if self._recent_error is not None:
            leaving = _exact_error(*self.recent[0]) if len(self.recent) == self._window else 0
            self._recent_error += _exact_error(truth, guess) - leaving
        self._total.add_each([(truth, guess)])
        self.recent.append((truth, guess))

    def update_all(
        self, truths: list[Any], predictions: list[ModelPrediction], last_labels: list[Any]
    ) -> None:
        given = zip(truths, predictions, strict=True)
        pairs: list[Any] = [
            (truth, prediction.value) for truth, prediction in given if prediction.value is not None
        ]
        self._total.add_each(pairs)
        self.recent += pairs
        self._recent_error = None

    def selection_score(self) -> float:
        """Minus the rolling MAE, which picks the leader."""
        if not self.recent:
            return -math.inf
        if self._recent_error is None:
            self._recent_error = sum(starmap(_exact_error, self.recent))
        return -self._recent_error / (len(self.recent) << _FRACTION_BITS)

    def total(self) -> dict[str, Any]:
        return self._total.scores()

    def rolling(self) -> dict[str, Any]:
        if not self.recent:
            return _Sums().scores()
        truths, guesses = np.fromiter(chain.from_iterable(self.recent), float).reshape(-1, 2).T
        errors = np.abs(truths - guesses)
        # Measured from the first label, a constant one has exactly no spread.
        shifted = truths - truths[0]
        mean = float(shifted.mean())
        spread, squared = (float((each * each).sum()) for each in (shifted - mean, errors))
        return _Sums(len(errors), float(errors.sum()), squared, mean, spread).scores()

    def dump(self) -> stored.metrics.RegressionMetrics:
        total = stored.convert(self._total, stored.metrics.ErrorSums)
        return stored.metrics.RegressionMetrics(list(self.recent), total)

    def load(self, state: stored.metrics.RegressionMetrics) -> None:
        self.recent.extend(state.recent)
        self._total = stored.convert(state.total, _Sums)

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Score the events of several shards as one."""
        whole = cls(sum(part._window for part in parts))
        for part in parts:
            whole.recent += part.recent
            whole._total.add(part._total)
        return whole


def _exact_error(truth: float, guess: float) -> int:
    numerator, denominator = abs(truth - guess).as_integer_ratio()
    return numerator << (_FRACTION_BITS + 1 - denominator.bit_length())
