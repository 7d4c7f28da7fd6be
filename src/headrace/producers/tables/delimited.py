"""CSV, TSV and other delimited text: dialect detection, and a parser that tolerates stray quotes.

pandas' parser numbers records and not lines, pads short rows silently, and lets one stray quote
swallow the rows after it. CleverCSV misreads some aligned columns and cells with inner spaces, and
raises on an invalid byte that should cost only its own row.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from headrace.errors import ConfigError
from headrace.producers.byte_source import ByteSource
from headrace.producers.options import ReadOptions
from headrace.producers.tables.layout import find_layout
from headrace.producers.tables.lines import MAX_LINE_CHARS, TextSource, reject_invalid_bytes
from headrace.producers.tables.records import Batch, Preview, Record

_SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
"""In order of preference: the later ones are likelier to be part of a cell."""
_SNIFFED_LINES = 200
_MIN_SEPARATORS = 6
"""With fewer, the lines of a quoted cell may look like rows by chance."""
_BARE_NUMBER = re.compile(r"(?<!\S)-?[\d.]+(?:[eE][-+]?\d+)?(?!\S)")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?')

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))


class DelimitedReader:
    def __init__(self, source: ByteSource, options: ReadOptions, expected: Collection[str]) -> None:
        min_lines = 1 if options.header is False else 2
        self._text = text = TextSource(source, options.encoding, min_lines)
        given = options.separator or ("tab" if options.format == "tsv" else None)
        self._dialect = _sniff(text.head, given)
        records = self._dialect.parse(text.head)
        self._layout = find_layout(records, options.header, expected, source.name)
        records += self._probed(has_multiline_cells=any("\n" in row.raw for row in records))

        separator = self._dialect.separator
        notes = [*text.notes, *self._layout.notes]
        if separator != "," and self._dialect.width > 1 and not given:
            notes.insert(0, f"separator: {_SEPARATOR_NAMES.get(separator, separator)}")
        sample = self._layout.batch(records)
        self.preview = Preview(sample, text.complete, notes, likely_point=separator != ";")

    @property
    def progress(self) -> float | None:
        return self._text.source.progress

    def batches(self, follow: bool) -> Iterator[Batch]:
        unparsed: list[str] = []
        line = 1
        for lines in self._text.lines(follow):
            unparsed += lines
            records = self._dialect.parse(unparsed, line, final=False)
            if records:
                end = records[-1].line + records[-1].raw.count("\n") + 1
                unparsed, line = unparsed[end - line :], end
            yield self._layout.batch(records)
        if unparsed:
            yield self._layout.batch(self._dialect.parse(unparsed, line))

    def _probed(self, has_multiline_cells: bool) -> Iterator[Record]:
        for lines in self._text.probes:
            # A probe may begin inside a quoted cell, whose lines could pass for rows.
            aligned = not has_multiline_cells
            # The true line numbers are unknown, but must be among the data's.
            for record in self._dialect.parse(lines, self._layout.first_line, final=False):
                if len(record.cells) == self._dialect.width:
                    aligned = aligned or "\n" in record.raw
                    if aligned:
                        yield record


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'
    width: int = 0
    """The usual number of cells, which tells a stray quote from a real one."""

    def parse(self, lines: list[str], first_line: int = 1, final: bool = True) -> list[Record]:
        """Split lines into records. Unless `final`, stop at a quoted cell that is still open."""
        quote, separator = self.quote, None if self.separator == " " else self.separator
        records = []
        index = 0
        while index < len(lines):
            raw, used = lines[index], 1
            if quote not in raw:
                cells = raw.split(separator)
            elif found := self._parse_quoted(lines, index, final):
                cells, used = found
                raw = "\n".join(lines[index : index + used])
            else:
                break
            record = Record(first_line + index, raw, cells)
            records.append(record if raw.isascii() else reject_invalid_bytes(record))
            index += used
        return records

    def _parse_quoted(
        self, lines: list[str], start: int, final: bool
    ) -> tuple[list[str], int] | None:
        """Give a record's cells and how many lines it takes, or None until more have come."""
        try:
            cells, used = self._read(lines[index] for index in range(start, len(lines)))
            if used == 1 or not self._are_rows(lines[start : start + used]):
                return cells, used
        except csv.Error as error:
            if "end of data" in str(error) and not final:
                rest = lines[start:]
                has_room = sum(map(len, rest)) < MAX_LINE_CHARS
                if has_room and not self._are_rows(rest[:_MIN_SEPARATORS]):
                    return None
        return self._parse_malformed(lines[start]), 1

    def _are_rows(self, lines: list[str]) -> bool:
        """Tell if stray quotes only seem to join these lines, each of which has a row's cells."""
        per_row = self.width - 1
        if self.separator == "\t":  # Prose has no tabs, so two lines are enough to tell.
            lines = lines[:2]
        elif len(lines) * per_row < _MIN_SEPARATORS:
            return False
        return len(lines) > 1 and all(line.count(self.separator) == per_row for line in lines)

    def _parse_malformed(self, line: str) -> list[str]:
        """Try backslash escapes, quotes as text, then lenient CSV, for the usual width."""
        quote = self.quote
        unquoted = [
            cell[1:-1] if cell.count(quote) == 2 and cell[0] == cell[-1] == quote else cell
            for cell in map(str.strip, line.split(self.separator))
        ]
        candidates = [unquoted, self._read([line], strict=False)[0]]
        if "\\" + quote in line:
            candidates.insert(0, self._read([line], strict=False, escape="\\")[0])
        return next((cells for cells in candidates if len(cells) == self.width), candidates[0])

    def _read(
        self, lines: Iterable[str], strict: bool = True, escape: str | None = None
    ) -> tuple[list[str], int]:
        """Read one record with the `csv` module, and count the lines that it takes."""
        ended = (line + "\n" for line in lines)
        reader = csv.reader(
            map(str.expandtabs, ended) if self.separator == " " else ended,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=escape,
            skipinitialspace=True,
            strict=strict,
        )
        return next(reader), reader.line_num


