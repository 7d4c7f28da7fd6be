"""Online standard scalers, for features and for targets, that are robust to outliers."""

from collections import Counter
from math import hypot, isclose, sqrt

from msgspec import Struct

MAX_Z = 6.0
"""Z-scores are clipped to this size."""
RESOLUTION = 1e-14
"""Values that differ by less than this share of their size differ only by rounding."""

_MEMORY = 2_000  # The moments, and a target's outliers, cover about this many recent values.
_RECENT = 32  # Medians are taken over this many changes of value,
_REVIEW_EVERY = 16  # at this interval once there are enough.
_MAX_SPREADS = 20.0  # A value is an inlier within this many spreads of the median,
_MAX_DEVIATIONS = 8.0  # or this many deviations of the mean.
_OUT_OF_SCALE = 100.0  # Moments this many times wider than recent values are suspect,
_PATIENCE = 256  # and are reset after at most this many changes.

_MAX_OUTLIERS = 64
_RECURRING = 5  # This many different outliers are a second mode of the target.
_COMMON = 1 / 20  # So is one exact value that has this share of the changes,
_SENTINEL = 1e6  # unless it is this many spreads away.
_HEADROOM = 2.0  # The range of inliers then reaches this many times as far as the mode.


class Scaler(Struct, gc=False):
    """An exponentially weighted mean and deviation, of values clipped to the range of inliers.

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
    """Values behind the moments. It falls when they are reset."""
    mean: float = 0.0
    deviation: float = 0.0
    recent: list[float] = []
    changes: int = 0
    median: float = 0.0
    spread: float = 0.0
    """The median absolute deviation of recent values."""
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
        self._add(value if self._is_near_median(value) else self.clip(value))

    def scale(self, value: float) -> float:
        """Give the clipped z-score, or 0 until two different values have been seen."""
        if not self.deviation:
            return 0.0
        z = (value - self.mean) / self.deviation
        return MAX_Z if z > MAX_Z else -MAX_Z if z < -MAX_Z else z

    def unscale(self, z: float) -> float:
        return self.mean + z * self.deviation

    def bounds(self) -> tuple[float, float]:
        """Give the range of inliers."""
        by_moments = _MAX_DEVIATIONS * self.deviation
        by_medians = _MAX_SPREADS * self.spread
        return (
            min(self.mean - by_moments, self.median - by_medians),
            max(self.mean + by_moments, self.median + by_medians),
        )

    def clip(self, value: float) -> float:
        low, high = self.bounds()
        return min(max(value, low), high)

    def _is_near_median(self, value: float) -> bool:
        return abs(value - self.median) <= _MAX_SPREADS * self.spread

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
            self._reset()  # Every value is still at hand, so early outliers can be left out.
        elif max(self.deviation, abs(self.mean - self.median)) <= _OUT_OF_SCALE * self.spread:
            self.trusted_at = self.changes
        # Moments that have long agreed outlast a quiet spell, such as a solar panel's night.
        elif self.changes - self.trusted_at >= min(self.trusted_at // 2, _PATIENCE):
            self._reset()

    def _reset(self) -> None:
        self.count, self.mean, self.deviation, self.trusted_at = 0, 0.0, 0.0, self.changes
        for value in self.recent[:-1]:  # `update` is about to add the last.
            if self._is_near_median(value):
                self._add(value)


class TargetScaler(Scaler):
    """A `Scaler` that widens its range for outliers that recur.

    Medians treat a distant minority as outliers, but in claims or sales it matters most.

    >>> scaler = TargetScaler()
    >>> for i in range(200):
    ...     scaler.update(10_000.0 + i if i % 10 == 9 else 10.0 + i % 3)
    >>> scaler.clip(10_000.0), scaler.clip(1e12) < 30_000
    (10000.0, True)
    """

    outliers: list[tuple[int, float]] = []
    """Values far from the median, each with what `changes` was when it came."""
    last_was_outlier: bool = False
    own_spread: float = 0.0
    """The spread of recent values while `spread` is widened for a second mode, or else zero."""

    def update(self, value: float) -> None:
        far = 0 < _MAX_SPREADS * (self.own_spread or self.spread) < abs(value - self.median)
        if far and not self.last_was_outlier:  # A run of them counts once.
            self.outliers.append((self.changes, value))
            del self.outliers[:-_MAX_OUTLIERS]
        self.last_was_outlier = far
        Scaler.update(self, value)

    def score(self, value: float) -> float:
        """Give the z-score to learn. That of a rare second mode may exceed `MAX_Z`."""
        if self.own_spread and self.deviation:
            return (self.clip(value) - self.mean) / self.deviation
        return self.scale(value)

    def _take_medians(self) -> None:
        super()._take_medians()
        while self.outliers and self.changes - self.outliers[0][0] >= _MEMORY:
            del self.outliers[0]
        self.own_spread = 0.0
        if len(self.outliers) >= _RECURRING:
            mode = self._mode_distance()
            if mode > _MAX_SPREADS * self.spread:
                self.own_spread, self.spread = self.spread, _HEADROOM * mode / _MAX_SPREADS

    def _mode_distance(self) -> float:
        """Give the distance at which outliers recur. A code for "unknown" is not a mode."""
        counts = Counter(abs(value - self.median) for _, value in self.outliers)
        since = self.outliers[0][0] if len(self.outliers) == _MAX_OUTLIERS else 0
        common = max(_COMMON * min(self.changes - since, _MEMORY), 2 * _RECURRING)
        for rank, distance in enumerate(sorted(counts, reverse=True), 1):
            is_common = counts[distance] >= common and distance < _SENTINEL * self.spread
            if is_common or rank == _RECURRING:
                return distance
        return 0.0
