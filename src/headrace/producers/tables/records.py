"""What every format is reduced to: named columns of cells that are still text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd
from msgspec import Struct
from numpy.typing import NDArray

from headrace.errors import SourceError
from headrace.features.schema import MAX_COLUMNS
from headrace.features.values import spell

CHUNK_ROWS = 2_000
SAMPLE_ROWS = 5_000
"""Rows sampled from the start of a source, and about as many again from the rest."""


class Record(Struct, gc=False):
    """One row as it was saved. A record with a problem has blank cells."""

    line: int
    raw: str
    cells: list[str]
    problem: str | None = None


@dataclass(frozen=True)
class Batch:
    """Records that have one cell for each name."""

    names: Sequence[str]
    records: Sequence[Record]

    def columns(self) -> Iterator[tuple[str, NDArray[Any]]]:
        cells = [record.cells for record in self.records]
        frame = pd.DataFrame(cells, columns=range(len(self.names)), dtype=object)
        return zip(self.names, frame.to_numpy().T, strict=True)


@dataclass(frozen=True)
class Preview:
    """What a reader found on opening its source."""

    sample: Batch
    complete: bool
    """Whether the sample is all that there is."""
    notes: Sequence[str] = field(default_factory=list)
    likely_point: bool = False
    """Whether 1.234 can be taken for a fraction when nothing else tells."""
    typed: bool = False
    """Whether the format stores numbers as numbers, which are then spelled with a point."""
    is_optional: Callable[[str], bool] = field(default=lambda name: False, kw_only=True)
    """Whether a column may be absent from the sample only because no row has a value for it."""


class TableReader(Protocol):
    """One source in one format."""

    @property
    def preview(self) -> Preview: ...

    @property
    def progress(self) -> float | None: ...

    def batches(self, follow: bool) -> Iterator[Batch]:
        """Read from the first record. An empty batch means that the source is idle."""


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise SourceError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")


def flatten(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """List nested values by dotted path.

    >>> dict(flatten({"a": {"b": 1}, "c": [2, 3]}))
    {'a.b': '1', 'c.0': '2', 'c.1': '3'}
    """
    if not isinstance(value, dict | list):
        yield path, spell(value)
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from flatten(item, f"{path}.{key}" if path else str(key).strip())


def align(rows: Sequence[tuple[Record, dict[str, str]]], source: str) -> Batch:
    """Fill in records from cells by name, where each record may have other names."""
    names = list(dict.fromkeys(name for _, cells in rows for name in cells))
    check_width(len(names), source)
    for record, cells in rows:
        record.cells = [cells.get(name, "") for name in names]
    return Batch(names, [record for record, _ in rows])
