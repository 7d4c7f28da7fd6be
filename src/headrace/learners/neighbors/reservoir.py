"""Reservoir sampling with a bias to recent events, and the base of models fitted to the sample."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Set
from itertools import islice
from random import Random
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from headrace import stored
from headrace.learners.model import Features, without
from headrace.learners.neighbors.space import MAX_CATEGORIES, MAX_NUMBERS, Array, Space
from headrace.learners.text.terms import RARE, masked, shorten

_MAX_ROW_BYTES = 32_000
_REFIT_AFTER = 10  # A fit lasts until one row in this many is new.

Memory = Annotated[int, Meta(ge=100, le=10**12)]
SampleSize = Annotated[int, Meta(ge=20, le=4_000)]


class ReservoirParameters(Struct, frozen=True, kw_only=True):
    sample: SampleSize = 1_000
    memory: Memory = 10_000


class Fit(Struct, frozen=True, dict=True):
    """What a model has worked out from its sample."""

    space: Space

    def imputed(self, rows: Sequence[Features]) -> Array:
        """Give each row's coordinates, with none missing."""
        return np.nan_to_num(self.space.points(rows))


F = TypeVar("F", bound=Fit)
M = TypeVar("M")


class ReservoirModel(ABC, Generic[F]):
    """Keeps a reservoir of raw events, and fits itself to it again as it changes.

    Up to `memory` events, each has the same chance of a place, so their order does not matter.
    From then on the chance stops falling, so old events are replaced at a steady rate.
    """

    fit_type: type[F]
    stored_type: type[stored.models.ReservoirModel]

    def __init__(self, parameters: Any, seed: int) -> None:
        self.parameters, self._seed = parameters, seed
        self._size: int = min(parameters.sample, parameters.memory)
        self._memory: int = parameters.memory
        self.rows: list[Features] = []
        self.seen = 0
        self.fit: F | None = None
        self._new_rows = 0

    @abstractmethod
    def refit(self, random: Random) -> F:
        """Fit the rows. The previous fit is still in place."""

    def observe(self, row: Features, fit: F) -> None:
        """See an event, whether or not it will join the sample."""

    def is_stale(self, new_rows: int) -> bool:
        return new_rows * _REFIT_AFTER >= len(self.rows)

    @property
    def represented(self) -> int:
        """The number of events that the rows stand for."""
        return min(self.seen, self._memory)

    def learn(self, x: Features, y: None) -> None:
        if self.rows and not (x.numbers or x.categories):
            return
        row = _trimmed(x)
        if self.fit:
            self.observe(row, self.fit)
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
        self._map_rows(lambda x: Features(without(x.numbers, names), without(x.categories, names)))
        if self.fit and not names.isdisjoint(self.fit.space.columns()):
            self.fit, self._new_rows = self.refit(self._random()), 0

    def forget_text(self, x: Features) -> None:
        """Mask an example's category values, if they are rare in the sample."""
        rare = {
            cell: masked(cell[1])
            for cell in _trimmed(x).categories.items()
            if sum(cell in row.categories.items() for row in self.rows) <= RARE
        }

        def mask(row: Features) -> Features:
            cells = row.categories.items()
            return Features(row.numbers, {cell[0]: rare.get(cell, cell[1]) for cell in cells})

        if rare and self.fit:
            self._map_rows(mask)
            for name, category in self.fit.space.categories.items():
                category.values[:] = [rare.get((name, value), value) for value in category.values]

    def _map_rows(self, change: Callable[[Features], Features]) -> None:
        self.rows = list(map(change, self.rows))

    def _random(self) -> Random:
        return Random((self._seed << 64) + self.seen)

    def dump(self) -> stored.models.ReservoirModel:
        return stored.convert(self._state(), self.stored_type)

    def load(self, state: Any) -> None:
        self.rows = stored.convert(state.rows, list[Features])
        self.seen, self._new_rows = state.seen, state.new_rows
        self.fit = state.fit and stored.convert(state.fit, self.fit_type)

    def _state(self) -> dict[str, Any]:
        return {"rows": self.rows, "seen": self.seen, "new_rows": self._new_rows, "fit": self.fit}


class WindowedModel(ReservoirModel[F], Generic[F, M]):
    """Also keeps a sliding window, to follow a stream that has moved since the last fit."""

    def __init__(self, parameters: Any, seed: int, length: int) -> None:
        super().__init__(parameters, seed)
        self.window: list[Features] = []
        self.window_length = length
        self._points: tuple[F, Array] | None = None  # The window's, in this fit's space.
        self._last: tuple[Features, M] | None = None

    @abstractmethod
    def measure(self, row: Features, fit: F) -> M:
        """Give an event's cluster or distance, from the fit and the window."""

    def predict(self, x: Features) -> Any:
        if not self.fit:
            return None
        row = Features(x.numbers, x.categories)
        self._last = last = row, self.measure(row, self.fit)
        return last[1]

    def load(self, state: Any) -> None:
        super().load(state)
        self.window = stored.convert(state.trail, list[Features])

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"trail": self.window}

    def _map_rows(self, change: Callable[[Features], Features]) -> None:
        super()._map_rows(change)
        self.window, self._points, self._last = list(map(change, self.window)), None, None

    def _measured(self, row: Features, fit: F) -> M:
        """Measure an event that is being learned, unless it has just been predicted."""
        last, self._last = self._last, None
        return last[1] if last and last[0] == row else self.measure(row, fit)

    def _window_points(self, fit: F) -> Array:
        """Give the window's coordinates, oldest first."""
        if not self._points or self._points[0] is not fit:
            self._points = fit, fit.imputed(self.window or [Features()])[: len(self.window)]
        return self._points[1]

    def _append(self, row: Features, fit: F) -> None:
        points = np.concatenate([self._window_points(fit), fit.imputed([row])])
        self._points = fit, points[-self.window_length :]
        self.window.append(row)
        del self.window[: -self.window_length]


def _trimmed(x: Features) -> Features:
    """Keep an event's first columns: fewer if their names are long, as each row holds them."""
    numbers, categories = MAX_NUMBERS, MAX_CATEGORIES
    while True:
        row = Features(
            dict(islice(x.numbers.items(), numbers)),
            {name: shorten(value) for name, value in islice(x.categories.items(), categories)},
        )
        if len(msgspec.msgpack.encode(row)) <= _MAX_ROW_BYTES:
            return row
        numbers, categories = numbers * 3 // 4, categories * 3 // 4
