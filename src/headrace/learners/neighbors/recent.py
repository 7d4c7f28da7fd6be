"""The latest events, which show where a stream has moved since its sample was fitted."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from headrace import stored
from headrace.learners.model import Features
from headrace.learners.neighbors.space import Array


class Placer(Protocol):
    def filled(self, rows: Sequence[Features]) -> Array:
        """Give each row's coordinates, with none missing."""


class Trail:
    def __init__(self, length: int) -> None:
        self._length = length
        self._rows: list[Features] = []
        self._placed: tuple[Placer, Array] | None = None

    @property
    def is_full(self) -> bool:
        return len(self._rows) == self._length

    def add(self, row: Features, fit: Placer) -> None:
        self._placed = fit, np.concatenate([self.points(fit), fit.filled([row])])[-self._length :]
        self._rows.append(row)
        del self._rows[: -self._length]

    def rewrite(self, change: Callable[[Features], Features]) -> None:
        self._rows, self._placed = list(map(change, self._rows)), None

    def points(self, fit: Placer) -> Array:
        """Give the events as this fit places them, oldest first."""
        if not self._placed or self._placed[0] is not fit:
            self._placed = fit, fit.filled(self._rows or [Features()])[: len(self._rows)]
        return self._placed[1]

    def dump(self) -> list[stored.statistics.Features]:
        return stored.convert(self._rows, list[stored.statistics.Features])

    def load(self, state: list[stored.statistics.Features]) -> None:
        self._rows, self._placed = stored.convert(state, list[Features]), None
