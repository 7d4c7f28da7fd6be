"""A column's R²: the share of the target's variance that it explains, by groups or by a line.

The target is a vector with one entry set: a one-hot class, or a number's z-score.
So one formula serves both tasks, and its scores for numbers and categories can be compared.
"""

from bisect import bisect
from math import fsum, sqrt

from msgspec import Struct, field

from headrace.learners.preprocessing.scaling import Scaler
from headrace.learners.text.terms import entry_size, shorten

MAX_GROUPS = 256
"""Further values of a category share one group."""

_BAND_EDGES = (-1.5, -0.75, 0.0, 0.75, 1.5)  # In deviations.
_FADED = 0.2  # A group with less weight is forgotten.
_MISSED = 50  # A column has vanished once it has been absent for this many of its usual gaps.
_ROUNDING = 1e-9


class _TargetSums(Struct):
    weight: float = 0.0
    target: dict[str, float] = {}

    def add(self, weight: float, entry: str, amount: float) -> None:
        self.weight += weight
        self.target[entry] = self.target.get(entry, 0.0) + weight * amount

    def halve(self) -> None:
        self.weight /= 2
        self.target = {entry: total / 2 for entry, total in self.target.items()}

    def squares(self) -> float:
        """Give the sum of squares that the mean accounts for."""
        return fsum([total * total for total in self.target.values()]) / self.weight


class Relevance(Struct):
    since: float
    """The stream's weight when the column first came."""
    until: float = 0.0
    """The stream's weight after the column last came."""
    rows: _TargetSums = field(default_factory=_TargetSums)
    target_squares: float = 0.0
    groups: dict[str, _TargetSums] = {}
    """By category value, or by band of a number, which shows a relation that is not a line."""
    scaler: Scaler = field(default_factory=Scaler)
    line: _TargetSums = field(default_factory=_TargetSums)
    """Weighted by a number's z-score."""
    line_squares: float = 0.0

    def add_number(self, value: float, entry: str, amount: float) -> None:
        self.scaler.update(value)
        z = self.scaler.scale(value)
        self.line.add(z, entry, amount)
        self.line_squares += z * z
        self._add(str(bisect(_BAND_EDGES, z + _ROUNDING)), entry, amount)

    def add_category(self, value: str, entry: str, amount: float) -> None:
        group = shorten(value)
        has_room = group in self.groups or len(self.groups) < MAX_GROUPS
        self._add(group if has_room else "", entry, amount)

    def has_vanished(self, stream_weight: float) -> bool:
        """Judge an absence by how often the column came, so that a sparse one gets longer."""
        return (stream_weight - self.until) * self.rows.weight > _MISSED * (self.until - self.since)

    def score(self, stream_weight: float) -> float:
        """Give the share explained beyond chance, where a missing value explains nothing."""
        count = self.rows.weight
        variation = self.target_squares - self.rows.squares() if count > 2 else 0.0
        is_flat = variation <= _ROUNDING * count or len(self.groups) < 2
        if is_flat or self.has_vanished(stream_weight):
            return -1.0
        between = fsum([group.squares() for group in self.groups.values()]) - self.rows.squares()
        share = max(
            between / variation - _chance(len(self.groups) - 1, count),
            self._along_line() / variation - _chance(1, count),
        )
        return share * count / (stream_weight - self.since) if share > 0 else max(share, -1.0)

    def halve(self) -> None:
        self.since /= 2
        self.until /= 2
        self.target_squares /= 2
        self.line_squares /= 2
        for sums in (self.rows, self.line, *self.groups.values()):
            sums.halve()
        self.groups = {name: sums for name, sums in self.groups.items() if sums.weight > _FADED}

    def size(self) -> int:
        count = sum(len(sums.target) for sums in (self.rows, self.line, *self.groups.values()))
        return count * max(map(entry_size, self.rows.target), default=1)

    def _add(self, group: str, entry: str, amount: float) -> None:
        self.rows.add(1.0, entry, amount)
        self.target_squares += amount * amount
        if group not in self.groups:
            self.groups[group] = _TargetSums()
        self.groups[group].add(1.0, entry, amount)

    def _along_line(self) -> float:
        mean = self.line.weight / self.rows.weight
        variation = self.line_squares - mean * self.line.weight
        if variation <= _ROUNDING * self.rows.weight:
            return 0.0
        products = [self.line.target.get(e, 0.0) - mean * t for e, t in self.rows.target.items()]
        return fsum([product * product for product in products]) / variation


def _chance(freedom: int, count: float) -> float:
    """Give what an unrelated column explains: the mean, and two standard errors."""
    return (freedom + 2 * sqrt(2 * freedom)) / (count - 1)
