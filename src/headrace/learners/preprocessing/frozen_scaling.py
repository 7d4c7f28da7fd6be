"""A scaler frozen after warm-up, so that split thresholds stay valid."""

from typing import Generic, TypeVar

from msgspec import Struct

from headrace.learners.preprocessing.scaling import Scaler

ROUNDER = 2.0**29
"""Adding this and taking it away rounds to about seven decimals.

That removes the last bits, in which the same scaled value differs from one unit to another.
"""

_FINEST = 1e-3  # The running spread may be from this many units
_COARSEST = 1e6  # up to this many, before the frozen scale is stale.

S = TypeVar("S", bound=Scaler)


class FrozenScaler(Struct, Generic[S], gc=False):
    """Scales by a past mean and spread of `running`. Unlike a z-score, the result does not move."""

    running: S
    origin: float = 0.0
    unit: float = 0.0
    """Zero until two different values have been seen."""

    def transform(self, value: float) -> float:
        if not self.unit:
            return 0.0
        return (self.running.clip(value) - self.origin) / self.unit + ROUNDER - ROUNDER

    def inverse_transform(self, scaled: float) -> float:
        return self.origin + scaled * self.unit

    def is_stale(self) -> bool:
        """Tell whether the values have moved to another order of magnitude."""
        spread = self._spread()
        return not (
            _FINEST * self.unit <= spread <= _COARSEST * self.unit
            and abs(self.running.mean - self.origin) <= _COARSEST * spread
        )

    def freeze(self) -> None:
        spread = self._spread()
        # A constant stays the origin at its first change, which may be an outlier.
        if self.unit or not spread:
            self.origin = self.running.mean
        self.unit = spread

    def _spread(self) -> float:
        # The deviation alone fades away while a value stays the same.
        return max(self.running.deviation, self.running.spread)
