"""Online feature selection: keep the k columns that explain most of the target's variance."""

from collections.abc import Set
from math import sqrt
from typing import Any

from headrace import stored
from headrace.learners.model import Features, Label, without
from headrace.learners.preprocessing.relevance import Relevance
from headrace.learners.preprocessing.scaling import Scaler

MAX_COLUMNS = 10_000
MAX_SUMS = 1_000_000
"""With more sums than this, the weakest columns start afresh."""

_MEMORY = 4_000  # At this weight, all sums are halved.
_LONGEST_WAIT = 100  # Examples between reviews.


class Selection:
    def __init__(self, count: int) -> None:
        self._count = count
        self.columns: dict[str, Relevance] = {}
        self.target = Scaler()
        self.weight = 0.0
        self.wait = 0
        self.kept: dict[str, None] = {}

    def transform(self, x: Features) -> Features:
        kept = self.kept
        if len(kept) < self._count:  # Spare places go to whichever columns come.
            new = sorted(name for name in (*x.numbers, *x.categories) if name not in kept)
            kept = kept | dict.fromkeys(new[: self._count - len(kept)])
        return Features(
            {name: value for name, value in x.numbers.items() if name in kept},
            {name: value for name, value in x.categories.items() if name in kept},
            x.texts,
        )

    def learn(self, x: Features, y: Label | None) -> None:
        if y is None:
            return
        entry, amount = self._as_vector(y)
        for name, value in x.numbers.items():
            if column := self._relevance(name):
                column.add_number(value, entry, amount)
        for name, word in x.categories.items():
            if column := self._relevance(name):
                column.add_category(word, entry, amount)
        self.weight += 1
        self.wait -= 1
        if self.wait <= 0:
            self.wait = min(int(self.weight) // 16, _LONGEST_WAIT)
            self._review()

    def retire(self, names: Set[str]) -> None:
        self.columns, self.kept = without(self.columns, names), without(self.kept, names)

    def dump(self) -> stored.steps.Selection:
        return stored.convert(self, stored.steps.Selection)

    def load(self, state: stored.steps.Selection) -> None:
        self.columns = stored.convert(state.columns, dict[str, Relevance])
        self.target = stored.convert(state.target, Scaler)
        self.weight, self.wait, self.kept = state.weight, state.wait, dict(state.kept)

    def describe(self) -> dict[str, Any]:
        scores = self._scores()
        return {
            "kept": [name for name in scores if name in self.kept],
            "scores": {name: max(score, 0.0) for name, score in scores.items()},
        }

    def _as_vector(self, y: Label) -> tuple[str, float]:
        if isinstance(y, str):
            return y, 1.0
        self.target.update(y)
        return "", self.target.scale(y)

    def _relevance(self, name: str) -> Relevance | None:
        """Note that a column came, and give its statistics unless there are too many columns."""
        if not (column := self.columns.get(name)):
            if len(self.columns) >= MAX_COLUMNS:
                return None
            column = self.columns[name] = Relevance(self.weight)
        column.until = self.weight + 1
        return column

    def _scores(self) -> dict[str, float]:
        """Score every column, best first."""
        scores = {name: column.score(self.weight) for name, column in self.columns.items()}
        return dict(sorted(scores.items(), key=lambda pair: -pair[1]))

    def _review(self) -> None:
        scores = self._scores()
        present = [name for name in scores if not self.columns[name].has_vanished(self.weight)]
        holders = [name for name in present if name in self.kept]
        self.kept = dict.fromkeys(holders)
        for name in [name for name in present if name not in self.kept]:
            if len(self.kept) >= self._count:
                if not holders or not self._clearly_beats(scores[name], scores[holders[-1]]):
                    break
                del self.kept[holders.pop()]
            self.kept[name] = None
        self._decay(list(scores))

    def _clearly_beats(self, challenger: float, holder: float) -> bool:
        """Ask for a lead of about a standard error, as hysteresis."""
        error = 3 * sqrt(max(holder, 0.0) / self.weight)
        return challenger > max(holder, 0.0) + error

    def _decay(self, ranking: list[str]) -> None:
        sums = 0
        fading = self.weight >= _MEMORY
        if fading:
            self.weight /= 2
        for name in ranking:
            column = self.columns[name]
            if fading:
                column.halve()
            sums += column.size()
            if name not in self.kept and (sums > MAX_SUMS or not column.groups):
                del self.columns[name]
