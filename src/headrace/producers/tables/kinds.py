"""Infer what a column holds from its name and a sample of its cells."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

from headrace.errors import SourceError
from headrace.features.schema import Kind
from headrace.producers.tables.missing import is_gap
from headrace.producers.tables.names import UNNAMED
from headrace.producers.tables.numbers import NumberClues, looks_like_number
from headrace.producers.tables.times import STAMP, looks_like_time

_ID_WORDS = frozenset({"id", "uuid", "guid", "key", "idx", "rownames", "rowid"})
_ROW_WORDS = frozenset({"index", "row", "no", "nr", "number", "num", "serial", "record", "seq"})
_CODE_WORDS = frozenset({"id", "zip", "zipcode", "postcode", "postal"})
_MEASURE_WORDS = frozenset({"year", "age", "month", "week", "day", "hour", "x", "size", "level"})
_TIME_WORDS = frozenset({"date", "datetime", "timestamp", "ts", "at"})
_FEW_VALUES = 20
_ENOUGH_ROWS = 20
_CELLS_TRIED = 200


@dataclass
class Column:
    """A sampled column: its stripped cells in each source, blank where the user says so."""

    name: str
    runs: Sequence[Sequence[str]]

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each value occurs, leaving out what cannot be one."""
        counts = Counter(chain.from_iterable(self.runs))
        return Counter({cell: count for cell, count in counts.items() if not is_gap(cell)})

    @cached_property
    def words(self) -> Counter[str]:
        """The values that are not numbers."""
        counts = self.counts.items()
        return Counter({cell: count for cell, count in counts if not looks_like_number(cell)})

    @cached_property
    def name_words(self) -> list[str]:
        """The name's words, in camelCase too."""
        return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).lower())

    @property
    def is_unique(self) -> bool:
        """Whether values hardly repeat within a source."""
        runs = [[cell for cell in run if cell] for run in self.runs]
        return all(len(set(run)) >= 0.95 * len(run) for run in runs)


def infer_kind(column: Column) -> Kind:
    """Decide on a column that has at least one value."""
    if _holds_times(column):
        return "time"
    if _is_named_id(column) or _is_counter(column):
        return "id"
    if holds_numbers(column):
        coded = _CODE_WORDS.intersection(column.name_words) and _is_whole(column)
        return "category" if coded else "number"
    if _is_prose(column):
        return "text"
    return "id" if column.is_unique and column.counts.total() >= _ENOUGH_ROWS else "category"


def holds_numbers(column: Column) -> bool:
    """Tell numbers, with perhaps a few broken cells, from codes and from mixed categories."""
    total, strays = column.counts.total(), column.words.total()
    numbers = [cell for cell in column.counts if cell not in column.words]
    if strays >= total / 2 or _has_leading_zeros(column, numbers) or _mixes_units(numbers):
        return False
    if not strays:
        return True
    word, repeats = column.words.most_common(1)[0]
    if repeats < 3 or repeats < 0.01 * total:
        return strays <= max(2, 0.05 * total)
    if len(numbers) > _FEW_VALUES and len(column.words) <= 3:
        raise SourceError(
            f"column {column.name!r} holds numbers and also {word!r}: if that means missing, "
            f"give --na {word!r}, or else --kind '{column.name}=category'"
        )
    return len(numbers) > _FEW_VALUES and strays <= 0.05 * total


def _has_leading_zeros(column: Column, numbers: list[str]) -> bool:
    """Know codes such as 00501. Two digits are a padded month or hour."""
    padded = sum(len(cell) > 2 and cell[0] == "0" and cell.isdecimal() for cell in numbers)
    return padded > 0 and _is_whole(column)


def _mixes_units(numbers: list[str]) -> bool:
    """Know words that only start with a number, such as "1 bed" and "2 beds"."""
    tried = numbers[:_CELLS_TRIED]
    units = Counter(NumberClues.gather([cell]).unit for cell in tried if cell[-1].isalpha())
    return units.total() - max(units.values(), default=0) > 0.05 * len(tried)


def _holds_times(column: Column) -> bool:
    if _TIME_WORDS.intersection(column.name_words[-1:]) and all(
        map(STAMP.fullmatch, column.counts)
    ):
        return True
    if column.words.total() <= column.counts.total() / 2:
        return False
    cells = list(column.words)
    tried = cells[:: len(cells) // _CELLS_TRIED + 1]
    misfits = sum(not looks_like_time(cell) for cell in tried)
    return misfits < len(tried) / 2 and misfits <= max(2, 0.1 * len(tried))


def _is_whole(column: Column) -> bool:
    numbers = (cell for cell in column.counts if cell not in column.words)
    return all(cell.removesuffix(".0").isdecimal() for cell in numbers)


def _is_named_id(column: Column) -> bool:
    words = column.name_words
    named = (
        UNNAMED.fullmatch(column.name)
        or _ID_WORDS.intersection(words[-1:])
        or words[:1] == ["id"]
        or _ROW_WORDS.issuperset(words)
    )
    if not named or not column.is_unique or not _is_whole(column):
        return False
    return not column.words or column.name == "unnamed 1" or not _is_prose(column)


def _is_counter(column: Column) -> bool:
    """Know a row number: it rises by one at the start, and never falls."""
    if _MEASURE_WORDS.intersection(word.removesuffix("s") for word in column.name_words):
        return False
    if not _is_whole(column):
        return False
    runs = [
        [int(cell) for cell in run if cell.isdecimal() and len(cell) < 19] for run in column.runs
    ]
    numbers = runs[0]
    # Counting from elsewhere than 0 or 1, it may be a measurement until it has gone on for long.
    needed = 5 if numbers[:1] in ([0], [1]) else 500
    if len(numbers) < max(needed, column.words.total()):
        return False
    by_one = all(after == before + 1 for before, after in pairwise(numbers[:_ENOUGH_ROWS]))
    return by_one and all(before < after for run in runs for before, after in pairwise(run))


def _is_prose(column: Column) -> bool:
    cells = column.counts
    words = sum(len(cell.split()) for cell in cells) / len(cells)
    # Chinese, Japanese and Thai put no spaces between words.
    unspaced = sum(len(cell) > 10 and max(cell) >= "\u0e00" for cell in cells) > len(cells) / 2
    varied = len(cells) > min(cells.total() / 2, 1000)
    return words >= 8 or (varied and (words >= 3 or unspaced or (words >= 1.5 and len(cells) > 50)))
