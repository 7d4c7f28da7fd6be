"""Tell titles, column names and data apart in a grid's first rows."""

from collections.abc import Collection
from itertools import pairwise

from headrace.producers.tables.missing import is_gap
from headrace.producers.tables.names import fold
from headrace.producers.tables.numbers import looks_like_number
from headrace.producers.tables.times import looks_like_time

_LONGEST_PLAIN_NAME = 60


def count_titles(rows: list[list[str]], width: int) -> int:
    """Count the rows above the table: those much emptier than the rest, and comments."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    for index, cells in enumerate(rows[:-1]):
        below = rows[index + 1 :]
        next_full = next(
            (rows[n] for n in range(index + 1, len(rows)) if filled[n] >= usual), cells
        )
        names_follow = _is_all_words(next_full) and not _is_all_words(below[-1])
        short = len(cells) < width and (
            used_width(cells) < max(2, usual - 1) or cells[0].startswith("#") or names_follow
        )
        sparse = filled[index] < usual and (filled[index] <= usual / 2 or names_follow)
        names_above_index = not cells[0].strip() and filled[index] == width - 1
        if not (short or sparse) or names_above_index:
            return index
        could_be_row = not short and (used_width(cells) > 1 or _is_value(cells[0]))
        if could_be_row and not names_follow and not is_header(below[0], below[1:], ()):
            return index  # No better header follows: this is one with gaps, or data.
    return len(rows) - 1


def is_header(top: list[str], below: list[list[str]], expected: Collection[str]) -> bool:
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


def has_row_names(rows: list[list[str]]) -> bool:
    return len({cells[0] for cells in rows}) >= 0.9 * len(rows)


def _holds_values(column: list[str]) -> bool:
    filled = [cell for cell in column if not is_gap(cell)]
    return sum(map(_is_value, filled)) > len(filled) / 2


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_time(cell)


def _is_all_words(cells: list[str]) -> bool:
    return not any(_is_value(cell.strip()) for cell in cells)


def used_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)
