"""The few kinds of figure. Users' names are values and never keys, which a browser reorders."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

MAX_ROWS = 15
MAX_CLASSES = 10
Cell = str | int | float | None


class Bars(Struct, tag=True):
    bars: list[tuple[str, float]]
    unit: Literal["share", "weight", "size"]
    """A weight has a sign that matters."""
    heading: str = ""


class Table(Struct, tag=True):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    words: int = 1
    """So many columns at the left hold words, and the rest figures."""


class Matrix(Struct, tag=True):
    classes: list[str]
    others: int
    """So many more classes share a last row and column."""
    counts: list[list[int]]
    mistakes: list[tuple[str, str, int]]


class Tree(Struct, tag=True):
    question: str | None
    answer: Cell
    share: float | None
    count: int
    branches: list["Tree"]
    """For yes, then for no. A question has none where the tree is cut off."""


class Scatter(Struct, tag=True):
    axes: list[str]
    groups: list[tuple[str, list[tuple[float, float]]]]


class Trace(Struct, tag=True):
    heights: list[float]
    """From 0 to 1."""
    ticks: list[str]
    """Evenly spaced, from the bottom to the top."""


Figure = Bars | Table | Matrix | Tree | Scatter | Trace


class Exhibit(Struct):
    title: str
    note: str
    figures: Sequence[Figure] = ()


class Section(Struct):
    model: str | None
    exhibits: list[Exhibit]


def largest(values: Mapping[str, float], limit: int = MAX_ROWS) -> list[tuple[str, float]]:
    return sorted(values.items(), key=lambda pair: -abs(pair[1]))[:limit]


def beyond(items: Collection[object], limit: int, plural: str) -> str:
    """Own up to what a figure leaves out.

    >>> beyond(range(40), 15, "columns"), beyond(range(4), 15, "columns")
    (' 15 of 40 columns are shown.', '')
    """
    return f" {limit} of {len(items):,} {plural} are shown." if len(items) > limit else ""


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def short(value: Cell) -> str:
    """Write a value for use within a sentence.

    >>> short(123456.789), short(0.012345), short("red")
    ('123,457', '0.01235', 'red')
    """
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:,.4g}"
    return str(value)


def listed(pairs: Iterable[tuple[str, Cell]]) -> str:
    return ", ".join(f"{name} {short(value)}" for name, value in pairs)
