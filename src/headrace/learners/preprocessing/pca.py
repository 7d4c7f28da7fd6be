"""Incremental PCA, which replaces the number columns by their principal components."""

from collections.abc import Set
from typing import Any

import numpy as np

from headrace import stored
from headrace.learners.explanation import top_weights
from headrace.learners.model import MAX_MAGNITUDE, Features, Label, without
from headrace.learners.preprocessing.scaling import Scaler
from headrace.learners.preprocessing.subspace import Array, Subspace, pack, unpack

MAX_COLUMNS = 10_000

_WIDEST = 2.0  # Unscaled, a column counts as at most this many times as wide as the median one.
_LARGEST_BLOCK = 64
_LOADINGS_SHOWN = 100


class Projection:
    """Columns are read as clipped z-scores, then multiplied by their deviations unless `scaled`.

    An outlier thus has a bounded influence on the components, whenever it comes.
    """

    def __init__(self, count: int, scaled: bool) -> None:
        self._scaled = scaled
        digits = max(2, len(str(count)))
        self._names = [f"pc{number:0{digits}}" for number in range(1, count + 1)]
        self._scalers: dict[str, Scaler] = {}
        self._subspace = Subspace(count)
        self._widths: Array = np.zeros(0)
        self._block: list[Array] = []

    def transform(self, x: Features) -> Features:
        row = self._z_scores(x)[: len(self._widths)] * self._widths
        scores = (self._subspace.axes * row).sum(axis=1).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        numbers = dict(zip(self._names, scores.tolist(), strict=False))
        return Features(numbers, x.categories, x.texts)

    def learn(self, x: Features, y: Label | None) -> None:
        scalers = self._scalers
        for name, value in x.numbers.items():
            if name not in scalers and len(scalers) < MAX_COLUMNS:
                scalers[name] = Scaler()
            if scaler := scalers.get(name):
                scaler.update(value)
        if x.numbers:
            self._block.append(self._z_scores(x))
        if len(self._block) >= min(2 + self._subspace.count // 8, _LARGEST_BLOCK):
            self._learn_block()

    def retire(self, names: Set[str]) -> None:
        stays = np.array([name not in names for name in self._scalers], np.bool_)
        if stays.all():
            return
        self._scalers = without(self._scalers, names)
        self._block = [row[stays[: len(row)]] for row in self._block] if self._scalers else []
        self._subspace.narrow(stays[: len(self._widths)])
        self._widths = self._widths[stays[: len(self._widths)]]

    def dump(self) -> stored.steps.Projection:
        return stored.steps.Projection(
            scalers=stored.convert(self._scalers, dict[str, stored.statistics.Scaler]),
            subspace=self._subspace.dump(),
            widths=pack(self._widths),
            block=list(map(pack, self._block)),
        )

    def load(self, state: stored.steps.Projection) -> None:
        self._scalers = stored.convert(state.scalers, dict[str, Scaler])
        self._subspace.load(state.subspace)
        self._widths, self._block = unpack(state.widths), list(map(unpack, state.block))

    def describe(self) -> dict[str, Any]:
        components = {
            name: self._loadings(axis)
            for name, axis in zip(self._names, self._subspace.axes, strict=False)
        }
        shown = sorted({column for loadings in components.values() for column in loadings})
        widths = dict(zip(self._scalers, self._widths.tolist(), strict=False))
        return {
            "explained": self._subspace.explained(),
            "components": components,
            "centre": {name: self._scalers[name].mean for name in shown},
            "scale": {name: _ratio(self._scalers[name].deviation, widths[name]) for name in shown},
        }

    def _loadings(self, axis: Array) -> dict[str, float]:
        loadings = dict(zip(self._scalers, axis.tolist(), strict=False))
        if len(loadings) > _LOADINGS_SHOWN:
            return dict(top_weights(loadings, _LOADINGS_SHOWN))
        return loadings

    def _z_scores(self, x: Features) -> Array:
        numbers, scalers = x.numbers, self._scalers.items()
        return np.array([s.scale(numbers[name]) if name in numbers else 0.0 for name, s in scalers])

    def _learn_block(self) -> None:
        self._widths = self._current_widths()
        rows = np.zeros((len(self._block), len(self._widths)))
        for row, scores in zip(rows, self._block, strict=True):
            row[: len(scores)] = scores
        self._subspace.update(rows * (self._widths / (self._widths.max() or 1.0)))
        self._block = []

    def _current_widths(self) -> Array:
        deviations = np.array([scaler.deviation for scaler in self._scalers.values()])
        varying = np.sort(deviations[deviations > 0])
        if self._scaled or not len(varying):
            return (deviations > 0).astype(np.float64)
        return np.asarray(np.minimum(deviations, _WIDEST * varying[(len(varying) - 1) // 2]))


def _ratio(deviation: float, width: float) -> float:
    return min(deviation / width, MAX_MAGNITUDE) if deviation and width else 1.0
