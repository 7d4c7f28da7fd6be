"""Reading a JSON field as `read_cell` reads a cell, keeping the types that JSON has."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from headrace.features.schema import ColumnFormat, Kind
from headrace.features.times import STAMP, read_epoch, time_features
from headrace.features.values import class_name, read_cell, sentinels, spell, to_number


def field_number(format: ColumnFormat, value: Any) -> float | None:
    """Give None if it is missing, and raise ValueError for a misfit. JSON's spelling is safe."""
    if isinstance(value, str):
        try:
            if (value := read_cell("number", format, value)) is None:
                return None
        except ValueError:
            pass
    if (number := to_number(value)) is None:
        raise ValueError(value)
    return None if format.na and number in sentinels(format) else number


def field_time(format: ColumnFormat, value: Any) -> dict[str, float]:
    """Give no features if it is missing, and raise ValueError for a misfit."""
    if isinstance(value, str):
        with suppress(ValueError):
            if not (format.na or value.isdecimal()):
                return time_features(value.strip())
    elif not STAMP.fullmatch(spell(value)) and spell(value) not in format.na:
        return time_features(read_epoch(value))
    iso = read_cell("time", format, spell(value))
    return time_features(str(iso)) if iso else {}


def field_word(kind: Kind, format: ColumnFormat, value: Any) -> str | None:
    """Read a category or a text. None means that it is missing."""
    if format.verbatim:
        return class_name(value) if kind == "category" else str(value)
    cell = value if isinstance(value, str) else spell(value)
    word = (_read_short_cell if len(cell) < 50 else read_cell)(kind, format, cell)
    return None if word is None else str(word)


_read_short_cell = lru_cache(maxsize=20_000)(read_cell)
