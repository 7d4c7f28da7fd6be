"""The examples that a node holds, and the best place to cut them in two."""

from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from headrace.learners.preprocessing.encoding import Row

Table = NDArray[np.float64]
"""For each example its weight, its target's slot and amount, and its inputs. NaN is missing."""

HEAD = 3
MIN_SIDE = 3
"""Examples on each side of a cut."""

_MAX_SLOTS = 20
_TIE = 1 - 1e-9  # Gains this close differ only by rounding, and the first input wins.


class Examples(Struct, gc=False):
    columns: int = HEAD
    cells: bytearray = field(default_factory=bytearray)
    fresh: int = 0
    """How many came since the node last looked for a cut."""

    def __len__(self) -> int:
        return len(self.cells) // (8 * self.columns)

    def add(self, weight: float, slot: int, amount: float, row: Row) -> None:
        if (new := HEAD + len(row) - self.columns) > 0:
            self.replace(np.pad(self.table(), [(0, 0), (0, new)], constant_values=np.nan))
        self.cells += np.array([weight, slot, amount, *row], "<f8").tobytes()
        self.fresh += 1

    def keep_inputs(self, inputs: list[int]) -> None:
        held = [HEAD + input for input in inputs if HEAD + input < self.columns]
        self.replace(self.table()[:, [*range(HEAD), *held]])

    def table(self) -> Table:
        return np.frombuffer(self.cells, "<f8").astype(np.float64).reshape(-1, self.columns)

    def replace(self, table: Table) -> None:
        self.columns, self.cells = table.shape[1], bytearray(table.astype("<f8").tobytes())


class Cut(NamedTuple):
    input: int
    below: float
    above: float
    """The cut lies between these two values. Both are infinite if it parts present from missing."""
    gain: float
    """The fall in the sum of squared errors."""
    runner_up: float
    """The gain of the best other input."""
    squares: float
    """The sum of squared errors without the cut."""
    slots: int
    """How many classes were weighed, or 1 for numbers."""
    choices: int
    """How many cuts there were to choose from."""


def slot_sums(table: Table) -> dict[int, float]:
    slots = table[:, 1].astype(np.intp)
    sums = np.bincount(slots, table[:, 0] * table[:, 2]).tolist()
    return {slot: sums[slot] for slot in sorted(set(slots.tolist()))}


def best_cut(table: Table, sums: dict[int, float]) -> Cut | None:
    """Try every cut of every input, and whether the input is missing."""
    missing = np.isnan(table[:, HEAD:])
    # An input that was only missing before it first came tells the time, and no more.
    gappy = np.flatnonzero((missing[1:] > missing[:-1]).any(axis=0))
    cut = _best_threshold(np.hstack([table, missing[:, gappy]]) if len(gappy) else table, sums)
    if cut is None or cut.input < missing.shape[1]:
        return cut
    return cut._replace(input=int(gappy[cut.input - missing.shape[1]]), below=inf, above=inf)


def _best_threshold(table: Table, sums: dict[int, float]) -> Cut | None:
    """Weigh each input's cuts on the examples that have that input."""
    if len(table) < 2 * MIN_SIDE or (table[:, 1:HEAD] == table[0, 1:HEAD]).all():
        return None
    if not (slots := _common_slots(table)):
        return None
    order = table[:, HEAD:].argsort(axis=0, kind="stable")  # Missing values come last.
    values = np.take_along_axis(table[:, HEAD:], order, axis=0)
    present = ~np.isnan(values)
    allowed = values[:-1] < values[1:]
    allowed[: MIN_SIDE - 1] = allowed[1 - MIN_SIDE :] = False
    allowed[: 1 - MIN_SIDE] &= present[MIN_SIDE:]
    if not allowed.any():
        return None

    gains, squares = _gains(table, {slot: sums[slot] for slot in slots}, order, present)
    gains *= allowed
    best = gains.max(axis=0)
    gain = float(best.max())
    if not gain > 1e-9 * squares:
        return None
    column = int((best >= _TIE * gain).argmax())
    row = int((gains[:, column] >= _TIE * gain).argmax())
    best[column] = 0.0
    below, above = values[row : row + 2, column].tolist()
    runner_up, choices = float(best.max()), int(allowed.sum())
    return Cut(column, below, above, gain, runner_up, squares, len(slots), choices)


def _common_slots(table: Table) -> list[int]:
    """List the commonest classes, of those with enough examples to make up one side."""
    counts = np.bincount(table[:, 1].astype(np.intp))
    ranking = (-counts).argsort(kind="stable")[:_MAX_SLOTS].tolist()
    return [slot for slot in ranking if counts[slot] >= MIN_SIDE]


def _gains(
    table: Table, sums: dict[int, float], order: NDArray[np.intp], present: NDArray[np.bool]
) -> tuple[Table, float]:
    """Give the gain of a cut after each sorted value, and the sum of squares before any cut."""
    weights = table[:, 0]
    running = (weights[order] * present).cumsum(axis=0)
    left, total = running[:-1], np.maximum(running[-1], 1)
    excess, squares = np.zeros(left.shape), 0.0
    for slot, amount in sums.items():
        off_mean = table[:, 2] * (table[:, 1] == slot) - amount / weights.sum()
        squares += float((weights * off_mean * off_mean).sum())
        running = ((weights * off_mean)[order] * present).cumsum(axis=0)
        excess += np.square(running[:-1] - running[-1] * left / total)
    return excess * total / np.maximum(left * (total - left), 1), squares
