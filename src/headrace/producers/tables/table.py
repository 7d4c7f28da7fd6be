"""A source of rows: a reader's records, converted a chunk at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from headrace.errors import SourceError
from headrace.features.schema import MAX_EVENT_BYTES
from headrace.producers.source import Row
from headrace.producers.tables.cells import Converter
from headrace.producers.tables.records import CHUNK_ROWS, Batch, TableReader

_CHANGED_KIND_ROWS = 50
_YIELDED_ROWS = 10_000
"""Each chunk becomes a transaction, which has a fixed cost."""
_SHOWN_CHARS = 40
_MISFIT = object()


@dataclass(frozen=True)
class Table:
    name: str
    path: Path | None
    reader: TableReader
    spellings: Mapping[str, str]
    """The schema's name for each column that this source spells differently."""
    converters: Mapping[str, Converter | None]
    """None for a column that is left out."""
    unsampled: Callable[[str], Converter | None]
    """Gives the converter for a column that first appears after the sample."""
    settled: Collection[str | None]
    """Columns whose kind the user gave. However many cells do not fit, the rest goes on."""

    @property
    def progress(self) -> float | None:
        return self.reader.progress

    def chunks(self, follow: bool = False) -> Iterator[list[Row]]:
        for batch in self.reader.batches(follow):
            if not batch.records:
                yield []
            rows: list[Row] = []
            for start in range(0, len(batch.records), CHUNK_ROWS):
                rows += self.rows(Batch(batch.names, batch.records[start : start + CHUNK_ROWS]))
                if len(rows) >= _YIELDED_ROWS or start + CHUNK_ROWS >= len(batch.records):
                    yield rows
                    rows = []

    def rows(self, batch: Batch, watch_kinds: bool = True) -> list[Row]:
        records = batch.records
        problems = [record.problem for record in records]
        names, columns, gaps = [], [], []
        for title, cells in batch.columns():
            name = self.spellings.get(title, title)
            converter = self.converters[name] if name in self.converters else self.unsampled(name)
            if converter is None:
                continue
            values, missing, misfits = _convert(cells, converter)
            changed = len(misfits) >= max(_CHANGED_KIND_ROWS, (len(cells) - len(missing)) / 4)
            if changed and watch_kinds and name not in self.settled:
                # Stop before a run of rows is rejected for what one option would settle.
                line, misfit = records[misfits[0]].line, _misfit(name, cells[misfits[0]], converter)
                raise SourceError(f"{self.name} changes from line {line} on: {misfit}")
            for index in misfits:
                problems[index] = problems[index] or _misfit(name, cells[index], converter)
            names.append(name)
            columns.append(values)
            gaps.append((name, missing + misfits))
        by_row = zip(*columns, strict=True) if columns else [()] * len(records)
        events = list(map(dict, map(zip, repeat(names), by_row)))
        for name, indexes in gaps:
            for index in indexes:
                del events[index][name]
        return [
            Row(record.line, record.raw, fields, problem)
            if len(record.raw) <= MAX_EVENT_BYTES
            else Row(record.line, record.raw, {}, f"is over the limit of {MAX_EVENT_BYTES:,} bytes")
            for record, fields, problem in zip(records, events, problems, strict=True)
        ]


def _convert(cells: NDArray[Any], converter: Converter) -> tuple[list[Any], list[int], list[int]]:
    """Give a column's values, and where they are missing and where they do not fit."""
    # Most columns repeat themselves, so each distinct cell is read once.
    codes, distinct = pd.factorize(cells)
    read = converter.read
    values: list[object] = []
    for cell in distinct.tolist():
        try:
            values.append(read(cell))
        except ValueError:
            values.append(_MISFIT)
    converted = np.array(values, dtype=object)

    def rows_with(marker: object) -> list[int]:
        found = [code for code, value in enumerate(values) if value is marker]
        return np.flatnonzero(np.isin(codes, found)).tolist() if found else []

    return converted[codes].tolist(), rows_with(None), rows_with(_MISFIT)


def _misfit(name: str, cell: str, converter: Converter) -> str:
    shown = cell.strip() if len(cell) <= _SHOWN_CHARS else cell[:_SHOWN_CHARS] + "..."
    return (
        f"column {name!r} has {shown!r}, which is not {converter.expects}; see {converter.remedy}"
    )
