"""One weighted sum of the inputs, fitted by a Kalman filter.

Named inputs have a full covariance, so one pass does about as well as a batch ridge regression.
Hashed inputs have a variance each. Nothing here calls BLAS, whose last bits depend on its threads.
"""

from math import exp, sqrt
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace.learners.hashed_weights import HashedWeights
from headrace.learners.linear_inputs import Inputs

_PRIOR_VARIANCE = 0.1
_MAX_EVIDENCE = 200.0  # A hashed weight never stops learning.
_NOISE_MEMORY = 500
_MIN_DRIFT, _MAX_DRIFT = 1e-7, 1e-2
_DRIFT_RATE = 0.05
_CHANCE_AGREEMENT = 0.1

_sum = np.add.reduce


class Errors(Struct):
    """What recent errors say about the noise in the labels and about how fast the truth moves."""

    count: int = 5  # The first guess at the noise is worth this many errors.
    noise: float = 0.3
    drift: float = _MIN_DRIFT
    last: float = 0.0

    def update(self, error: float) -> None:
        self.count = min(self.count + 1, _NOISE_MEMORY)
        self.noise += (error * error - self.noise) / self.count
        if error:
            # A filter that keeps up makes unrelated errors. One that lags repeats itself.
            agreement = 2 * error * self.last / (error * error + self.last * self.last + 1e-9)
            drift = self.drift * exp(_DRIFT_RATE * (agreement - _CHANCE_AGREEMENT))
            self.drift = max(_MIN_DRIFT, min(_MAX_DRIFT, drift))
        self.last = error


class Output:
    def __init__(self, hashed: HashedWeights, index: int, min_noise: float) -> None:
        self.errors = Errors()
        self._hashed = hashed
        self._index = index
        self._min_noise = min_noise
        self._mean = np.zeros(1)
        self._covariance = np.full((1, 1), _PRIOR_VARIANCE)

    def score(self, inputs: Inputs) -> float:
        score = _sum(self._mean * inputs.named[: len(self._mean)])
        if len(inputs.slots):
            score += _sum(self.hashed_weights(inputs) * inputs.values)
        return float(score)

    def named_weights(self, size: int) -> NDArray[np.float64]:
        return np.pad(self._mean, (0, size - len(self._mean)))

    def hashed_weights(self, inputs: Inputs) -> NDArray[np.float32]:
        return self._hashed.mean.take(self._slots(inputs))

    def correct(self, inputs: Inputs, error: float) -> None:
        """Move the score of `inputs` some way towards its present value plus `error`."""
        self.errors.update(error)
        if not error:
            return
        noise = max(self.errors.noise, self._min_noise)
        self._widen(len(inputs.named))
        gain = np.einsum("ij,j", self._covariance, inputs.named)
        variance = noise + float(_sum(gain * inputs.named))
        if len(inputs.slots):
            slots, hashed = self._slots(inputs), self._hashed
            evidence = hashed.evidence.take(slots)
            hashed_gain = inputs.values / (evidence + 1)
            variance += float(_sum(hashed_gain * inputs.values))
            hashed.mean[slots] += hashed_gain * (error / variance)
            hashed.evidence[slots] = np.minimum(evidence + inputs.values**2 / noise, _MAX_EVIDENCE)
        self._mean += gain * (error / variance)
        gain /= sqrt(variance)
        self._covariance -= gain[:, None] * gain

    def dump(self) -> dict[str, Any]:
        upper_half = self._covariance[np.triu_indices(len(self._mean))]
        return {
            "mean": self._mean.tolist(),
            "covariance": upper_half.astype("<f8").tobytes(),
            "errors": msgspec.to_builtins(self.errors),
        }

    def load(self, state: dict[str, Any]) -> None:
        self.errors = msgspec.convert(state["errors"], Errors)
        self._mean = np.array(state["mean"], np.float64)
        self._covariance = np.empty((len(self._mean), len(self._mean)))
        rows, columns = np.triu_indices(len(self._mean))
        upper_half = np.frombuffer(state["covariance"], "<f8")
        self._covariance[rows, columns] = self._covariance[columns, rows] = upper_half

    def _slots(self, inputs: Inputs) -> NDArray[np.intp]:
        return inputs.slots ^ self._index if self._index else inputs.slots

    def _widen(self, size: int) -> None:
        """Make room for new inputs, and let what is known fade a little towards the prior."""
        known = len(self._mean)
        if size > known:
            covariance = np.eye(size) * _PRIOR_VARIANCE
            covariance[:known, :known] = self._covariance
            self._mean, self._covariance = self.named_weights(size), covariance
        self._covariance *= 1 - self.errors.drift
        self._covariance.ravel()[:: size + 1] += self.errors.drift * _PRIOR_VARIANCE
