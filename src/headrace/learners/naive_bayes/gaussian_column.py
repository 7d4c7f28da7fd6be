"""The likelihoods of one number column: a Gaussian for each class."""

from collections.abc import Collection
from math import log, pi
from typing import Self

from headrace import stored
from headrace.learners.naive_bayes.robust_gaussian import RobustGaussian, pool
from headrace.learners.preprocessing.scaling import RESOLUTION
from headrace.learners.river_private import Gaussian, dump_native, load_native

_LOWEST = -1e250  # Log densities above this can be added up without overflow.
_NEAR_CONSTANT = (
    0.05  # A column has hardly varied if less than this share of its values were changes.
)
_FAR = 3.0  # In deviations.


class GaussianColumn:
    __slots__ = ("changes", "classes", "last", "overall")

    def __init__(self) -> None:
        self.classes: dict[str, RobustGaussian] = {}
        self.overall = pool(())
        """All classes together. It stands in for a class with no values or no variance."""
        self.last: float | None = None
        self.changes = 0
        """How many values differed from the one before."""

    def log_likelihoods(self, value: float, labels: Collection[str]) -> list[float] | None:
        """Give each class's log density, or None if the column has never varied."""
        classes, overall = self.classes, self.overall
        variance = overall.variance
        if not variance:
            return None
        if self.changes < _NEAR_CONSTANT * overall.n_samples:
            if not _varies(overall):
                return None
            if shares := self._log_shares(value, labels):
                return shares
        terms, rounding = [], (RESOLUTION * value) ** 2
        for label in labels:
            fit = classes[label].fit if label in classes else overall
            term = fit.log_pdf(value)
            if fit.variance <= rounding and not _varies(fit):
                # The longer a class has kept to one value, the narrower it is taken to be.
                count, step = fit.n_samples, value - fit.mean
                term = (log(count / (2 * pi)) - log(variance) - count * step * step / variance) / 2
            terms.append(term if term > _LOWEST else _LOWEST)
        return terms

    def _log_shares(self, value: float, labels: Collection[str]) -> list[float] | None:
        """For a near-constant column, use counts if the value is far from a class or one is flat.

        A class's share of values so far out is Cantelli's bound, which is exact for two values.
        It is smoothed towards the whole column's, by as many examples as hold one such value.
        """
        classes, overall = self.classes, self.overall
        z = (value - overall.mean) / overall.standard_deviation
        smoothing = 1 + min(z * z, overall.n_samples)
        terms, is_needed = [], False
        for label in labels:
            fit = classes[label].fit if label in classes else overall
            count, mean, deviation = fit.n_samples, fit.mean, fit.standard_deviation
            rounding = RESOLUTION * abs(mean)
            if deviation > rounding:
                z = (value - mean) / deviation
                alike, is_needed = count / (1 + z * z), is_needed or abs(z) > _FAR
            else:
                alike, is_needed = count * (abs(value - mean) <= 2 * rounding), True
            terms.append(log((alike + 1) / (count + smoothing)))
        return terms if is_needed else None

    def add(self, value: float, label: str) -> None:
        if self.last is not None and abs(value - self.last) > RESOLUTION * abs(value):
            self.changes += 1
        self.last = value
        gaussian = self.classes.get(label) or self.classes.setdefault(label, RobustGaussian())
        if gaussian.add(value):
            self.overall.update(value)
        else:
            self._pool()

    def remove(self, value: float, label: str) -> None:
        self.classes[label].remove(value)
        if not self.classes[label].count:
            del self.classes[label]
        self._pool()

    def drop(self, label: str) -> None:
        self.classes.pop(label, None)
        self._pool()

    def merge(self, gaussian: RobustGaussian, label: str) -> None:
        self.classes.setdefault(label, RobustGaussian()).merge(gaussian)
        self._pool()

    def _pool(self) -> None:
        self.overall = pool([gaussian.fit for gaussian in self.classes.values()])

    def dump(self) -> stored.models.GaussianColumn:
        classes = {label: gaussian.dump() for label, gaussian in self.classes.items()}
        return stored.models.GaussianColumn(
            classes, dump_native(self.overall), self.last, self.changes
        )

    @classmethod
    def restore(cls, state: stored.models.GaussianColumn) -> Self:
        column = cls()
        column.classes = {label: RobustGaussian.restore(g) for label, g in state.classes.items()}
        column.overall = load_native(Gaussian(), state.overall)
        column.last = state.last
        assumed = round(column.overall.n_samples) if _varies(column.overall) else 0
        column.changes = assumed if state.changes is None else state.changes
        return column


def _varies(fit: Gaussian) -> bool:
    return bool(fit.standard_deviation > RESOLUTION * abs(fit.mean))
