"""Online calibration of class probabilities."""

import math
from collections.abc import Sequence

from msgspec import Struct

from headrace.learners.softmax import softmax

_MEMORY = 0.999
_MIN_CURVATURE = 2.0
_MIN_SLOPE, _MAX_SLOPE = 0.01, 20.0
_MAX_GRADIENT = 3.0  # Bounds the effect of one wrong label.
_MAX_STEP = 0.2


class Calibrator(Struct):
    """Temperature scaling, fitted by one Newton step on the log loss of each example."""

    slope: float = 1.0
    curvature: float = _MIN_CURVATURE

    def proba(self, scores: Sequence[float]) -> list[float]:
        return softmax(scores, self.slope)

    def learn(self, scores: Sequence[float], proba: Sequence[float], truth: int) -> None:
        """Learn from the answer given to an example before the model learned it."""
        expected = square = 0.0
        for score, p in zip(scores, proba, strict=True):
            lead = score - scores[truth]
            expected += p * lead
            square += p * lead * lead
        # The step is taken in the slope's logarithm, which keeps the slope positive.
        gradient = max(-_MAX_GRADIENT, min(_MAX_GRADIENT, self.slope * expected))
        spread = min(self.slope**2 * (square - expected * expected), _MAX_GRADIENT**2)
        self.curvature = max(_MEMORY * self.curvature + spread, _MIN_CURVATURE)
        step = max(-_MAX_STEP, min(_MAX_STEP, gradient / self.curvature))
        self.slope = max(_MIN_SLOPE, min(_MAX_SLOPE, self.slope * math.exp(-step)))
