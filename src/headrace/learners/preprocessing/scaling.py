"""The level and spread of one quantity, whatever its units, its offset and its outliers."""

from math import hypot, isclose, sqrt

from msgspec import Struct

MAX_Z = 6.0
"""Z-scores are clipped to this size."""
REACH_IN_SPREADS = 20.0
"""A value within this many spreads of the median is plausible."""

RESOLUTION = 1e-14
"""Values that differ by less than this share of their size differ only by rounding."""

_MEMORY = 2_000  # The moments weigh about this many recent values.
_RECENT = 32  # Medians are taken over this many changes of value,
_REVIEW_EVERY = 16  # at this interval once there are enough.
_REACH_IN_DEVIATIONS = 8.0
_OUT_OF_SCALE = 100.0  # Moments this many times wider than recent values are in doubt,
_PATIENCE = 256  # and are dropped after at most this many changes.


class Scaler(Struct, gc=False):
    """A fading mean and deviation, of values that are first clipped to a plausible range.

    The range comes from the moments and from medians of recent values. Medians ignore an
    outlier even if it came first, and they notice a lasting change. They skip repeated values,
    so a column that is mostly zero still has a spread.

    >>> scaler = Scaler()
    >>> for value in [1e12, 10.0, 30.0, 10.0, 30.0]:
    ...     scaler.update(value)
    >>> round(scaler.scale(30.0), 6), scaler.scale(1e12), round(scaler.unscale(-1.0), 6)
    (1.0, 6.0, 10.0)
    """

    count: int = 0
    """Values behind the moments. It falls when they start afresh."""
    mean: float = 0.0
    deviation: float = 0.0
    recent: list[float] = []
    changes: int = 0
    median: float = 0.0
    spread: float = 0.0
    """The median distance of recent values from their median."""
    trusted_at: int = 0
    """The last change at which the moments agreed with recent values."""

    def update(self, value: float) -> None:
        if not self.deviation and self.recent and isclose(value, self.mean, rel_tol=RESOLUTION):
            value = self.mean  # Rounding does not make a constant vary.
        if not self.recent or value != self.recent[-1]:
            self.recent.append(value)
            self.changes += 1
            if self.changes < _RECENT or self.changes % _REVIEW_EVERY == 0:
                self._review()
        self._add(value if self._is_usual(value) else self.clip(value))

    def scale(self, value: float) -> float:
        """Give the clipped z-score, or 0 until two different values have been seen."""
        if not self.deviation:
            return 0.0
        z = (value - self.mean) / self.deviation
        return MAX_Z if z > MAX_Z else -MAX_Z if z < -MAX_Z else z

    def unscale(self, z: float) -> float:
        return self.mean + z * self.deviation

    def bounds(self) -> tuple[float, float]:
        """Give the range of plausible values."""
        by_moments = _REACH_IN_DEVIATIONS * self.deviation
        by_medians = REACH_IN_SPREADS * self.spread
        return (
            min(self.mean - by_moments, self.median - by_medians),
            max(self.mean + by_moments, self.median + by_medians),
        )

    def clip(self, value: float) -> float:
        low, high = self.bounds()
        return min(max(value, low), high)

    def _is_usual(self, value: float) -> bool:
        return abs(value - self.median) <= REACH_IN_SPREADS * self.spread

    def _add(self, value: float) -> None:
        self.count += 1
        share = 1 / self.count if self.count < _MEMORY else 1 / _MEMORY
        step = value - self.mean
        self.mean += share * step
        # No squares are taken, so tiny units do not underflow.
        self.deviation = sqrt(1 - share) * hypot(self.deviation, sqrt(share) * step)

    def _take_medians(self) -> None:
        del self.recent[:-_RECENT]
        ordered = sorted(self.recent)
        self.median = median = (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
        distances = sorted([abs(value - median) for value in ordered if value != median])
        self.spread = distances[(len(distances) - 1) // 2] if distances else 0.0

    def _review(self) -> None:
        self._take_medians()
        if self.count == self.changes - 1 < _RECENT:
            self._start_afresh()  # Every value is still at hand, to be judged with hindsight.
        elif max(self.deviation, abs(self.mean - self.median)) <= _OUT_OF_SCALE * self.spread:
            self.trusted_at = self.changes
        # Long-trusted moments outlast a quiet spell, such as a solar panel's night.
        elif self.changes - self.trusted_at >= min(self.trusted_at // 2, _PATIENCE):
            self._start_afresh()

    def _start_afresh(self) -> None:
        self.count, self.mean, self.deviation, self.trusted_at = 0, 0.0, 0.0, self.changes
        for value in self.recent[:-1]:  # `update` is about to add the last.
            if self._is_usual(value):
                self._add(value)
