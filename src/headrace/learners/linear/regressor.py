"""Linear regression on z-scores, so that no unit, offset or single outlier matters."""

from collections.abc import Set
from math import sqrt
from typing import Any

import msgspec

from headrace import stored
from headrace.learners.explanation import SHOWN, weightiest
from headrace.learners.linear.base import LinearModel, LinearParameters
from headrace.learners.linear.inputs import Inputs
from headrace.learners.model import Features
from headrace.learners.preprocessing.target_scaling import TargetScaler

_MIN_NOISE = 1e-3
_MAX_ERROR = 4.0  # In deviations of recent errors,
_ERROR_SLACK = 0.05  # widened so that a close fit can still follow a change.
_EARLY_EXAMPLES = 128
_EARLY_EXAMPLE_BYTES = 4_000
_REFIT_EVERY = 16
_STEADY_REPEATS = 32
_NEGLIGIBLE_Z = 0.05


class LinearRegressor:
    Parameters = LinearParameters

    def __init__(self, parameters: LinearParameters, seed: int) -> None:
        self._model = LinearModel(parameters, _MIN_NOISE)
        self._model.add_output()
        self._target = TargetScaler()
        self._repeats = 0
        self._early: list[tuple[Features, float]] = []
        self._last: tuple[Features, Inputs, float] | None = None

    def predict(self, x: Features) -> float | None:
        if not self._model.examples:
            return None
        score = self._answer(x)[1]
        # A steady target's spread may be all from one outlier, which would magnify a tiny error.
        steady = self._target.recent[-1]
        is_near = abs(score - self._target.score(steady)) < _NEGLIGIBLE_Z
        return (
            steady if is_near and self._repeats >= _STEADY_REPEATS else self._target.unscale(score)
        )

    def learn(self, x: Features, y: float) -> None:
        (predicted_from, score), self._last = self._answer(x), None
        inputs = self._model.observe(x, predicted_from)
        if inputs is not predicted_from:
            score = self._model.outputs[0].score(inputs)
        self._repeats = self._repeats + 1 if self._target.recent[-1:] == [y] else 0
        self._target.update(y)
        self._correct(inputs, self._target.score(y) - score)
        self._model.hashed.note_words(inputs.texts, 1)
        if len(self._early) == self._model.examples - 1:
            self._refit_early(x, y, inputs)

    def retire(self, names: Set[str]) -> None:
        self._last = None
        self._model.retire(names)

    def forget_text(self, x: Features) -> None:
        self._last = None
        self._model.forget_text(x)
        if x.categories and any(early.categories == x.categories for early, _ in self._early):
            self._early.clear()

    def describe(self) -> dict[str, Any]:
        return {
            "mean": self._target.mean,
            "coefficients": self._in_target_units(self._model.coefficients(0)),
            "telling": self._in_target_units(self._model.hashed.word_weights(0)),
        }

    def dump(self) -> stored.models.LinearRegressor:
        own = {"target": self._target, "repeats": self._repeats, "early": self._early}
        return stored.convert(self._model.dump() | own, stored.models.LinearRegressor)

    def load(self, state: stored.models.LinearRegressor) -> None:
        self._last = None
        self._model.load(state)
        self._target = stored.convert(state.target, TargetScaler)
        self._repeats = state.repeats
        self._early = stored.convert(state.early, list[tuple[Features, float]])

    def _correct(self, inputs: Inputs, error: float) -> None:
        output = self._model.outputs[0]
        limit = _MAX_ERROR * sqrt(output.conditions.noise + _ERROR_SLACK)
        output.correct(inputs, max(-limit, min(limit, error)))

    def _refit_early(self, x: Features, y: float, inputs: Inputs) -> None:
        """Learn a small table's first rows again: they were learned on scales that have moved."""
        self._early.append((x, y))
        if len(inputs.slots) or len(msgspec.msgpack.encode(x)) > _EARLY_EXAMPLE_BYTES:
            self._early.clear()
        elif len(self._early) % _REFIT_EVERY == 0:
            self._model.reset_outputs(1)
            for early_x, early_y in self._early:
                again = self._model.encoder.encode(early_x)
                score = self._model.outputs[0].score(again)
                self._correct(again, self._target.score(early_y) - score)
            if len(self._early) == _EARLY_EXAMPLES:
                self._early.clear()

    def _answer(self, x: Features) -> tuple[Inputs, float]:
        if self._last is None or self._last[0] is not x:
            inputs = self._model.encoder.encode(x)
            self._last = x, inputs, self._model.outputs[0].score(inputs)
        return self._last[1:]

    def _in_target_units(self, weights: dict[str, float]) -> dict[str, float]:
        return {name: w * self._target.deviation for name, w in weightiest(weights, SHOWN)}
