"""Scores of a classifier, over a rolling window and in total."""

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

_MAX_UNGRADED = 1_000
_MAX_UNGRADED_PROBABILITIES = 20_000


class ClassificationMetrics:
    """Memory is fixed by the window and the number of classes.

    Answers wait to be graded together, which is several times quicker and changes no bit. Only
    the step grades them for good: a reader works on a copy.
    """

    def __init__(self, window: int) -> None:
        self._window = window
        self._hits: deque[bool] = deque(maxlen=window)
        self._hit_count: int | None = None
        """Kept up only from when `selection_score` is asked for."""
        self._ungraded: list[tuple[str, ModelPrediction, Any]] = []
        self._room = 1
        self._recent = PredictionWindow(window)
        self._cells: Counter[Cell] = Counter()
        self._loss = 0.0
        self._repeats = 0
        self._bins: dict[str, roc_auc.Bins] | None = {}
        """The margins of each true class, for as long as there are only two."""

    def update(self, truth: Any, vote: ModelPrediction, last_label: Any) -> None:
        hit, hits = truth == vote.value, self._hits
        if self._hit_count is not None:
            self._hit_count += hit - (len(hits) == self._window and hits[0])
        hits.append(hit)
        self._ungraded.append((truth, vote, last_label))
        if len(self._ungraded) >= self._room:
            self.catch_up()

    def update_all(
        self, truths: list[Any], votes: list[ModelPrediction], last_labels: list[Any]
    ) -> None:
        self._hits += map(eq, truths, [vote.value for vote in votes])
        self._hit_count = None
        self._ungraded += zip(truths, votes, last_labels, strict=True)
        if len(self._ungraded) >= self._room:
            self.catch_up()

    def selection_score(self) -> float:
        """Rolling accuracy, which picks the leader."""
        if self._hit_count is None:
            self._hit_count = sum(self._hits)
        return self._hit_count / len(self._hits) if self._hits else -math.inf

    def margins(self) -> list[tuple[str, float]]:
        """List the true class and the margin of each answer in the window."""
        recent = self._graded()._recent.dump()
        answers = zip(recent.truths, recent.guesses, recent.margins, strict=True)
        return [(truth, margin) for truth, guess, margin in answers if guess is not None]

    def total(self) -> dict[str, Any]:
        graded = self._graded()
        bins = graded._bins or {}
        auc = roc_auc.binned_auc(*bins.values()) if len(bins) == 2 else None
        return scores_of(graded._cells, graded._loss, graded._repeats, auc)

    def rolling(self) -> dict[str, Any]:
        window = self._graded()._recent
        recent = window.rows
        cells, auc = window.cells(recent), None
        if len({truth for truth, _ in cells}) == 2:
            is_first, margins = recent["truth"] == recent["truth"][0], recent["margin"]
            auc = roc_auc.exact_auc(margins[is_first], margins[~is_first])
        loss = float(recent["loss"].copy().sum())
        return scores_of(cells, loss, int(np.count_nonzero(recent["repeat"])), auc)

    def dump(self) -> stored.metrics.ClassificationMetrics:
        graded = self._graded()
        cells, bins = sorted(graded._cells.items(), key=str), graded._bins
        return stored.metrics.ClassificationMetrics(
            recent=graded._recent.dump(),
            cells=[stored.metrics.Cell(truth, guess, count) for (truth, guess), count in cells],
            loss=graded._loss,
            repeats=graded._repeats,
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
        for part in map(cls._graded, parts):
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

    def _graded(self) -> Self:
        if not self._ungraded:
            return self
        graded = copy(self)
        graded._recent, graded._cells = self._recent.copy(), self._cells.copy()
        graded._bins = self._bins and {name: bins.copy() for name, bins in self._bins.items()}
        graded.catch_up()
        return graded

    def catch_up(self) -> None:
        """Grade the answers that wait. This is for the step alone."""
        if not (ungraded := self._ungraded):
            return
        self._ungraded = []
        truths = [truth for truth, _, _ in ungraded]
        rows = self._recent.add(
            truths, [vote for _, vote, _ in ungraded], [last for _, _, last in ungraded]
        )
        self._room = min(_MAX_UNGRADED, _MAX_UNGRADED_PROBABILITIES // len(self._recent.codes))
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
