"""Model-agnostic reasons: how a prediction changes when a column takes other events' values."""

import re
from collections.abc import Callable, Mapping, Sequence
from math import fsum, log
from statistics import fmean
from typing import Any

from headrace.features.groups import MISSING, feature_groups, joined, size, swapped
from headrace.features.schema import Kind
from headrace.learners.model import Features, Label, RawPrediction
from headrace.learners.text.words import plain

MAX_COLUMNS = 64
_MAX_WORDS = 64
_LONGEST_WORD = 200
_MAX_REPLACEMENTS = 16
_MAX_PREDICTIONS = 256
_MAX_VALUES_READ = 50_000
_GROUPS, _GROUPS_KEPT = 8, 2
_SMOOTHING = 0.01


class PerturbationExplainer:
    """A weight is in log odds for a class, and in the answer's own units for a number.

    For a cluster it is the share of the replacements that would move the event out of it.
    """

    def __init__(
        self,
        predict: Callable[[Features], RawPrediction],
        x: Features,
        value: Label,
        background: Sequence[Features],
        kinds: Mapping[str, Kind],
    ) -> None:
        self._predict, self._x, self._value = predict, x, value
        self._answer: Any = predict(x)
        self._own = feature_groups(x, kinds)
        self._background = [feature_groups(other, kinds) for other in background]
        self._budget = min(_MAX_PREDICTIONS, _MAX_VALUES_READ // size(x))

    def weights(self) -> dict[str, float]:
        columns = [name for name in self._own if name not in self._x.texts]
        while len(columns) > MAX_COLUMNS:
            columns = self._narrow(columns)
        count = max(1, min(_MAX_REPLACEMENTS, self._budget // max(1, len(columns))))
        weights = {c: self._effect(self._own[c], self._quantiles(c, count)) for c in columns}
        return weights | self._word_weights()

    def _narrow(self, columns: list[str]) -> list[str]:
        """Group testing for a wide event: keep the groups of columns with the largest effect."""

        def weight(group: list[str]) -> float:
            usual = joined([self._quantiles(name, 1)[0] for name in group])
            return abs(self._effect(joined([self._own[name] for name in group]), [usual]))

        groups = sorted((columns[at::_GROUPS] for at in range(_GROUPS)), key=weight, reverse=True)
        return [name for group in groups[:_GROUPS_KEPT] for name in group]

    def _quantiles(self, column: str, count: int) -> list[Features]:
        """Pick evenly spaced quantiles. With nothing to go by, the column is left out."""
        seen = [other[column] for other in self._background if column in other]
        seen.sort(key=lambda group: ([*group.numbers.values()], [*group.categories.values()]))
        places = ((2 * at + 1) * len(seen) // (2 * count) for at in range(count))
        return [seen[place] for place in places] if seen else [MISSING]

    def _word_weights(self) -> dict[str, float]:
        """Leave out one word at a time, from the start of each text that matters at all."""
        weights, limit = {}, max(1, min(_MAX_WORDS, self._budget) // max(1, len(self._x.texts)))
        for column, text in list(self._x.texts.items())[:_MAX_WORDS]:
            if not self._effect(own := self._own[column], [MISSING]):
                continue
            parts = re.split(r"(\w+)", plain(text))
            for word in list(dict.fromkeys(parts[1::2]))[:limit]:
                rest = "".join(part for part in parts if part != word)
                effect = self._effect(own, [Features({}, {}, {column: rest})])
                weights[f"{column}:{word[:_LONGEST_WORD]}"] = effect
        return weights

    def _effect(self, own: Features, replacements: list[Features]) -> float:
        predictions: list[Any] = [
            self._answer if each == own else self._predict(swapped(self._x, own, each))
            for each in replacements
        ]
        predictions = [prediction for prediction in predictions if prediction is not None]
        if all(prediction == self._answer for prediction in predictions):
            return 0.0
        if isinstance(self._answer, dict):
            return self._log_odds([self._answer]) - self._log_odds(predictions)
        if isinstance(self._answer, str):
            return fmean(prediction != self._answer for prediction in predictions)
        return fmean(self._answer - prediction for prediction in predictions)

    def _log_odds(self, probas: list[dict[Any, float]]) -> float:
        """Smoothing keeps the odds finite, but is never so large as to hide a change."""
        smoothing = min(_SMOOTHING, self._against(self._answer) or _SMOOTHING)
        ours = fmean(proba.get(self._value, 0.0) for proba in probas)
        return log(ours + smoothing) - log(fmean(map(self._against, probas)) + smoothing)

    def _against(self, proba: dict[Any, float]) -> float:
        return fsum(share for name, share in proba.items() if name != self._value)
