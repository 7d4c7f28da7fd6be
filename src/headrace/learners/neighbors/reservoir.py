"""A random sample of the stream that leans towards recent events, and models built on one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Set
from itertools import islice
from random import Random
from typing import Annotated, Any, Generic, Protocol, TypeVar

import msgspec
from msgspec import Meta

from headrace import stored
from headrace.learners.model import Features, without
from headrace.learners.naive_bayes.terms import RARE, masked, short

MAX_NUMBERS = 256
MAX_CATEGORIES = 32

_MAX_ROW_BYTES = 32_000
_REFIT_AFTER = 10  # A fit lasts until one row in this many is new.

Memory = Annotated[int, Meta(ge=100, le=10**12)]
SampleSize = Annotated[int, Meta(ge=20, le=4_000)]


class _Fitted(Protocol):
    @property
    def space(self) -> Any: ...


Fit = TypeVar("Fit", bound=_Fitted)


class SampledModel(ABC, Generic[Fit]):
    """Keeps a reservoir of raw events, and fits itself to it again as it changes.

    Up to `memory` events, each has the same chance of a place, so their order does not matter.
    From then on the chance stops falling, and old events give way.
    """

    fit_type: type[Fit]
    stored_type: type[stored.models.Sampled]

    def __init__(self, size: int, memory: int, seed: int) -> None:
        self._size, self._memory, self._seed = min(size, memory), memory, seed
        self.rows: list[Features] = []
        self.seen = 0
        self.fit: Fit | None = None
        self._new_rows = 0

    @abstractmethod
    def refit(self, random: Random) -> Fit:
        """Fit the rows. The previous fit is still in place."""

    def arrive(self, row: Features, fit: Fit) -> None:
        """Take note of an event, whether or not it will join the sample."""

    def is_stale(self, new_rows: int) -> bool:
        return new_rows * _REFIT_AFTER >= len(self.rows)

    @property
    def represented(self) -> int:
        """The number of events that the rows stand for."""
        return min(self.seen, self._memory)

    def learn(self, x: Features, y: None) -> None:
        if self.rows and not (x.numbers or x.categories):
            return
        row = trimmed(x)
        if self.fit:
            self.arrive(row, self.fit)
        self.seen += 1
        random = self._random()
        if len(self.rows) < self._size:
            self.rows.append(row)
        elif (place := int(random.random() * self.represented)) < self._size:
            self.rows[place] = row
        else:
            return
        self._new_rows += 1
        if self.is_stale(self._new_rows):
            self.fit, self._new_rows = self.refit(random), 0

    def retire(self, names: Set[str]) -> None:
        self.rewrite(
            lambda row: Features(without(row.numbers, names), without(row.categories, names))
        )
        if self.fit and not names.isdisjoint(self.fit.space.columns()):
            self.fit, self._new_rows = self.refit(self._random()), 0

    def forget_text(self, x: Features) -> None:
        """Mask an example's category values, if they are rare in the sample."""
        rare = {
            cell: masked(cell[1])
            for cell in trimmed(x).categories.items()
            if sum(cell in row.categories.items() for row in self.rows) <= RARE
        }

        def mask(row: Features) -> Features:
            cells = row.categories.items()
            return Features(row.numbers, {cell[0]: rare.get(cell, cell[1]) for cell in cells})

        if rare and self.fit:
            self.rewrite(mask)
            for name, category in self.fit.space.categories.items():
                category.values[:] = [rare.get((name, value), value) for value in category.values]

    def rewrite(self, change: Callable[[Features], Features]) -> None:
        """Change every event that is held."""
        self.rows = list(map(change, self.rows))

    def _random(self) -> Random:
        return Random((self._seed << 64) + self.seen)

    def dump(self) -> stored.models.Sampled:
        return stored.convert(self._held(), self.stored_type)

    def load(self, state: Any) -> None:
        self.rows = stored.convert(state.rows, list[Features])
        self.seen, self._new_rows = state.seen, state.new_rows
        self.fit = state.fit and stored.convert(state.fit, self.fit_type)

    def _held(self) -> dict[str, Any]:
        return {"rows": self.rows, "seen": self.seen, "new_rows": self._new_rows, "fit": self.fit}


def trimmed(x: Features) -> Features:
    """Keep an event's first columns: fewer if their names are long, as each row holds them."""
    numbers, categories = MAX_NUMBERS, MAX_CATEGORIES
    while True:
        row = Features(
            dict(islice(x.numbers.items(), numbers)),
            {name: short(value) for name, value in islice(x.categories.items(), categories)},
        )
        if len(msgspec.msgpack.encode(row)) <= _MAX_ROW_BYTES:
            return row
        numbers, categories = numbers * 3 // 4, categories * 3 // 4
