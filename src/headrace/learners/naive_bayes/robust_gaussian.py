"""The exact mean and variance of one column in one class, with outliers left out."""

from bisect import insort
from collections.abc import Iterable
from math import inf
from statistics import median
from typing import Self

from headrace import stored
from headrace.learners.river_private import Gaussian, dump_native, load_native

_HELD = 4  # Extreme values held at each end.
_OUTLIER_RATIO = 100.0  # An outlier is this many times further out than the next value in.
_REGIME_SHARE = 0.1  # Outliers that make up this share of all values are a change of regime.


class RobustGaussian:
    """An outlier cannot be taken out of a sum of squares again, so it must not get in.

    The most extreme values are held apart and tested again as more arrive. It thus makes no
    difference whether an outlier comes first or last.

    >>> gaussian = RobustGaussian()
    >>> for value in [1e12, 1.0, 2.0, 3.0]:
    ...     _ = gaussian.add(value)
    >>> gaussian.fit.mean, gaussian.count
    (2.0, 4)
    """

    __slots__ = ("_high", "_low", "_radius", "body", "extremes", "fit", "outliers")

    def __init__(self) -> None:
        self.extremes: list[float] = []
        self.body = pool(())
        self.outliers = pool(())
        """Outliers that no longer fit in `extremes`."""
        self.fit = pool(())
        """The body and those extremes that are not outliers."""
        self._radius = 0.0  # Values this far from the centre are known to be inliers.
        self._low, self._high = inf, -inf  # Values in this range go straight to the body.

    @property
    def count(self) -> int:
        return round(self.body.n_samples + self.outliers.n_samples) + len(self.extremes)

    def add(self, value: float) -> bool:
        """Tell whether the value simply joined `fit`, with no outlier tested again."""
        if self._low <= value <= self._high:
            self.body.update(value)
            self.fit.update(value)
            return True
        insort(self.extremes, value)
        self._refit()
        return False

    def remove(self, value: float) -> None:
        centre, reach = self._inlier_range()
        if value in self.extremes:
            self.extremes.remove(value)
        elif abs(value - centre) > reach:
            # With no outliers it was never added: it came before its column was admitted.
            self.outliers = _without(self.outliers, value)
        else:
            self.body = _without(self.body, value)
        self._refit()

    def merge(self, other: Self) -> None:
        self.body = pool([self.body, other.body])
        self.outliers = pool([self.outliers, other.outliers])
        self._radius = max(self._radius, other._radius)
        self.extremes = sorted(self.extremes + other.extremes)
        self._refit()

    def _refit(self) -> None:
        centre, reach = self._inlier_range()
        while len(self.extremes) > 2 * _HELD:
            value = self.extremes.pop(_HELD)
            if abs(value - centre) <= reach:
                self.body.update(value)
                self._radius = max(self._radius, abs(value - centre))
            else:
                self.outliers.update(value)
        if self.outliers.n_samples > max(
            len(self.extremes) // 2, _REGIME_SHARE * self.body.n_samples
        ):
            self.body, self.outliers = pool([self.body, self.outliers]), pool(())
            centre, reach = self._inlier_range()
        self.fit = pool([self.body])
        for value in self.extremes:
            if abs(value - centre) <= reach:
                self.fit.update(value)
        self._set_fast_range(centre, reach)

    def _set_fast_range(self, centre: float, reach: float) -> None:
        if len(self.extremes) < 2 * _HELD:
            self._low, self._high = inf, -inf
            return
        low, high = self.extremes[_HELD - 1 : _HELD + 1]
        self._low, self._high = max(low, centre - reach), min(high, centre + reach)
        inliers = [abs(edge - centre) for edge in (low, high) if abs(edge - centre) <= reach]
        self._radius = max([self._radius, *inliers])

    def _inlier_range(self) -> tuple[float, float]:
        """Give a centre, and the distance from it beyond which values are outliers."""
        if not self.extremes:
            return 0.0, inf
        centre = self.body.mean if self.body.n_samples else median(self.extremes)
        distances = sorted([abs(value - centre) for value in self.extremes])
        radius = max(self._radius, self.body.standard_deviation)
        if self.body.n_samples < 2 * _HELD:  # Too few to go by, so trust the nearer half as well.
            radius = max(radius, distances[min((len(distances) - 1) // 2, _HELD - 1)])
        if not radius and self.body.n_samples and not any(distances[:-1]):
            return centre, 0.0  # One exception to a constant is no measure of spread.
        for distance in distances:
            if radius and distance > _OUTLIER_RATIO * radius:
                break
            radius = max(radius, distance)
        return centre, _OUTLIER_RATIO * radius

    def describe(self) -> dict[str, float]:
        used = round(self.fit.n_samples)
        return {
            "mean": self.fit.mean,
            "deviation": self.fit.standard_deviation,
            "count": used,
            "outliers": self.count - used,
        }

    def dump(self) -> stored.models.Gaussian:
        body, outliers, fit = map(dump_native, (self.body, self.outliers, self.fit))
        return stored.models.Gaussian(
            list(self.extremes), body, outliers, fit, self._radius, self._low, self._high
        )

    @classmethod
    def restore(cls, state: stored.models.Gaussian) -> Self:
        gaussian = cls()
        gaussian.extremes = list(state.extremes)
        gaussian.body = load_native(Gaussian(), state.body)
        gaussian.outliers = load_native(Gaussian(), state.outliers)
        gaussian.fit = load_native(Gaussian(), state.fit)
        gaussian._radius, gaussian._low, gaussian._high = state.radius, state.low, state.high
        return gaussian


def pool(parts: Iterable[Gaussian]) -> Gaussian:
    """Give the moments of all the parts' values. Equal values keep a variance of exactly zero."""
    count = mean = squares = 0.0
    for part in parts:
        if size := part.n_samples:
            step, share = part.mean - mean, size / (count + size)
            squares += size * part.variance + step * step * count * share
            mean += step * share
            count += size
    return Gaussian(0, count, mean, squares / count if count else 0.0)


def _without(gaussian: Gaussian, value: float) -> Gaussian:
    count = gaussian.n_samples - 1
    if count < 1:
        return pool(())
    step = value - gaussian.mean
    before = gaussian.variance * (count + 1)
    squares = before - step * step * (count + 1) / count
    variance = squares / count if squares > 1e-12 * before else 0.0  # Any less is rounding.
    return Gaussian(0, count, gaussian.mean - step / count, variance)
