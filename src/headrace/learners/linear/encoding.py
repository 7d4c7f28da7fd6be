"""The linear models' encoder: z-scores and one-hot categories, and feature hashing for the rest."""

from collections.abc import Set
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace import stored
from headrace.learners.model import Features, without
from headrace.learners.preprocessing.scaling import Scaler
from headrace.learners.text.hashing import HashedText, name_hash
from headrace.learners.text.terms import MASK, masked, of_columns, renamed, shorten

Vector = NDArray[np.float64]

MAX_NAMED = 63
_MAX_SCALED = 10_000
_TEXT_LENGTH = 3_000
_ALL_TEXTS_LENGTH = 30_000
_HASHED_CELL_SCALE = 0.3  # Gives a hashed number or category the prior of a named one.
_NO_SLOTS, _NO_VALUES = np.empty(0, np.intp), np.empty(0)


class LinearInputs(Struct, frozen=True):
    named: Vector
    """A constant 1, then the numbers and categories that have a weight of their own."""
    slots: NDArray[np.intp] = _NO_SLOTS
    """Where the rest falls in a hash table: `hashed_cells`, then each text's words and runs."""
    values: Vector = _NO_VALUES
    hashed_cells: list[str] = []
    texts: list[HashedText] = []


class LinearEncoder:
    """Names the first `MAX_NAMED` numbers and category values, and hashes the others and all text.

    Unlike `TreeEncoder` it has no limit on category values, and its scales follow the stream.
    """

    def __init__(self, bits: int) -> None:
        self.named: dict[str, None] = {}  # An ordered set.
        self.scalers: dict[str, Scaler] = {}
        self._shift = 32 - bits
        self._has_masks = False

    def update(self, x: Features) -> None:
        scalers = self.scalers
        for column, number in x.numbers.items():
            if column not in scalers:
                if len(scalers) == _MAX_SCALED:
                    continue
                scalers[column] = Scaler()
                self._add_named(column)
            scalers[column].update(number)
        if len(self.named) < MAX_NAMED or self._has_masks:
            for column, category in x.categories.items():
                name = shorten(f"{column}={category}")
                if self._has_masks and (mask := _mask(column, category)) in self.named:
                    self._set_named(renamed(self.named, mask, name))
                self._add_named(name)

    def forget_text(self, x: Features) -> None:
        """Mask the names of an example's category values, until another example has them."""
        for column, category in x.categories.items():
            name = shorten(f"{column}={category}")
            if name in self.named and name not in self.scalers:
                self._set_named(renamed(self.named, name, _mask(column, category)))

    def retire(self, names: Set[str]) -> list[int]:
        """Give these columns' named inputs to hashed numbers. List the indices that stay."""
        self.scalers = without(self.scalers, names)
        gone = {*names, *of_columns(without(self.named, self.scalers.keys()), names)}
        staying = [0] + [at for at, name in enumerate(self.named, 1) if name not in gone]
        self._set_named(without(self.named, gone))
        for name in self.scalers:
            self._add_named(name)
        return staying

    def encode(self, x: Features) -> LinearInputs:
        scalers = self.scalers
        cells = {name: scalers[name].scale(v) for name, v in x.numbers.items() if name in scalers}
        for column, category in x.categories.items():
            if self._has_masks and (mask := _mask(column, category)) in self.named:
                cells[mask] = 1.0
            else:
                cells[shorten(f"{column}={category}")] = 1.0
        named = np.array([1.0, *[cells.pop(name, 0.0) for name in self.named]])
        if not cells and not x.texts:
            return LinearInputs(named)

        hashes: list[Any] = [list(map(name_hash, cells))] if cells else []
        values = [value * _HASHED_CELL_SCALE for value in cells.values()]
        repeats = [1] * len(cells)
        length = min(_TEXT_LENGTH, _ALL_TEXTS_LENGTH // (len(x.texts) or 1) + 1)
        texts = [HashedText(column, text, length) for column, text in x.texts.items()]
        for text in texts:
            hashes += text.word_hashes, text.ngram_hashes
            values += text.word_value, text.ngram_value
            repeats += len(text.word_hashes), len(text.ngram_hashes)
        slots = np.concatenate(hashes, dtype=np.intp) >> self._shift
        return LinearInputs(named, slots, np.array(values).repeat(repeats), list(cells), texts)

    def by_name(self, inputs: LinearInputs, named: Vector, hashed: Vector) -> dict[str, float]:
        """Give readable names to amounts that are laid out like `inputs`."""
        amounts = dict(zip(self.named, named[1:].tolist(), strict=True))
        end = len(inputs.hashed_cells)
        amounts.update(zip(inputs.hashed_cells, hashed[:end].tolist(), strict=True))
        for text in inputs.texts:
            start, end = end, end + len(text.word_hashes) + len(text.ngram_hashes)
            amounts |= text.by_word(hashed[start:end])
        return amounts

    def dump(self) -> stored.models.LinearEncoder:
        scalers = stored.convert(self.scalers, dict[str, stored.statistics.Scaler])
        return stored.models.LinearEncoder(list(self.named), scalers)

    def load(self, state: stored.models.LinearEncoder) -> None:
        self._set_named(dict.fromkeys(state.named))
        self.scalers = stored.convert(state.scalers, dict[str, Scaler])

    def _set_named(self, named: dict[str, None]) -> None:
        self.named = named
        self._has_masks = any(MASK in name for name in named)

    def _add_named(self, name: str) -> None:
        if len(self.named) < MAX_NAMED:
            self.named[name] = None


def _mask(column: str, category: str) -> str:
    return f"{shorten(column)}={masked(category)}"
