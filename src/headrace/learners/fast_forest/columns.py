"""Ordinal encoding: an event as a row of its numbers, a code for each category, and the target."""

from collections.abc import Iterable
from math import isnan, nan
from struct import Struct
from zlib import crc32

from headrace.learners.fast_forest.layout import CODE, NAMED_CODES, NUMBER, OUTCOME, UNSEEN
from headrace.learners.model import Features

MAX_COLUMNS = 10_000
MAX_NAMED_VALUES = 4_096
"""In one column, so that a column of ids leaves codes for the others."""
_LONGEST_NAMED = 200  # A longer value is hashed. An estimator may be given one, but no stream.


class RowPacker:
    """A column keeps its place, and a category value its code, until columns are retired."""

    def __init__(self, numbers: list[str], categories: dict[str, dict[str, int]]) -> None:
        self.numbers = numbers
        self.categories = categories
        self._named = sum(map(len, categories.values()))
        self._index()

    def _index(self) -> None:
        self.width = len(self.numbers) + len(self.categories) + 1
        self.inputs = len(self.numbers) + 2 * len(self.categories)
        self._pack = Struct(f"{self.width}d").pack
        self._known = set(self.numbers)

    def admit(self, x: Features) -> list[int]:
        """Add an event's new columns. Give the kinds of the inputs that they bring."""
        free = MAX_COLUMNS + 1 - self.width
        numbers = [name for name in x.numbers if name not in self._known][:free]
        free -= len(numbers)
        categories = [name for name in x.categories if name not in self.categories][:free]
        self.numbers += numbers
        self.categories |= {name: {} for name in categories}
        self._index()
        return [NUMBER] * len(numbers) + [CODE, OUTCOME] * len(categories)

    def row(self, x: Features, target: float) -> bytes:
        """Pack an event. One that is to be learned gives nothing if it has a column to admit.

        With a NaN target it is only to be predicted, so new columns and values are left out.
        """
        numbers: Iterable[float] = x.numbers.values()
        if list(x.numbers) != self.numbers:
            if not x.numbers.keys() <= self._known and self._admits(target):
                return b""
            numbers = [x.numbers.get(name, nan) for name in self.numbers]
        if not x.categories and not self.categories:
            return self._pack(*numbers, target)
        if not x.categories.keys() <= self.categories.keys() and self._admits(target):
            return b""
        # Decided once an event, so that it is the same whether or not new values get their codes.
        has_codes = self._named + len(x.categories) <= NAMED_CODES
        codes, values = [], x.categories
        for name, known in self.categories.items():
            value = values.get(name)
            code = nan if value is None else known.get(value)
            can_name = code is None and has_codes and len(known) < MAX_NAMED_VALUES
            if can_name and len(values[name]) <= _LONGEST_NAMED:
                code = UNSEEN if isnan(target) else self._name(known, values[name])
            codes.append(_hashed_code(f"{name}={value}") if code is None else code)
        return self._pack(*numbers, *codes, target)

    def _admits(self, target: float) -> bool:
        return not isnan(target) and self.width <= MAX_COLUMNS

    def _name(self, known: dict[str, int], value: str) -> int:
        known[value] = self._named
        self._named += 1
        return known[value]


def _hashed_code(text: str) -> int:
    return NAMED_CODES + crc32(text.encode(errors="surrogatepass")) % NAMED_CODES
