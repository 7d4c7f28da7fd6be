"""The forest as a headrace model, for either task."""

from collections.abc import Callable, Sequence, Set
from functools import cache
from itertools import repeat, takewhile
from math import nan
from typing import Any

import msgspec
import numpy as np

from headrace import stored
from headrace.learners.fast_forest import allocation, arrays, retiring, storage, summary
from headrace.learners.fast_forest.columns import RowPacker
from headrace.learners.fast_forest.layout import FlatForest, Floats
from headrace.learners.fast_forest.parameters import Parameters as ForestParameters
from headrace.learners.model import Features
from headrace.learners.text.terms import RARE, mask_key

_MAX_CELLS = 2**18  # A batch goes to compiled code in pieces of about this many numbers.


@cache
def _compiled_loop() -> Callable[..., None]:
    """Import numba at the first event: settings are checked and states are read without it."""
    from headrace.learners.fast_forest.compiled.loop import run

    return run


class _FastForest:
    Parameters = ForestParameters
    _classifies: bool

    def __init__(self, parameters: ForestParameters, seed: int) -> None:
        self._parameters = parameters
        self._columns = RowPacker([], {})
        self._classes: dict[str, int] = {}
        self._has_learned = False
        self._forest = self._allocate(self._columns, 0)
        self._scratch = allocation.scratch_for(self._forest)
        allocation.start(self._forest, seed)

    def predict(self, x: Features) -> Any:
        if not self._has_learned:
            return None
        return self._predictions(self._run([self._columns.row(x, nan)]))[0]

    def learn(self, x: Features, y: Any) -> None:
        self._run([self._row(x, y) or self._admit(x, y)])

    def predict_then_learn(self, xs: Sequence[Features], ys: Sequence[Any]) -> list[Any]:
        """Give the bits of `predict` and `learn` on each example, with the loop compiled."""
        if len(xs) != len(ys):
            raise ValueError(f"there are {len(xs)} events but {len(ys)} labels")
        predictions: list[Any] = []
        while (start := len(predictions)) < len(xs):
            piece = slice(start, start + _MAX_CELLS // self._columns.width)
            if rows := list(takewhile(bool, map(self._row, xs[piece], ys[piece]))):
                predictions += self._predictions(self._run(rows))
            else:  # It changes the shape of the arrays, so it goes alone.
                predictions.append(self.predict(xs[start]))
                self.learn(xs[start], ys[start])
        return predictions

    def retire(self, names: Set[str]) -> None:
        if not names.isdisjoint([*self._columns.numbers, *self._columns.categories]):
            packed = arrays.pack(self._forest)
            self._columns, packed = retiring.without(names, self._columns, packed)
            self._unpack(packed, self._allocate(self._columns, len(self._classes)))

    def forget_text(self, x: Features) -> None:
        categories = self._columns.categories
        for name, value in x.categories.items():
            code = categories.get(name, {}).get(value)
            if code is not None and self._forest.values["count"][code] <= RARE:
                categories[name] = mask_key(categories[name], value)

    def dump(self) -> stored.models.FastForest:
        return stored.models.FastForest(
            classes=list(self._classes) if self._classifies else None,
            numbers=list(self._columns.numbers),
            categories=[(name, dict(known)) for name, known in self._columns.categories.items()],
            arrays=storage.to_bytes(arrays.pack(self._forest)),
        )

    def load(self, state: stored.models.FastForest) -> None:
        if (state.classes is not None) != self._classifies:
            raise msgspec.ValidationError("this is the state of a fast-forest for the other task")
        categories = {name: dict(known) for name, known in state.categories}
        columns, classes = RowPacker(list(state.numbers), categories), state.classes or []
        forest = self._allocate(columns, len(classes))
        self._unpack(storage.from_bytes(state, forest), forest)
        self._columns, self._classes = columns, {name: at for at, name in enumerate(classes)}
        self._has_learned = bool(forest.head["learned"][0])

    def describe(self) -> dict[str, Any]:
        classes = list(self._classes) if self._classifies else None
        return summary.describe(self._forest, self._columns, classes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Let copies, such as River makes of an estimator, leave out the unused memory."""
        return type(self), (self._parameters, 0), self.dump()

    __setstate__ = load

    def _row(self, x: Features, y: Any) -> bytes:
        """Pack an example, or give nothing if it is the first or brings a column or a class."""
        if self._classifies:
            return self._columns.row(x, self._classes[y]) if y in self._classes else b""
        return self._columns.row(x, y) if self._has_learned else b""

    def _run(self, rows: list[bytes]) -> Floats:
        events = np.ndarray((len(rows), self._columns.width), np.float64, b"".join(rows))
        outputs = np.empty((len(rows), len(self._classes) or 1))
        _compiled_loop()(self._forest, self._scratch, events, outputs)
        return outputs

    def _predictions(self, outputs: Floats) -> list[Any]:
        if not self._classifies:
            return outputs.ravel().tolist()
        if len(self._classes) == 2:  # The usual case, at a fraction of the cost.
            first, second = self._classes
            return [{first: p, second: q} for p, q in outputs.tolist()]
        return list(map(dict, map(zip, repeat(self._classes), outputs.tolist())))

    def _admit(self, x: Features, y: Any) -> bytes:
        """Add an example's new columns and class, and pack it."""
        if self._classifies:
            self._classes.setdefault(y, len(self._classes))
        columns, classes = self._columns, len(self._classes)
        first, kinds = columns.inputs, columns.admit(x)
        if allocation.can_hold(self._forest, columns, classes):
            allocation.set_shape(self._forest, self._parameters, columns, classes)
        else:
            self._unpack(arrays.pack(self._forest), self._allocate(columns, classes))
        self._forest.inputs["kind"][first : first + len(kinds)] = kinds
        self._has_learned = True
        return self._row(x, y)

    def _allocate(self, columns: RowPacker, classes: int) -> FlatForest:
        return allocation.allocate(self._parameters, self._classifies, columns, classes)

    def _unpack(self, packed: arrays.PackedForest, forest: FlatForest) -> None:
        arrays.unpack(packed, forest)
        self._forest, self._scratch = forest, allocation.scratch_for(forest)


class Classifier(_FastForest):
    _classifies = True


class Regressor(_FastForest):
    _classifies = False
