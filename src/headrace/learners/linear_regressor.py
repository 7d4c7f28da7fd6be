"""Linear regression on z-scores, so that no unit, offset or single outlier matters."""

from math import sqrt
from typing import Any

import msgspec

from headrace.learners.explanation import SHOWN, weightiest
from headrace.learners.linear_inputs import Inputs
from headrace.learners.linear_model import LinearModel, LinearParameters
from headrace.learners.model import Features
from headrace.learners.scaling import Scaler

_MIN_NOISE = 1e-3
_MAX_ERROR = 4.0  # In deviations of recent errors,
_ERROR_SLACK = 0.05  # widened so that a close fit can still follow a change.


class LinearRegressor:
    Parameters = LinearParameters

    def __init__(self, parameters: LinearParameters, seed: int) -> None:
        self._model = LinearModel(parameters, _MIN_NOISE)
        self._model.add_output()
        self._target = Scaler()
        self._last: tuple[Features, Inputs, float] | None = None

    def predict(self, x: Features) -> float | None:
        return self._target.unscale(self._answer(x)[1]) if self._model.examples else None

    def learn(self, x: Features, y: float) -> None:
        (predicted_from, score), self._last = self._answer(x), None
        output = self._model.outputs[0]
        inputs = self._model.observe(x, predicted_from)
        if inputs is not predicted_from:
            score = output.score(inputs)
        self._target.update(y)
        limit = _MAX_ERROR * sqrt(output.errors.noise + _ERROR_SLACK)
        output.correct(inputs, max(-limit, min(limit, self._target.scale(y) - score)))
        self._model.hashed.note_words(inputs.texts, 1)

    def describe(self) -> dict[str, Any]:
        return {
            "mean": self._target.mean,
            "coefficients": self._in_target_units(self._model.coefficients(0)),
            "telling": self._in_target_units(self._model.hashed.word_weights(0)),
        }

    def dump(self) -> dict[str, Any]:
        return self._model.dump() | {"target": msgspec.to_builtins(self._target)}

    def load(self, state: dict[str, Any]) -> None:
        self._last = None
        self._model.load(state)
        self._target = msgspec.convert(state["target"], Scaler)

    def _answer(self, x: Features) -> tuple[Inputs, float]:
        if self._last is None or self._last[0] is not x:
            inputs = self._model.encoder.encode(x)
            self._last = x, inputs, self._model.outputs[0].score(inputs)
        return self._last[1:]

    def _in_target_units(self, weights: dict[str, float]) -> dict[str, float]:
        return {name: w * self._target.deviation for name, w in weightiest(weights, SHOWN)}
