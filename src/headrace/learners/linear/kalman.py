"""One weighted sum of the inputs, fitted by a Kalman filter.

Named inputs have a full covariance, so one pass does about as well as a batch ridge regression.
Hashed inputs have a variance each. Nothing here calls BLAS, whose last bits depend on its threads.
"""

from math import sqrt

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.linear.encoding import LinearInputs, Vector
from headrace.learners.linear.hashed_weights import HashedWeights

_PRIOR_VARIANCE = 0.1
_MAX_EVIDENCE = 200.0  # A hashed weight never stops learning.
_NOISE_MEMORY = 500
_TREND_MEMORY = 0.8
_MIN_DRIFT, _MAX_DRIFT = 1e-7, 1e-2
_QUICKEN, _SLOW = 1.095, 0.895  # Their product is under 1, so drift dies away by chance alone.

_sum = np.add.reduce


class _Noise(Struct):
    """The filter's estimates of its measurement noise, and of its process noise, `drift`."""

    count: int = 5  # The first guess at the noise is worth this many errors.
    noise: float = 0.3
    drift: float = _MIN_DRIFT


class KalmanFilter:
    def __init__(self, hashed: HashedWeights, index: int, min_noise: float) -> None:
        self.estimates = _Noise()
        self._hashed, self._index, self._min_noise = hashed, index, min_noise
        self._mean = np.zeros(1)
        self._trend = np.zeros(1)  # A fading sum of the recent changes to the mean.
        self._covariance = np.full((1, 1), _PRIOR_VARIANCE)

    def score(self, inputs: LinearInputs) -> float:
        score = _sum(self._mean * inputs.named[: len(self._mean)])
        if len(inputs.slots):
            score += _sum(self.hashed_weights(inputs) * inputs.values)
        return float(score)

    def named_weights(self, size: int) -> Vector:
        return np.pad(self._mean, (0, size - len(self._mean)))

    def hashed_weights(self, inputs: LinearInputs) -> NDArray[np.float32]:
        return self._hashed.mean.take(self._slots(inputs))

    def correct(self, inputs: LinearInputs, error: float) -> None:
        """Move the score of `inputs` some way towards its present value plus `error`."""
        estimates = self.estimates
        estimates.count = min(estimates.count + 1, _NOISE_MEMORY)
        estimates.noise += (error * error - estimates.noise) / estimates.count
        if not error:
            return
        self._widen(len(inputs.named))
        # If the filter keeps up, its recent changes foretell an error's sign only half the time.
        factor = _QUICKEN if error * float(_sum(self._trend * inputs.named)) > 0 else _SLOW
        estimates.drift = drift = max(_MIN_DRIFT, min(_MAX_DRIFT, estimates.drift * factor))
        # The covariance decays towards the prior, so it never exceeds that.
        self._covariance *= 1 - drift
        self._covariance.ravel()[:: len(self._mean) + 1] += drift * _PRIOR_VARIANCE

        noise = max(estimates.noise, self._min_noise)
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

    def keep_inputs(self, staying: list[int]) -> None:
        kept = [at for at in staying if at < len(self._mean)]
        self._mean, self._trend = self._mean[kept], self._trend[kept]
        self._covariance = np.ascontiguousarray(self._covariance[np.ix_(kept, kept)])

    def dump(self) -> stored.models.KalmanFilter:
        upper_half = self._covariance[np.triu_indices(len(self._mean))]
        return stored.models.KalmanFilter(
            mean=self._mean.tolist(),
            trend=self._trend.tolist(),
            covariance=upper_half.astype("<f8").tobytes(),
            conditions=stored.convert(self.estimates, stored.models.Noise),
        )

    def load(self, state: stored.models.KalmanFilter) -> None:
        self.estimates = stored.convert(state.conditions, _Noise)
        self._mean, self._trend = np.array(state.mean), np.array(state.trend)
        self._covariance = np.empty((len(self._mean), len(self._mean)))
        rows, columns = np.triu_indices(len(self._mean))
        upper_half = np.frombuffer(state.covariance, "<f8")
        self._covariance[rows, columns] = self._covariance[columns, rows] = upper_half

    def _slots(self, inputs: LinearInputs) -> NDArray[np.intp]:
        return inputs.slots ^ self._index if self._index else inputs.slots

    def _widen(self, size: int) -> None:
        known = len(self._mean)
        if size > known:
            covariance = np.eye(size) * _PRIOR_VARIANCE
            covariance[:known, :known] = self._covariance
            self._mean, self._covariance = self.named_weights(size), covariance
            self._trend = np.pad(self._trend, (0, size - known))
