"""An event as the vector that a linear model weighs."""

from collections.abc import Set
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.model import Features, without
from headrace.learners.naive_bayes.terms import MASK, masked, of_columns, renamed, short
from headrace.learners.preprocessing.scaling import Scaler
from headrace.learners.text.hashing import HashedText, name_hash

MAX_NAMED = 63
_MAX_SCALED = 10_000
_TEXT_LENGTH = 3_000
_ALL_TEXTS_LENGTH = 30_000
_HASHED_CELL_SCALE = 0.3  # Gives a hashed number or category the prior of a named one.
_NO_SLOTS, _NO_VALUES = np.empty(0, np.intp), np.empty(0)


class Inputs(Struct, frozen=True):
    named: NDArray[np.float64]
    """A constant 1, then the numbers and categories that have a place of their own."""
    slots: NDArray[np.intp] = _NO_SLOTS
    """Where the rest falls in a hash table: `hashed_cells`, then each text's words and runs."""
    values: NDArray[np.float64] = _NO_VALUES
    hashed_cells: list[str] = []
    texts: list[HashedText] = []


class Encoder:
    """Numbers become z-scores and categories ones. The first few get places; the rest is hashed."""

    def __init__(self, bits: int) -> None:
        self.places: dict[str, None] = {}  # An ordered set.
        self.scalers: dict[str, Scaler] = {}
        self._shift = 32 - bits
        self._has_masks = False

    def observe(self, x: Features) -> None:
        scalers, places = self.scalers, self.places
        for column, number in x.numbers.items():
            if column not in scalers:
                if len(scalers) == _MAX_SCALED:
                    continue
                scalers[column] = Scaler()
                self._place(column)
            scalers[column].update(number)
        if len(places) < MAX_NAMED or self._has_masks:
            for column, category in x.categories.items():
                name = short(f"{column}={category}")
                if self._has_masks and (mask := _mask(column, category)) in self.places:
                    self._set_places(renamed(self.places, mask, name))
                self._place(name)

    def forget_text(self, x: Features) -> None:
        """Mask the names of an example's category values, until another example has them."""
        for column, category in x.categories.items():
            name = short(f"{column}={category}")
            if name in self.places and name not in self.scalers:
                self._set_places(renamed(self.places, name, _mask(column, category)))

    def retire(self, names: Set[str]) -> list[int]:
        """Free these columns' places for hashed numbers. Tell which named inputs stay."""
        self.scalers = without(self.scalers, names)
        gone = {*names, *of_columns(without(self.places, self.scalers.keys()), names)}
        staying = [0] + [at for at, name in enumerate(self.places, 1) if name not in gone]
        self._set_places(without(self.places, gone))
        for name in self.scalers:
            self._place(name)
        return staying

    def encode(self, x: Features) -> Inputs:
        scalers, places = self.scalers, self.places
        cells = {name: scalers[name].scale(v) for name, v in x.numbers.items() if name in scalers}
        for column, category in x.categories.items():
            if self._has_masks and (mask := _mask(column, category)) in places:
                cells[mask] = 1.0
            else:
                cells[short(f"{column}={category}")] = 1.0
        named = np.array([1.0, *[cells.pop(name, 0.0) for name in places]])
        if not cells and not x.texts:
            return Inputs(named)

        hashes: list[Any] = [list(map(name_hash, cells))] if cells else []
        values = [value * _HASHED_CELL_SCALE for value in cells.values()]
        repeats = [1] * len(cells)
        length = min(_TEXT_LENGTH, _ALL_TEXTS_LENGTH // (len(x.texts) or 1) + 1)
        texts = [HashedText(column, text, length) for column, text in x.texts.items()]
        for text in texts:
            hashes += text.word_hashes, text.run_hashes
            values += text.word_value, text.run_value
            repeats += len(text.word_hashes), len(text.run_hashes)
        slots = np.concatenate(hashes, dtype=np.intp) >> self._shift
        return Inputs(named, slots, np.array(values).repeat(repeats), list(cells), texts)

    def by_name(
        self, inputs: Inputs, named: NDArray[np.float64], hashed: NDArray[np.float64]
    ) -> dict[str, float]:
        """Give readable names to amounts that are laid out like `inputs`."""
        amounts = dict(zip(self.places, named[1:].tolist(), strict=True))
        end = len(inputs.hashed_cells)
        amounts.update(zip(inputs.hashed_cells, hashed[:end].tolist(), strict=True))
        for text in inputs.texts:
            start, end = end, end + len(text.word_hashes) + len(text.run_hashes)
            amounts |= text.by_word(hashed[start:end])
        return amounts

    def dump(self) -> stored.models.LinearEncoder:
        scalers = stored.convert(self.scalers, dict[str, stored.statistics.Scaler])
        return stored.models.LinearEncoder(list(self.places), scalers)

    def load(self, state: stored.models.LinearEncoder) -> None:
        self._set_places(dict.fromkeys(state.named))
        self.scalers = stored.convert(state.scalers, dict[str, Scaler])

    def _set_places(self, places: dict[str, None]) -> None:
        self.places = places
        self._has_masks = any(MASK in name for name in places)

    def _place(self, name: str) -> None:
        if len(self.places) < MAX_NAMED:
            self.places[name] = None


def _mask(column: str, category: str) -> str:
    return f"{short(column)}={masked(category)}"
