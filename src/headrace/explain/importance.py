"""Permutation importance: how much worse a model does when a column's values are shuffled."""

from collections.abc import Callable
from math import fsum
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

from headrace.explain.sample import Sample
from headrace.explain.screening import most_related
from headrace.features.groups import MISSING, size, swapped
from headrace.learners.model import Features, RawPrediction

MAX_COLUMNS = 100
_MAX_PREDICTIONS = 8_000
_MAX_VALUES_READ = 600_000
_MIN_SWAPS, _MAX_SWAPS = 40, 1_000
_MIN_COLUMNS = 5
_ROUNDS = 5
_ERROR_QUANTILE = 0.95


class PermutationImportance:
    """One seeded plan of swaps, so that all columns and models are tried on the same events."""

    def __init__(self, sample: Sample, seed: int) -> None:
        self._sample = sample
        # Large events allow fewer predictions.
        mean_size = fmean(map(size, sample.events))
        predictions = min(_MAX_PREDICTIONS, int(_MAX_VALUES_READ / mean_size))
        fewest = min(_MIN_SWAPS, len(sample))
        room = max(_MIN_COLUMNS, min(MAX_COLUMNS, predictions // fewest))
        self.columns = most_related(sample, room)
        swaps = max(2, min(_MAX_SWAPS, predictions // (len(self.columns) + 1)))
        rows = self._rows = Random(seed).sample(range(len(sample)), min(len(sample), swaps))
        shifts = range(1, min(_ROUNDS, swaps // len(rows), len(rows) - 1) + 1)
        self._swaps = [(row, rows[at - shift]) for shift in shifts for at, row in enumerate(rows)]
        """Each event, and one whose value it takes."""

    def importance(self, predict: Callable[[Features], RawPrediction]) -> dict[str, Any]:
        """The shares sum to 1, or are all 0 if no column helps the model."""
        sample = self._sample
        before = {row: predict(sample.events[row]) for row in self._rows}
        increase = _loss_increase(before, sample.labels)
        rises = {}
        for column in self.columns:
            increases = []
            for row, donor in self._swaps:
                own, other = (sample.feature_groups[at].get(column, MISSING) for at in (row, donor))
                if own != other and before[row] is not None:
                    after = predict(swapped(sample.events[row], own, other))
                    increases.append(0.0 if after is None else increase(row, after))
            rises[column] = max(0.0, fsum(increases))
        total = fsum(rises.values()) or 1.0
        ranked = sorted(rises, key=lambda name: -rises[name])
        return {
            "shares": {name: rises[name] / total for name in ranked},
            "events": len(self._rows),
            "columns_left_out": len(sample.columns) - len(self.columns),
        }


def _loss_increase(before: dict[int, Any], labels: list[Any]) -> Callable[[int, Any], float]:
    """Give a function: by how much an event's loss rises if it gets another prediction."""
    answered = [row for row, prediction in before.items() if prediction is not None]
    if not answered or labels[answered[0]] is None:
        return lambda row, after: _distance(before[row], after)
    if isinstance(labels[answered[0]], str):
        return lambda row, after: _brier(after, labels[row]) - _brier(before[row], labels[row])

    # Errors are winsorised, or one outlying label would outweigh all the others.
    errors = {row: before[row] - labels[row] for row in answered}
    limit = float(np.quantile(np.abs(list(errors.values())), _ERROR_QUANTILE, method="lower"))

    def squared(row: int, after: float) -> float:
        change = float(after - before[row])
        return change * (change + 2 * max(-limit, min(limit, float(errors[row]))))

    return squared


def _brier(proba: dict[str, float], label: str) -> float:
    return fsum(share * share for share in proba.values()) - 2 * proba.get(label, 0.0)


def _distance(one: Any, other: Any) -> float:
    """With no target nothing is wrong, so any change of cluster or of score counts."""
    return float(one != other if isinstance(one, str) else abs(one - other))
