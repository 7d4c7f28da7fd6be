"""Linear regression on z-scores, so that no unit, offset or single outlier matters."""

from math import sqrt
from typing import Any

import msgspec

from headrace import stored
from headrace.learners.explanation import SHOWN, top_weights
from headrace.learners.linear.base import LinearModel, LinearParameters
from headrace.learners.linear.encoding import LinearInputs
from headrace.learners.model import Features
from headrace.learners.preprocessing.scaling import TargetScaler

_MAX_ERROR = 4.0  # In deviations of recent errors,
_ERROR_SLACK = 0.05  # widened so that a close fit can still follow a change.
_EARLY_EXAMPLES = 128
_EARLY_EXAMPLE_BYTES = 4_000
_REFIT_EVERY = 16
_STEADY_REPEATS = 32
_SAME_Z = 0.05


class LinearRegressor(LinearModel):
    min_noise = 1e-3

    def __init__(self, parameters: LinearParameters, seed: int) -> None:
        super().__init__(parameters, seed)
        self._add_output()
        self._target = TargetScaler()
        self._repeats = 0
        self._early: list[tuple[Features, float]] = []

    def predict(self, x: Features) -> float | None:
        if not self.examples:
            return None
        _, [score] = self._encode_and_score(x)
        # A steady target's spread may be all from one outlier, which would magnify a tiny error.
        last = self._target.recent[-1]
        if self._repeats >= _STEADY_REPEATS and abs(score - self._target.score(last)) < _SAME_Z:
            return last
        return self._target.unscale(score)

    def learn(self, x: Features, y: float) -> None:
        inputs, [score] = self._update_encoder(x)
        self._repeats = self._repeats + 1 if self._target.recent[-1:] == [y] else 0
        self._target.update(y)
        self._correct(inputs, self._target.score(y) - score)
        self.hashed.remember_words(inputs.texts, 1)
        if len(self._early) == self.examples - 1:
            self._refit_early(x, y, inputs)

    def forget_text(self, x: Features) -> None:
        super().forget_text(x)
        if x.categories and any(early.categories == x.categories for early, _ in self._early):
            self._early.clear()

    def describe(self) -> dict[str, Any]:
        return {
            "mean": self._target.mean,
            "coefficients": self._in_target_units(self._coefficients(0)),
            "telling": self._in_target_units(self.hashed.word_weights(0)),
        }

    def dump(self) -> stored.models.LinearRegressor:
        target = stored.convert(self._target, stored.statistics.TargetScaler)
        early = stored.convert(self._early, list[tuple[stored.statistics.Features, float]])
        return stored.models.LinearRegressor(*self._dump(), target, self._repeats, early)

    def load(self, state: stored.models.LinearRegressor) -> None:
        super().load(state)
        self._target = stored.convert(state.target, TargetScaler)
        self._repeats = state.repeats
        self._early = stored.convert(state.early, list[tuple[Features, float]])

    def _correct(self, inputs: LinearInputs, error: float) -> None:
        output = self.outputs[0]
        limit = _MAX_ERROR * sqrt(output.estimates.noise + _ERROR_SLACK)
        output.correct(inputs, max(-limit, min(limit, error)))

    def _refit_early(self, x: Features, y: float, inputs: LinearInputs) -> None:
        """Learn a small table's first rows again: they were learned on scales that have moved."""
        self._early.append((x, y))
        if len(inputs.slots) or len(msgspec.msgpack.encode(x)) > _EARLY_EXAMPLE_BYTES:
            self._early.clear()
        elif len(self._early) % _REFIT_EVERY == 0:
            self.outputs.clear()
            output = self._add_output()
            for early_x, early_y in self._early:
                again = self.encoder.encode(early_x)
                self._correct(again, self._target.score(early_y) - output.score(again))
            if len(self._early) == _EARLY_EXAMPLES:
                self._early.clear()

    def _in_target_units(self, weights: dict[str, float]) -> dict[str, float]:
        return {name: w * self._target.deviation for name, w in top_weights(weights, SHOWN)}
