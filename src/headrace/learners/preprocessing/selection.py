"""Keeping the columns that say most about the target."""

from collections.abc import Set
from math import sqrt
from typing import Any

from msgspec import Struct, field

from headrace import stored
from headrace.learners.model import Features, Label, without
from headrace.learners.preprocessing.relevance import Relevance
from headrace.learners.preprocessing.scaling import Scaler

MAX_COLUMNS = 10_000
MAX_SUMS = 1_000_000
"""With more sums than this, the weakest columns start afresh."""

_MEMORY = 4_000  # At this weight, all evidence is halved.
_LONGEST_WAIT = 100  # Examples between reviews.


class _State(Struct):
    columns: dict[str, Relevance] = {}
    target: Scaler = field(default_factory=Scaler)
    weight: float = 0.0
    wait: int = 0
    kept: dict[str, None] = {}


class Selection:
    def __init__(self, count: int) -> None:
        self._count = count
        self._state = _State()

    def transform(self, x: Features) -> Features:
        kept = self._state.kept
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
        state = self._state
        entry, amount = self._as_vector(y)
        for name, value in x.numbers.items():
            if column := self._attend(name):
                column.add_number(value, entry, amount)
        for name, word in x.categories.items():
            if column := self._attend(name):
                column.add_category(word, entry, amount)
        state.weight += 1
        state.wait -= 1
        if state.wait <= 0:
            state.wait = min(int(state.weight) // 16, _LONGEST_WAIT)
            self._review()

    def retire(self, names: Set[str]) -> None:
        state = self._state
        state.columns, state.kept = without(state.columns, names), without(state.kept, names)

    def dump(self) -> stored.steps.Selection:
        return stored.convert(self._state, stored.steps.Selection)

    def load(self, state: stored.steps.Selection) -> None:
        self._state = stored.convert(state, _State)

    def describe(self) -> dict[str, Any]:
        scores = self._scores()
        return {
            "kept": [name for name in scores if name in self._state.kept],
            "scores": {name: max(score, 0.0) for name, score in scores.items()},
        }

    def _as_vector(self, y: Label) -> tuple[str, float]:
        if isinstance(y, str):
            return y, 1.0
        self._state.target.update(y)
        return "", self._state.target.scale(y)

    def _attend(self, name: str) -> Relevance | None:
        """Note that a column came, and give its evidence if there is room for it."""
        state = self._state
        if not (column := state.columns.get(name)):
            if len(state.columns) >= MAX_COLUMNS:
                return None
            column = state.columns[name] = Relevance(state.weight)
        column.until = state.weight + 1
        return column

    def _scores(self) -> dict[str, float]:
        """Score every column, best first."""
        state = self._state
        scores = {name: column.score(state.weight) for name, column in state.columns.items()}
        return dict(sorted(scores.items(), key=lambda pair: -pair[1]))

    def _review(self) -> None:
        state, scores = self._state, self._scores()
        present = [name for name in scores if not state.columns[name].has_vanished(state.weight)]
        holders = [name for name in present if name in state.kept]
        state.kept = dict.fromkeys(holders)
        for name in [name for name in present if name not in state.kept]:
            if len(state.kept) >= self._count:
                if not holders or not self._clearly_beats(scores[name], scores[holders[-1]]):
                    break
                del state.kept[holders.pop()]
            state.kept[name] = None
        self._forget(list(scores))

    def _clearly_beats(self, challenger: float, holder: float) -> bool:
        """Ask for a lead of about a standard error, so that equals do not take turns."""
        error = 3 * sqrt(max(holder, 0.0) / self._state.weight)
        return challenger > max(holder, 0.0) + error

    def _forget(self, ranking: list[str]) -> None:
        state, sums = self._state, 0
        fading = state.weight >= _MEMORY
        if fading:
            state.weight /= 2
        for name in ranking:
            column = state.columns[name]
            if fading:
                column.halve()
            sums += column.size()
            if name not in state.kept and (sums > MAX_SUMS or not column.groups):
                del state.columns[name]
