"""The forest as a headrace model, for either task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from functools import cache
from itertools import repeat, takewhile
from math import nan
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from headrace import stored
from headrace.learners.fast_forest import contents, retiring, room, storage, summary
from headrace.learners.fast_forest.columns import Columns
from headrace.learners.fast_forest.layout import Floats, Forest
from headrace.learners.fast_forest.parameters import Parameters as ForestParameters
from headrace.learners.model import Features, Proba
from headrace.learners.naive_bayes.terms import RARE, mask_key, short_values

G = TypeVar("G")

_MAX_CELLS = 2**18  # A batch goes to compiled code in pieces of about this many numbers.


@cache
def _compiled_loop() -> Callable[..., None]:
    """Import numba at the first event: settings are checked and states are read without it."""
    from headrace.learners.fast_forest.compiled.loop import run

    return run


class _Model(ABC, Generic[G]):
    Parameters = ForestParameters
    _classifies: bool

    def __init__(self, parameters: ForestParameters, seed: int) -> None:
        self._parameters = parameters
        self._columns = Columns([], {})
        self._classes: dict[str, int] = {}
        self._has_learned = False
        self._forest = self._allocate(0, 0, 0)
        self._scratch = room.scratch_for(self._forest)
        room.start(self._forest, seed)

    def predict(self, x: Features) -> G | None:
        return (
            self._guesses(self._run([self._columns.row(x, nan)]))[0] if self._has_learned else None
        )

    def learn(self, x: Features, y: Any) -> None:
        self._run([self._row(x, y) or self._admit(x, y)])

    def predict_then_learn(self, xs: Sequence[Features], ys: Sequence[Any]) -> list[G | None]:
        """Give the bits of `predict` and `learn` on each example, with the loop compiled."""
        if len(xs) != len(ys):
            raise ValueError(f"there are {len(xs)} events but {len(ys)} labels")
        guesses: list[G | None] = []
        while (start := len(guesses)) < len(xs):
            piece = slice(start, start + _MAX_CELLS // self._columns.width)
            if rows := list(takewhile(bool, map(self._row, xs[piece], ys[piece]))):
                guesses += self._guesses(self._run(rows))
            else:  # It changes the shape of the arrays, so it goes alone.
                guesses.append(self.predict(xs[start]))
                self.learn(xs[start], ys[start])
        return guesses

    def retire(self, names: Set[str]) -> None:
        if names.isdisjoint([*self._columns.numbers, *self._columns.categories]):
            return
        columns, held = retiring.without(names, self._columns, contents.take(self._forest))
        counts = len(columns.numbers), len(columns.categories), len(self._classes)
        self._move(held, self._allocate(*counts))
        self._columns = columns

    def forget_text(self, x: Features) -> None:
        categories = self._columns.categories
        for name, value in short_values(x).items():
            code = categories.get(name, {}).get(value)
            if code is not None and self._forest.values["count"][code] <= RARE:
                categories[name] = mask_key(categories[name], value)

    @abstractmethod
    def _row(self, x: Features, y: Any) -> bytes:
        """Pack an example, or give nothing if it is the first or brings a column or a class."""

    @abstractmethod
    def _guesses(self, answers: Floats) -> list[G]: ...

    def _run(self, rows: list[bytes]) -> Floats:
        events = np.ndarray((len(rows), self._columns.width), np.float64, b"".join(rows))
        answers = np.empty((len(rows), len(self._classes) or 1))
        _compiled_loop()(self._forest, self._scratch, events, answers)
        return answers

    def _admit(self, x: Features, y: Any) -> bytes:
        """Make room for what is new in an example, and pack it."""
        if self._classifies:
            self._classes.setdefault(y, len(self._classes))
        first, kinds = self._forest.settings["inputs"][0], self._columns.admit(x)
        counts = len(self._columns.numbers), len(self._columns.categories), len(self._classes)
        if not room.has_room(self._forest, *counts):
            self._move(contents.take(self._forest), self._allocate(*counts))
        room.configure(self._forest, self._parameters, self._classifies, *counts)
        self._forest.inputs["kind"][first : first + len(kinds)] = kinds
        self._has_learned = True
        return self._row(x, y)

    def _allocate(self, *counts: int) -> Forest:
        forest = room.allocate(self._parameters, *counts)
        room.configure(forest, self._parameters, self._classifies, *counts)
        return forest

    def _move(self, held: contents.Contents, forest: Forest) -> None:
        contents.put(held, forest)
        self._forest, self._scratch = forest, room.scratch_for(forest)

    def dump(self) -> stored.models.FastForest:
        return stored.models.FastForest(
            classes=list(self._classes) if self._classifies else None,
            numbers=list(self._columns.numbers),
            categories=[(name, dict(known)) for name, known in self._columns.categories.items()],
            arrays=storage.to_bytes(contents.take(self._forest)),
        )

    def load(self, state: stored.models.FastForest) -> None:
        if (state.classes is not None) != self._classifies:
            raise msgspec.ValidationError("this is the state of a fast-forest for the other task")
        classes = state.classes or []
        forest = self._allocate(len(state.numbers), len(state.categories), len(classes))
        self._move(storage.from_bytes(state, forest), forest)
        categories = {name: dict(known) for name, known in state.categories}
        self._columns = Columns(list(state.numbers), categories)
        self._classes = {name: index for index, name in enumerate(classes)}
        self._has_learned = bool(forest.head["learned"][0])

    def describe(self) -> dict[str, Any]:
        classes = list(self._classes) if self._classifies else None
        return summary.describe(self._forest, self._columns, classes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let copies, such as River makes of an estimator, leave out the unused room."""
        return type(self), (self._parameters, 0), self.dump()

    __setstate__ = load


class Classifier(_Model[Proba]):
    _classifies = True

    def _row(self, x: Features, y: str) -> bytes:
        return self._columns.row(x, self._classes[y]) if y in self._classes else b""

    def _guesses(self, answers: Floats) -> list[Proba]:
        if len(self._classes) == 2:  # The usual case, at a fraction of the cost.
            first, second = self._classes
            return [{first: p, second: q} for p, q in answers.tolist()]
        return list(map(dict, map(zip, repeat(self._classes), answers.tolist())))


class Regressor(_Model[float]):
    _classifies = False

    def _row(self, x: Features, y: float) -> bytes:
        return self._columns.row(x, y) if self._has_learned else b""

    def _guesses(self, answers: Floats) -> list[float]:
        return answers.ravel().tolist()
