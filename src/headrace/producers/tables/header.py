"""Find the header among a grid's first rows, and fit the rows below it to its columns."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from headrace.producers.tables.missing import is_gap
from headrace.producers.tables.names import fold, name_columns
from headrace.producers.tables.numbers import looks_like_number
from headrace.producers.tables.records import Batch, Record, check_width
from headrace.producers.tables.times import looks_like_time

_ROWS_JUDGED = 200
_CELLS_JUDGED = 50_000
_LONGEST_PLAIN_NAME = 60


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: list[str]
    """The header's cells as saved, to know it again where files were joined."""
    first_line: int
    notes: list[str]

    def batch(self, records: Iterable[Record]) -> Batch:
        """Keep the data rows, each with one cell a column."""
        width, first_line, header = len(self.names), self.first_line, self.header
        kept = []
        for record in records:
            cells = record.cells
            if record.line < first_line or cells == header or _is_blank(cells):
                continue
            if len(cells) != width:
                if len(cells) < width and record.raw.startswith("#"):
                    continue
                if len(cells) < width or not _is_blank(cells[width:]):
                    record.problem = f"has {len(cells)} cells where there are {width} columns"
                record.cells = cells[:width]
            if record.problem:
                record.cells = [""] * width
            kept.append(record)
        return Batch(self.names, kept)


def find_layout(
    records: Sequence[Record], has_header: bool | None, expected: Collection[str], source: str
) -> Layout:
    """Lay out a grid. `expected` has the column names that the user or the stream has given."""
    rows = [record for record in records if not _is_blank(record.cells)]
    if not rows:
        return Layout([], [], 1, [])
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    check_width(width, source)
    judged = rows[: max(10, min(_ROWS_JUDGED, _CELLS_JUDGED // width))]
    start = _count_titles([row.cells for row in judged], width)
    top, below = judged[start], [row.cells for row in judged[start + 1 :]]
    if has_header is None:
        has_header = _is_header(
            top.cells, [cells for cells in below if cells != top.cells], expected
        )
    notes = [f"skipped what is above line {top.line}"] if start else []
    used = max(_used_width(row.cells) for row in rows[start:] if len(row.cells) <= width)
    if not has_header:
        notes.append("no header, so columns are named by position (--header)")
        return Layout(name_columns([str(n + 1) for n in range(used)]), [], top.line, notes)
    titles = list(top.cells)
    if len(titles) == width - 1 and used == width and _has_row_names(below):
        titles.insert(0, "")  # R writes no name above its row names.
    used = max(min(used, len(titles)), _used_width(titles))
    return Layout(name_columns(titles[:used]), top.cells, top.line + 1, notes)


def _count_titles(rows: list[list[str]], width: int) -> int:
    """Count the rows above the table: those much emptier than the rest, and comments."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    for index, cells in enumerate(rows[:-1]):
        below = rows[index + 1 :]
        short = len(cells) < width and (
            _used_width(cells) < max(2, usual - 1) or cells[0].startswith("#")
        )
        sparse = filled[index] < usual and (
            filled[index] <= usual / 2 or _is_all_words(below[0]) > _is_all_words(below[-1])
        )
        names_above_index = not cells[0].strip() and filled[index] == width - 1
        if not (short or sparse) or names_above_index:
            return index
        if not short and _used_width(cells) > 1 and not _is_header(below[0], below[1:], ()):
            return index  # No better header follows: this is one with gaps, or data.
    return len(rows) - 1


def _is_header(top: list[str], below: list[list[str]], expected: Collection[str]) -> bool:
    named = {fold(name) for name in expected if not name.isdecimal()}
    if any(fold(cell) in named for cell in top):
        return True
    if not below:
        return not expected and _is_all_words(top)
    columns = [
        (cell.strip(), [row[index].strip() for row in below if index < len(row)])
        for index, cell in enumerate(top)
        if not is_gap(cell)
    ]
    measured = [(cell, column) for cell, column in columns if _holds_values(column)]
    if any(not _is_value(cell) and cell not in column for cell, column in measured):
        return True
    if measured:
        return _is_numbering([cell for cell, _ in measured], measured)
    # Only words: a name does not come again in its column, while a category does.
    repeating = [(cell, column) for cell, column in columns if len(set(column)) < len(column)]
    if any(cell in column for cell, column in columns):
        return sum(cell in column for cell, column in repeating) < len(repeating) / 2
    return bool(repeating) or all(len(cell) <= _LONGEST_PLAIN_NAME for cell in top)


def _is_numbering(cells: list[str], columns: list[tuple[str, list[str]]]) -> bool:
    """Know columns that are named 0, 1, 2 or by years from a row that happens to count up."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) <= 4 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    counts_up = all(after == before + 1 for before, after in pairwise(numbers))
    years = numbers[0] >= 1800 and not any(cell in column for cell, column in columns)
    return counts_up and (years or (numbers[0] == 0 and len(numbers) > 2))


def _has_row_names(rows: list[list[str]]) -> bool:
    return len({cells[0] for cells in rows}) >= 0.9 * len(rows)


def _holds_values(column: list[str]) -> bool:
    filled = [cell for cell in column if not is_gap(cell)]
    return sum(map(_is_value, filled)) > len(filled) / 2


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_time(cell)


def _is_all_words(cells: list[str]) -> bool:
    return not any(_is_value(cell.strip()) for cell in cells)


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def _used_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)
