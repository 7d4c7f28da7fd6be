"""Lines to records of cells, with quotes as the standard has them and as people leave them."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headrace.producers.tables.lines import MAX_LINE_CHARS, UNDECODED
from headrace.producers.tables.records import Record

if TYPE_CHECKING:
    from _csv import Reader

_TELLING_SEPARATORS = 6

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    width: int = 0
    """The usual number of cells, which tells a bare quote from a real one."""


class Splitter:
    """One pass over a source. Lines are held back while a quoted cell is open.

    pandas' parser is not used here: it numbers records and not lines, pads short rows without a
    word, and lets one stray quote swallow the rows after it.
    """

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._held: list[str] = []
        self._line = 1

    def split(self, arrived: list[str], final: bool = False) -> list[Record]:
        separator, quote = self._dialect.separator, self._dialect.quote
        lines = self._held + arrived
        records = []
        index = 0
        while index < len(lines):
            raw, used = lines[index], 1
            if quote not in raw:
                cells = raw.split(None if separator == " " else separator)
            elif found := self._quoted(lines, index, final):
                cells, used = found
                raw = "\n".join(lines[index : index + used])
            else:
                break
            record = Record(self._line + index, raw, cells)
            records.append(record if raw.isascii() else reject_undecoded(record))
            index += used
        self._held = lines[index:]
        self._line += index
        return records

    def _quoted(self, lines: list[str], start: int, final: bool) -> tuple[list[str], int] | None:
        """Give a record's cells and how many lines it takes, or None until more have come."""
        reader = self._reader(lines, start, len(lines))
        try:
            cells = next(reader)
        except csv.Error as error:
            if "end of data" in str(error) and not final and self._may_go_on(lines, start):
                return None
        else:
            used = reader.line_num
            if used == 1 or not self._are_rows(lines[start : start + used]):
                return cells, used
        return self._irregular(lines[start]), 1

    def _may_go_on(self, lines: list[str], start: int) -> bool:
        rest = lines[start:]
        return sum(map(len, rest)) < MAX_LINE_CHARS and not self._are_rows(
            rest[:_TELLING_SEPARATORS]
        )

    def _are_rows(self, lines: list[str]) -> bool:
        """Tell if quotes only seem to join these lines, each of which has a row's cells."""
        separator, per_row = self._dialect.separator, self._dialect.width - 1
        if len(lines) < 2:
            return False
        if separator == "\t":  # Prose has none, so two lines tell.
            return all(line.count(separator) == per_row for line in lines[:2])
        beyond_chance = len(lines) * per_row >= _TELLING_SEPARATORS
        return beyond_chance and all(line.count(separator) == per_row for line in lines)

    def _irregular(self, line: str) -> list[str]:
        """Read a line that breaks the standard in the first way that gives the usual width."""
        readings = list(self._readings(line))
        return next((cells for cells in readings if len(cells) == self._dialect.width), readings[0])

    def _readings(self, line: str) -> Iterator[list[str]]:
        quote = self._dialect.quote
        if "\\" + quote in line:
            yield next(self._reader([line], 0, 1, strict=False, escape="\\"))
        cells = [cell.strip() for cell in line.split(self._dialect.separator)]
        yield [
            cell[1:-1] if cell.count(quote) == 2 and cell[0] == cell[-1] == quote else cell
            for cell in cells
        ]
        yield next(self._reader([line], 0, 1, strict=False))

    def _reader(
        self,
        lines: list[str],
        start: int,
        stop: int,
        strict: bool = True,
        escape: str | None = None,
    ) -> "Reader":
        ended = (lines[index] + "\n" for index in range(start, stop))
        return csv.reader(
            map(str.expandtabs, ended) if self._dialect.separator == " " else ended,
            delimiter=self._dialect.separator,
            quotechar=self._dialect.quote,
            escapechar=escape,
            skipinitialspace=True,
            strict=strict,
        )


def reject_undecoded(record: Record) -> Record:
    if UNDECODED.search(record.raw):
        record.raw = UNDECODED.sub("\ufffd", record.raw)
        record.problem = "has bytes that are not valid in the file's encoding; see --encoding"
    return record
