"""A classifier's latest predictions with their losses, held in one array."""

from collections import Counter
from collections.abc import Sequence
from math import log, log2
from operator import eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace import stored
from headrace.stream.processor.metrics.confusion import Cell
from headrace.stream.processor.metrics.roc_auc import ODDS_FLOOR
from headrace.stream.processor.records import ModelPrediction

Rows = NDArray[np.void]

_ROW = np.dtype(
    [("truth", "i8"), ("guess", "i8"), ("loss", "f8"), ("margin", "f8"), ("repeat", "i8")]
)
_LOG_OF_2 = log(2)
_MAX_LOSS = 52 * _LOG_OF_2


class _Codes(dict[str | None, int]):
    """A label encoder: classes are numbered as they come."""

    def __missing__(self, name: str | None) -> int:
        return self.setdefault(name, len(self))

    def of(self, names: Sequence[Any]) -> NDArray[np.int64]:
        return np.fromiter(map(self.__getitem__, names), np.int64, len(names))


class PredictionWindow:
    def __init__(self, window: int) -> None:
        self.rows: Rows = np.empty(0, _ROW)
        self.codes = _Codes()
        self._window = window

    def add(
        self, truths: list[str], predictions: list[ModelPrediction], last_labels: list[Any]
    ) -> Rows:
        """Add predictions, and give all their rows, even those that fall out of the window."""
        rows = np.empty(len(truths), _ROW)
        rows["truth"] = self.codes.of(truths)
        rows["guess"] = self.codes.of([prediction.value for prediction in predictions])
        rows["repeat"] = np.frombuffer(bytes(map(eq, truths, last_labels)), np.bool_)
        right, wrong = map(_logs, _probabilities(truths, predictions))
        rows["loss"], rows["margin"] = np.minimum(0.0 - right, _MAX_LOSS), right - wrong
        self._append(rows)
        return rows

    def cells(self, rows: Rows) -> Counter[Cell]:
        names: list[Any] = list(self.codes)
        size = len(names)
        pairs, counts = np.unique(rows["truth"] * size + rows["guess"], return_counts=True)
        cells: Counter[Cell] = Counter()
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            cells[names[pair // size], names[pair % size]] = count
        return cells

    def dump(self) -> stored.metrics.PredictionWindow:
        names: list[Any] = list(self.codes)
        return stored.metrics.PredictionWindow(
            truths=[names[code] for code in self.rows["truth"].tolist()],
            guesses=[names[code] for code in self.rows["guess"].tolist()],
            losses=self.rows["loss"].tolist(),
            margins=self.rows["margin"].tolist(),
            repeats=self.rows["repeat"].astype(bool).tolist(),
        )

    def load(self, state: stored.metrics.PredictionWindow) -> None:
        rows = np.empty(len(state.truths), _ROW)
        rows["truth"], rows["guess"] = self.codes.of(state.truths), self.codes.of(state.guesses)
        rows["loss"], rows["margin"], rows["repeat"] = state.losses, state.margins, state.repeats
        self._append(rows)

    def copy(self) -> "PredictionWindow":
        twin = PredictionWindow(self._window)
        twin.rows, twin.codes = self.rows, _Codes(self.codes)  # Rows are replaced, never changed.
        return twin

    def absorb(self, other: "PredictionWindow") -> None:
        rows, recoded = other.rows.copy(), self.codes.of(list(other.codes))
        rows["truth"], rows["guess"] = recoded[rows["truth"]], recoded[rows["guess"]]
        self._append(rows)

    def _append(self, rows: Rows) -> None:
        # Joined as bytes, since NumPy copies records a field at a time.
        joined = np.concatenate([self.rows.view(np.uint8), rows.view(np.uint8)])
        self.rows = joined.view(_ROW)[-self._window :]


def _probabilities(
    truths: list[str], predictions: list[ModelPrediction]
) -> tuple[list[float], list[float]]:
    """Give the probabilities for the truth and against it. An abstention costs nothing here."""
    right, wrong = [], []
    for truth, prediction in zip(truths, predictions, strict=True):
        if not (proba := prediction.proba):
            own = others = 1.0
        elif (own := proba.get(truth, 0.0)) and len(proba) == 2:
            # Near certainty, 1 - own has lost the digits that the other class still has.
            first, second = proba.values()
            others = second if own == first else first
        else:
            others = 1.0 - own if own < 1.0 else 0.0
        right.append(own + ODDS_FLOOR)
        wrong.append(others + ODDS_FLOOR)
    return right, wrong


def _logs(values: list[float]) -> NDArray[np.float64]:
    # NumPy's own logarithms differ in the last bit from one processor to the next.
    # Of the standard library's, `log2` is the quickest to call.
    return np.fromiter(map(log2, values), np.float64, len(values)) * _LOG_OF_2
