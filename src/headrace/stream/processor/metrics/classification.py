"""Classification metrics, over a rolling window and in total."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from copy import copy
from operator import eq
from typing import Any, Self

import numpy as np

from headrace import stored
from headrace.stream.processor.metrics import roc_auc
from headrace.stream.processor.metrics.confusion import Cell, scores_of
from headrace.stream.processor.metrics.window import PredictionWindow
from headrace.stream.processor.records import ModelPrediction

_MAX_BUFFERED = 1_000
_MAX_BUFFERED_PROBABILITIES = 20_000


class ClassificationMetrics:
    """Memory is fixed by the window and the number of classes.

    Predictions are buffered and scored together, which is several times quicker and changes no
    bit. Only the step flushes the buffer: a reader works on a copy.
    """

    def __init__(self, window: int) -> None:
        self._window = window
        self._hits: deque[bool] = deque(maxlen=window)
        self._hit_count: int | None = None
        """Kept up only from when `selection_score` is asked for."""
        self._buffer: list[tuple[str, ModelPrediction, Any]] = []
        self._buffer_size = 1
        self._recent = PredictionWindow(window)
        self._cells: Counter[Cell] = Counter()
        self._loss = 0.0
        self._repeats = 0
        self._bins: dict[str, roc_auc.Bins] | None = {}
        """The margins of each true class, for as long as there are only two."""

    def update(self, truth: Any, prediction: ModelPrediction, last_label: Any) -> None:
        hit, hits = truth == prediction.value, self._hits
        if self._hit_count is not None:
            self._hit_count += hit - (len(hits) == self._window and hits[0])
        hits.append(hit)
        self._buffer.append((truth, prediction, last_label))
        if len(self._buffer) >= self._buffer_size:
            self.flush()

    def update_all(
        self, truths: list[Any], predictions: list[ModelPrediction], last_labels: list[Any]
    ) -> None:
        self._hits += map(eq, truths, [prediction.value for prediction in predictions])
        self._hit_count = None
        self._buffer += zip(truths, predictions, last_labels, strict=True)
        if len(self._buffer) >= self._buffer_size:
            self.flush()

    def selection_score(self) -> float:
        """Rolling accuracy, which picks the leader."""
        if self._hit_count is None:
            self._hit_count = sum(self._hits)
        return self._hit_count / len(self._hits) if self._hits else -math.inf

    def margins(self) -> list[tuple[str, float]]:
        """List the true class and the margin of each answer in the window."""
        recent = self._flushed()._recent.dump()
        answers = zip(recent.truths, recent.guesses, recent.margins, strict=True)
        return [(truth, margin) for truth, guess, margin in answers if guess is not None]

    def total(self) -> dict[str, Any]:
        flushed = self._flushed()
        bins = flushed._bins or {}
        auc = roc_auc.binned_auc(*bins.values()) if len(bins) == 2 else None
        return scores_of(flushed._cells, flushed._loss, flushed._repeats, auc)

    def rolling(self) -> dict[str, Any]:
        window = self._flushed()._recent
        recent = window.rows
        cells, auc = window.cells(recent), None
        if len({truth for truth, _ in cells}) == 2:
            is_first, margins = recent["truth"] == recent["truth"][0], recent["margin"]
            auc = roc_auc.exact_auc(margins[is_first], margins[~is_first])
        loss = float(recent["loss"].copy().sum())
        return scores_of(cells, loss, int(np.count_nonzero(recent["repeat"])), auc)

    def dump(self) -> stored.metrics.ClassificationMetrics:
        flushed = self._flushed()
        cells, bins = sorted(flushed._cells.items(), key=str), flushed._bins
        return stored.metrics.ClassificationMetrics(
            recent=flushed._recent.dump(),
            cells=[stored.metrics.Cell(truth, guess, count) for (truth, guess), count in cells],
            loss=flushed._loss,
            repeats=flushed._repeats,
            margins=None if bins is None else {name: each.tolist() for name, each in bins.items()},
        )

    def load(self, state: stored.metrics.ClassificationMetrics) -> None:
        self._recent.load(state.recent)
        self._hits.extend(map(eq, state.recent.truths, state.recent.guesses))
        self._cells = Counter({(cell.truth, cell.guess): cell.count for cell in state.cells})
        self._loss, self._repeats = state.loss, state.repeats
        if state.margins is None:
            self._bins = None
        else:
            self._bins = {name: np.array(bins, np.int64) for name, bins in state.margins.items()}

    @classmethod
    def pooled(cls, parts: Sequence[Self]) -> Self:
        """Score the events of several shards as one."""
        whole = cls(sum(part._window for part in parts))
        for part in map(cls._flushed, parts):
            whole._recent.absorb(part._recent)
            whole._hits += part._hits
            whole._cells.update(part._cells)
            whole._loss += part._loss
            whole._repeats += part._repeats
            if part._bins is None:
                whole._bins = None
            for name, bins in (part._bins or {}).items():
                if (pool := whole._bins_of(name)) is not None:
                    pool += bins
        return whole

    def _flushed(self) -> Self:
        if not self._buffer:
            return self
        flushed = copy(self)
        flushed._recent, flushed._cells = self._recent.copy(), self._cells.copy()
        flushed._bins = self._bins and {name: bins.copy() for name, bins in self._bins.items()}
        flushed.flush()
        return flushed

    def flush(self) -> None:
        """Score the buffered predictions. Only the step may call this."""
        if not (buffered := self._buffer):
            return
        self._buffer = []
        truths = [truth for truth, _, _ in buffered]
        rows = self._recent.add(
            truths, [prediction for _, prediction, _ in buffered], [last for _, _, last in buffered]
        )
        self._buffer_size = min(
            _MAX_BUFFERED, _MAX_BUFFERED_PROBABILITIES // len(self._recent.codes)
        )
        self._cells.update(self._recent.cells(rows))
        # One by one: the last bit of a pairwise sum would depend on where a batch ends.
        self._loss = float(np.append(self._loss, rows["loss"]).cumsum()[-1])
        self._repeats += int(np.count_nonzero(rows["repeat"]))
        for name in dict.fromkeys(truths):
            if (bins := self._bins_of(name)) is not None:
                roc_auc.count_into(bins, rows["margin"][rows["truth"] == self._recent.codes[name]])

    def _bins_of(self, truth: str) -> roc_auc.Bins | None:
        if self._bins is not None and truth not in self._bins:
            self._bins = self._bins | {truth: roc_auc.no_bins()} if len(self._bins) < 2 else None
        return None if self._bins is None else self._bins[truth]
