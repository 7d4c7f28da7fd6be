"""Converting the cells of one column to JSON values, and what to say of one that does not fit."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from headrace.features.numbers import read_number
from headrace.features.schema import ColumnFormat, Kind
from headrace.features.values import Value, read_cell
from headrace.learners.class_names import class_name

_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?")


class Converter(NamedTuple):
    read: Callable[[str], Value]
    """Gives None for a missing value, and raises ValueError for a cell that does not fit."""
    expects: str
    remedy: str
    """The options that would have such a cell read."""


def converter(name: str, kind: Kind, format: ColumnFormat) -> Converter:
    expects, option = "a number", "--decimal"
    if kind == "time":
        expects, option = f"a {format.dates} date" if format.dates else "a date or time", "--dates"
    remedy = f"--na, {option} or --kind '{name}=category'"
    return Converter(partial(read_cell, kind, format), expects, remedy)


def numbered_class_converter(format: ColumnFormat) -> Converter:
    """Read a target that was taken for classes only because its numbers were whole."""

    def read(cell: str) -> Value:
        if isinstance(number := read_cell("number", format, cell), float):
            raise ValueError(cell)
        return None if number is None else class_name(cell)

    return Converter(read, "a whole number like the classes before it", "--task")


def unsampled_converter(format: ColumnFormat) -> Converter:
    """Read a JSON key that first appears after the sample. The consumer infers its kind."""

    def read(cell: str) -> Value:
        word = read_cell("category", format, cell)
        return read_number(word) if isinstance(word, str) and _JSON_NUMBER.fullmatch(word) else word

    return Converter(read, "a finite number", "--ignore")
