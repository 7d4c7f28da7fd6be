"""One weighted sum of the inputs, fitted by a Kalman filter.

Named inputs have a full covariance, so one pass does about as well as a batch ridge regression.
Hashed inputs have a variance each. Nothing here calls BLAS, whose last bits depend on its threads.
"""

from math import sqrt

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.linear.hashed_weights import HashedWeights
from headrace.learners.linear.inputs import Inputs

_PRIOR_VARIANCE = 0.1
_MAX_EVIDENCE = 200.0  # A hashed weight never stops learning.
_NOISE_MEMORY = 500
_TREND_MEMORY = 0.8
_MIN_DRIFT, _MAX_DRIFT = 1e-7, 1e-2
_QUICKEN, _SLOW = 1.095, 0.895  # Their product is under 1, so drift dies away by chance alone.

_sum = np.add.reduce


class _Conditions(Struct):
    """How noisy the labels are, and how fast the true weights move."""

    count: int = 5  # The first guess at the noise is worth this many errors.
    noise: float = 0.3
    drift: float = _MIN_DRIFT

    def see_error(self, error: float) -> None:
        self.count = min(self.count + 1, _NOISE_MEMORY)
        self.noise += (error * error - self.noise) / self.count

    def see_lag(self, is_lagging: bool) -> None:
        drift = self.drift * (_QUICKEN if is_lagging else _SLOW)
        self.drift = max(_MIN_DRIFT, min(_MAX_DRIFT, drift))


class Output:
    def __init__(self, hashed: HashedWeights, index: int, min_noise: float) -> None:
        self.conditions = _Conditions()
        self._hashed = hashed
        self._index = index
        self._min_noise = min_noise
        self._mean = np.zeros(1)
        self._trend = np.zeros(1)  # A fading sum of the recent changes to the mean.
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
        self.conditions.see_error(error)
        if not error:
            return
        self._widen(len(inputs.named))
        # If the filter keeps up, its recent changes foretell an error's sign only half the time.
        self.conditions.see_lag(error * float(_sum(self._trend * inputs.named)) > 0)
        self._fade(self.conditions.drift)

        noise = max(self.conditions.noise, self._min_noise)
        gain = np.einsum("ij,j", self._covariance, inputs.named)
        variance = noise + float(_sum(gain * inputs.named))
        if len(inputs.slots):
            slots, hashed = self._slots(inputs), self._hashed
            evidence = hashed.evidence.take(slots)
            hashed_gain = inputs.values / (evidence + 1)
            variance += float(_sum(hashed_gain * inputs.values))
            hashed.mean[slots] += hashed_gain * (error / variance)
            hashed.evidence[slots] = np.minimum(evidence + inputs.values**2 / noise, _MAX_EVIDENCE)
        change = gain * (error / variance)
        self._mean += change
        self._trend = _TREND_MEMORY * self._trend + change
        gain /= sqrt(variance)
        self._covariance -= gain[:, None] * gain

    def narrow(self, staying: list[int]) -> None:
        """Keep only these named inputs."""
        kept = [at for at in staying if at < len(self._mean)]
        self._mean, self._trend = self._mean[kept], self._trend[kept]
        self._covariance = np.ascontiguousarray(self._covariance[np.ix_(kept, kept)])

    def dump(self) -> stored.models.LinearOutput:
        upper_half = self._covariance[np.triu_indices(len(self._mean))]
        return stored.models.LinearOutput(
            mean=self._mean.tolist(),
            trend=self._trend.tolist(),
            covariance=upper_half.astype("<f8").tobytes(),
            conditions=stored.convert(self.conditions, stored.models.Conditions),
        )

    def load(self, state: stored.models.LinearOutput) -> None:
        self.conditions = stored.convert(state.conditions, _Conditions)
        self._mean, self._trend = np.array(state.mean), np.array(state.trend)
        self._covariance = np.empty((len(self._mean), len(self._mean)))
        rows, columns = np.triu_indices(len(self._mean))
        upper_half = np.frombuffer(state.covariance, "<f8")
        self._covariance[rows, columns] = self._covariance[columns, rows] = upper_half

    def _slots(self, inputs: Inputs) -> NDArray[np.intp]:
        return inputs.slots ^ self._index if self._index else inputs.slots

    def _widen(self, size: int) -> None:
        known = len(self._mean)
        if size > known:
            covariance = np.eye(size) * _PRIOR_VARIANCE
            covariance[:known, :known] = self._covariance
            self._mean, self._covariance = self.named_weights(size), covariance
            self._trend = np.pad(self._trend, (0, size - known))

    def _fade(self, share: float) -> None:
        """Grow a little less sure, but never less than at the start."""
        self._covariance *= 1 - share
        self._covariance.ravel()[:: len(self._mean) + 1] += share * _PRIOR_VARIANCE
