"""An event as the vector that a linear model weighs."""

import math
from typing import Any
from zlib import crc32

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from headrace.learners.model import Features
from headrace.learners.ngrams import ngrams, readable
from headrace.learners.scaling import Scaler
from headrace.learners.terms import short

MAX_NAMED = 64
MAX_SCALED = 10_000


class Inputs(Struct, frozen=True):
    named: NDArray[np.float64]
    slots: NDArray[np.intp]
    values: NDArray[np.float64]


class Encoder:
    def __init__(self, bits: int, text_scale: float) -> None:
        self.shift = 32 - bits
        self.text_scale = text_scale
        self.places: dict[str, int] = {}
        self.scalers: dict[str, Scaler] = {}

    def observe(self, x: Features) -> None:
        for column, number in x.numbers.items():
            if column not in self.scalers:
                if len(self.scalers) == MAX_SCALED:
                    continue
                self.scalers[column] = Scaler()
            self.scalers[column].update(number)
        if len(self.places) < MAX_NAMED:
            for name in self.cells(x):
                if len(self.places) < MAX_NAMED:
                    self.places.setdefault(name, len(self.places) + 1)

    def cells(self, x: Features) -> dict[str, float]:
        scalers = self.scalers
        cells = {c: scalers[c].scale(v) for c, v in x.numbers.items() if c in scalers}
        for column, category in x.categories.items():
            cells[short(f"{column}={category}")] = 1.0
        return cells

    def encode(self, x: Features) -> Inputs:
        named = [1.0] + [0.0] * len(self.places)
        slots, values = [], []
        for name, value in self.cells(x).items():
            if place := self.places.get(name):
                named[place] = value
            else:
                slots.append(_hash(name) >> self.shift)
                values.append(value)
        all_slots, all_values = [np.array(slots, np.intp)], [np.array(values)]
        for column, text in x.texts.items():
            grams = np.unique(ngrams(readable(text), _hash(column)) >> self.shift)
            all_slots.append(grams)
            all_values.append(np.full(len(grams), self.text_scale / math.sqrt(len(grams))))
        return Inputs(np.array(named), np.concatenate(all_slots), np.concatenate(all_values))

    def dump(self) -> dict[str, Any]:
        return {"named": list(self.places), "scalers": msgspec.to_builtins(self.scalers)}

    def load(self, state: dict[str, Any]) -> None:
        self.places = {name: place for place, name in enumerate(state["named"], 1)}
        self.scalers = msgspec.convert(state["scalers"], dict[str, Scaler])


def _hash(name: str) -> int:
    return crc32(name.encode(errors="replace"))
