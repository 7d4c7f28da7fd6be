"""One number column as naive Bayes sees it: a Gaussian for each class."""

from collections.abc import Collection
from math import log, pi
from typing import Self

from msgspec import Struct

from headrace.learners.river_hooks import native_bytes, restore_gaussian
from headrace.learners.robust_gaussian import GaussianState, RobustGaussian, pool

_LOWEST = -1e250  # Log densities above this can be added up without overflow.


class ColumnState(Struct, array_like=True):
    classes: dict[str, GaussianState]
    overall: bytes


class GaussianColumn:
    __slots__ = ("classes", "overall")

    def __init__(self) -> None:
        self.classes: dict[str, RobustGaussian] = {}
        self.overall = pool(())
        """All classes together. It stands in for what a class lacks: values, or any spread."""

    def log_likelihoods(self, value: float, labels: Collection[str]) -> list[float] | None:
        """Give each class's log density, or None if the column has never varied."""
        classes, overall = self.classes, self.overall
        variance = overall.variance
        if not variance:
            return None
        terms = []
        for label in labels:
            fit = classes[label].fit if label in classes else overall
            term = fit.log_pdf(value)
            if not term > _LOWEST and not fit.variance:
                # The longer a class has kept to one value, the narrower it is taken to be.
                count, step = fit.n_samples, value - fit.mean
                term = (log(count / (2 * pi)) - log(variance) - count * step * step / variance) / 2
            terms.append(term if term > _LOWEST else _LOWEST)
        return terms

    def add(self, value: float, label: str) -> None:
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

    def dump(self) -> ColumnState:
        classes = {label: gaussian.dump() for label, gaussian in self.classes.items()}
        return ColumnState(classes, native_bytes(self.overall))

    @classmethod
    def restore(cls, state: ColumnState) -> Self:
        column = cls()
        column.classes = {label: RobustGaussian.restore(g) for label, g in state.classes.items()}
        column.overall = restore_gaussian(state.overall)
        return column
