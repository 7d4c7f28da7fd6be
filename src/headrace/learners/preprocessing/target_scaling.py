"""A regression target's scale, which takes in a far level once that level recurs."""

from collections import Counter

from msgspec import field

from headrace.learners.preprocessing.frozen_scaling import FrozenScaler
from headrace.learners.preprocessing.scaling import REACH_IN_SPREADS, Scaler

_MEMORY = 2_000  # Strays are remembered for this many changes of value,
_MAX_STRAYS = 64  # and only the latest.
_RECURRING = 5  # So many different strays make a level.
_COMMON = 1 / 20  # One exact value does if it has this share of the changes,
_SENTINEL = 1e6  # unless it is this many spreads away.
_HEADROOM = 2.0  # The range reaches this many times as far as the level.


class TargetScaler(Scaler):
    """Medians take a minority for outliers, but in claims or sales it is what matters most.

    >>> scaler = TargetScaler()
    >>> for i in range(200):
    ...     scaler.update(10_000.0 + i if i % 10 == 9 else 10.0 + i % 3)
    >>> scaler.clip(10_000.0), scaler.clip(1e12) < 30_000
    (10000.0, True)
    """

    strays: list[tuple[int, float]] = field(default_factory=list)
    """Values far from the median, each with the change that brought it."""
    straying: bool = False
    own_spread: float = 0.0
    """The spread of recent values while `spread` is widened for a level, and otherwise zero."""

    def update(self, value: float) -> None:
        far = 0 < REACH_IN_SPREADS * (self.own_spread or self.spread) < abs(value - self.median)
        if far and not self.straying:  # A run of them is one mishap.
            self.strays.append((self.changes, value))
            del self.strays[:-_MAX_STRAYS]
        self.straying = far
        Scaler.update(self, value)

    def score(self, value: float) -> float:
        """Give the z-score to learn. That of a rare level is beyond the usual limit."""
        if self.own_spread and self.deviation:
            return (self.clip(value) - self.mean) / self.deviation
        return self.scale(value)

    def _take_medians(self) -> None:
        super()._take_medians()
        while self.strays and self.changes - self.strays[0][0] >= _MEMORY:
            del self.strays[0]
        self.own_spread = 0.0
        if len(self.strays) >= _RECURRING:
            level = self._distance_of_level()
            if level > REACH_IN_SPREADS * self.spread:
                self.own_spread, self.spread = self.spread, _HEADROOM * level / REACH_IN_SPREADS

    def _distance_of_level(self) -> float:
        """Tell how far from the median strays recur. A code for "unknown" is not a level."""
        counts = Counter(abs(value - self.median) for _, value in self.strays)
        since = self.strays[0][0] if len(self.strays) == _MAX_STRAYS else 0
        common = max(_COMMON * min(self.changes - since, _MEMORY), 2 * _RECURRING)
        for rank, distance in enumerate(sorted(counts, reverse=True), 1):
            is_common = counts[distance] >= common and distance < _SENTINEL * self.spread
            if is_common or rank == _RECURRING:
                return distance
        return 0.0


class FrozenTargetScaler(FrozenScaler):
    scaler: TargetScaler = field(default_factory=TargetScaler)
