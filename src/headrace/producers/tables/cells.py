"""Convert the cells of one column to JSON values."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass

from headrace.features.schema import class_name
from headrace.producers.options import DateOrder
from headrace.producers.tables.missing import gaps_among_words, is_gap
from headrace.producers.tables.numbers import NumberStyle
from headrace.producers.tables.times import STAMP, read_stamp, read_time

Value = str | int | float | None
_BOOLEANS = {form(word): word for word in ("true", "false") for form in (str.title, str.upper)}


@dataclass(frozen=True)
class Converter:
    read: Callable[[str], Value]
    """Gives None for a missing value, and raises ValueError for a cell that does not fit."""
    expects: str = ""
    remedy: str = ""
    """The options that would have such a cell read."""


def number_converter(name: str, style: NumberStyle, na: Collection[str]) -> Converter:
    # -200 is also saved as -200.0 or -200,0.
    sentinels = set(_as_numbers(na, style))

    def read(cell: str) -> Value:
        try:
            number = style.read(cell)
        except ValueError:
            if is_gap(cell) or cell.strip() in na:
                return None
            raise
        return None if number in sentinels else number

    return Converter(read, "a number", f"--na, --decimal or --kind '{name}=category'")


def time_converter(name: str, order: DateOrder | None, na: Collection[str]) -> Converter:
    def read(cell: str) -> Value:
        cell = cell.strip()
        if is_gap(cell) or cell in na:
            return None
        return read_stamp(cell) if STAMP.fullmatch(cell) else read_time(cell, order)

    expects = f"a {order} date" if order else "a date or time"
    return Converter(read, expects, f"--na, --dates or --kind '{name}=category'")


def category_converter(words: Collection[str], na: Collection[str]) -> Converter:
    gaps = gaps_among_words(words).union(map(class_name, na))

    def read(cell: str) -> Value:
        word = class_name(_tidy(cell))
        return None if word in gaps else _BOOLEANS.get(word, word)

    return Converter(read)


def numbered_class_converter(style: NumberStyle, na: Collection[str]) -> Converter:
    """Read a target that was taken for classes only because its numbers were whole."""
    read_number = number_converter("", style, na).read

    def read(cell: str) -> Value:
        number = read_number(cell)
        if isinstance(number, float):
            raise ValueError(cell)
        return None if number is None else class_name(cell)

    return Converter(read, "a whole number like the classes before it", "--task")


def text_converter(na: Collection[str]) -> Converter:
    gaps = {"", "NA", "NaN", "NULL", "\\N", *na}
    return Converter(lambda cell: None if (text := _tidy(cell)) in gaps else text)


def unsampled_converter(na: Collection[str]) -> Converter:
    """Read a JSON key that first appears after the sample. The consumer decides its kind."""
    read_word = category_converter((), na).read

    def read(cell: str) -> Value:
        word = read_word(cell)
        if isinstance(word, str) and re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?", word):
            return NumberStyle().read(word)
        return word

    return Converter(read, "a finite number", "--ignore")


def _tidy(cell: str) -> str:
    """Drop differences that cannot be seen."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ")
    return cell.replace("\0", "").strip()


def _as_numbers(cells: Iterable[str], style: NumberStyle) -> Iterable[float]:
    for cell in cells:
        for reading in (style, NumberStyle()):
            with suppress(ValueError):
                yield reading.read(cell)
                break