def _sniff(lines: list[str], given: str | None) -> Dialect:
    """Choose the separator that gives most rows one width.

    >>> _sniff(["Sales, by month", "a;b;c", "1,5;2;x", "2,5;3;y"], None)
    Dialect(separator=';', quote='"', width=3)
    """
    lines = [line for line in lines if not line.startswith("# ")][:_SNIFFED_LINES] or lines[:1]
    if given:
        return _fit(_parse_separator(given), lines)[0]
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        return _fit(hint[1], lines)[0]
    *others, (spaced, spaced_share) = [_fit(separator, lines) for separator in _SEPARATOR_NAMES]
    best_share = max(share for _, share in others)
    steady_width = max((dialect.width for dialect, share in others if share >= 0.9), default=0)
    # Numbers between spaces tell aligned columns from prose, names, or dates with times.
    numbers = len(_BARE_NUMBER.findall("\n".join(lines)))
    if spaced_share > 0.9 and numbers >= (0.5 + 2 * steady_width) * len(lines):
        return spaced
    if best_share < 0.4:
        return Dialect("\t", width=1)  # One column, whose cells may have commas.
    return next(dialect for dialect, share in others if share >= 0.9 * best_share)


def _fit(separator: str, lines: list[str]) -> tuple[Dialect, float]:
    """Give the dialect with this separator, and the share of rows that have its width."""
    escaped = re.escape(separator)
    single_quoted = re.compile(rf"(^|{escaped}) ?'[^']*'({escaped}|$)")
    single = sum(bool(single_quoted.search(line)) for line in lines) > len(lines) / 2
    dialect = Dialect(separator, "'" if single and '"' not in "".join(lines) else '"')
    widths = [len(record.cells) for record in dialect.parse(lines) if record.raw.strip()]
    # Counted from the end, so that in a tie the data wins over its titles and header.
    counts = Counter(width for width in reversed(widths) if width > 1)
    width, count = counts.most_common(1)[0] if counts else (1, 0)
    return replace(dialect, width=width), count / max(len(widths), 1)


def _parse_separator(option: str) -> str:
    by_name = {name: separator for separator, name in _SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    separator = by_name.get(option, option)
    if len(separator) != 1 or separator in "\"'\\\r\n":
        raise ConfigError(f"--separator takes one character, 'tab' or 'space', not {option!r}")
    return separator
