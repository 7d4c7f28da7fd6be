"""A fixed ruler for one quantity, so that a threshold learned on it keeps its meaning."""

from msgspec import Struct, field

from headrace.learners.preprocessing.scaling import Scaler

ROUNDER = 2.0**29
"""Adding this and taking it away rounds to about seven decimals.

That removes the last bits, in which the same reading differs from one unit to another.
"""

_FINEST = 1e-3  # A quantity's spread may be this many units,
_COARSEST = 1e6  # up to this many, before the ruler is replaced.


class FrozenScaler(Struct, gc=False):
    """Reads values as units from an origin. Unlike a z-score, a reading does not drift."""

    scaler: Scaler = field(default_factory=Scaler)
    origin: float = 0.0
    unit: float = 0.0
    """Zero until two different values have been seen."""

    def read(self, value: float) -> float:
        if not self.unit:
            return 0.0
        return (self.scaler.clip(value) - self.origin) / self.unit + ROUNDER - ROUNDER

    def value(self, reading: float) -> float:
        return self.origin + reading * self.unit

    def fits(self) -> bool:
        """Tell whether the ruler still suits the values that the scaler has seen."""
        size = self._size()
        return (
            _FINEST * self.unit <= size <= _COARSEST * self.unit
            and abs(self.scaler.mean - self.origin) <= _COARSEST * size
        )

    def calibrate(self) -> None:
        size = self._size()
        # A constant stays the origin at its first change, and reads true if that was an outlier.
        if self.unit or not size:
            self.origin = self.scaler.mean
        self.unit = size

    def _size(self) -> float:
        # The deviation alone fades away while a value stays the same.
        return max(self.scaler.deviation, self.scaler.spread)
