"""Find how a delimited file is written.

CleverCSV is not used here: it misreads some aligned columns and cells with inner spaces, and
raises on a stray byte that should cost only its own row.
"""

import re
from collections import Counter
from dataclasses import replace

from headrace.errors import ConfigError
from headrace.producers.tables.splitter import Dialect, Splitter

SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
"""In order of preference: the later ones are likelier to be part of a cell."""
_LINES_JUDGED = 200
_BARE_NUMBER = re.compile(r"(?<!\S)-?[\d.]+(?:[eE][-+]?\d+)?(?!\S)")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?')


def find_dialect(lines: list[str], separator: str | None) -> Dialect:
    """Choose the separator that gives most rows one width.

    >>> find_dialect(["Sales, by month", "a;b;c", "1,5;2;x", "2,5;3;y"], None)
    Dialect(separator=';', quote='"', width=3)
    """
    lines = [line for line in lines if not line.startswith("# ")][:_LINES_JUDGED] or lines[:1]
    if separator:
        return _try(_character(separator), lines)[0]
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        return _try(hint[1], lines)[0]
    *marks, (spaced, spaced_share) = [_try(candidate, lines) for candidate in SEPARATOR_NAMES]
    best_share = max(share for _, share in marks)
    steady_width = max((dialect.width for dialect, share in marks if share >= 0.9), default=0)
    # Numbers between spaces tell aligned columns from prose, names, or dates with times.
    numbers = len(_BARE_NUMBER.findall("\n".join(lines)))
    if spaced_share > 0.9 and numbers >= (0.5 + 2 * steady_width) * len(lines):
        return spaced
    if best_share < 0.4:
        return Dialect("\t", width=1)  # One column, whose cells may have commas.
    return next(dialect for dialect, share in marks if share >= 0.9 * best_share)


def _try(separator: str, lines: list[str]) -> tuple[Dialect, float]:
    """Give the dialect with this separator, and the share of rows that it splits alike."""
    mark = re.escape(separator)
    single_quoted = re.compile(rf"(^|{mark}) ?'[^']*'({mark}|$)")
    single = sum(bool(single_quoted.search(line)) for line in lines) > len(lines) / 2
    dialect = Dialect(separator, "'" if single and '"' not in "".join(lines) else '"')
    rows = [
        record.cells for record in Splitter(dialect).split(lines, final=True) if record.raw.strip()
    ]
    # Counted from the end, so that in a tie the data wins over its titles and header.
    widths = Counter(len(cells) for cells in reversed(rows) if len(cells) > 1)
    if not widths:
        return replace(dialect, width=1), 0.0
    width, count = widths.most_common(1)[0]
    return replace(dialect, width=width), count / len(rows)


def _character(separator: str) -> str:
    by_name = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
    mark = by_name.get(separator, separator)
    if len(mark) != 1 or mark in "\"'\\\r\n":
        raise ConfigError(f"--separator takes one character, 'tab' or 'space', not {separator!r}")
    return mark
