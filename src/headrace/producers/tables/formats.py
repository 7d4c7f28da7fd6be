"""Choose a reader by what a source holds, whatever it is called."""

import re
from collections.abc import Collection

from headrace.errors import SourceError
from headrace.producers.options import Format, ReadOptions
from headrace.producers.tables.delimited import DelimitedReader
from headrace.producers.tables.feed import Feed
from headrace.producers.tables.json_lines import JsonLinesReader
from headrace.producers.tables.records import Reader
from headrace.producers.tables.workbook import WorkbookReader

_JSON_START = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*([{\[\]]|$))')
_ENCODING_MARKS = b"\0\xef\xbb\xbf\xfe\xff"


def open_reader(feed: Feed, options: ReadOptions, expected: Collection[str]) -> Reader:
    """Open a source. `expected` has the column names that the user or the stream has given."""
    form = options.format or _recognise(feed)
    if form == "jsonl":
        return JsonLinesReader(feed, options)
    if form not in ("parquet", "xlsx"):
        return DelimitedReader(feed, options, expected)
    if feed.path is None:
        raise SourceError(f"{feed.name}: {form} cannot be read from a pipe; save it to a file")
    if form == "xlsx":
        return WorkbookReader(feed.name, feed.path, options, expected)
    from headrace.producers.tables.parquet import ParquetReader  # Slow to import.

    return ParquetReader(feed.name, feed.path)


def _recognise(feed: Feed) -> Format:
    start = next(filter(None, feed.peek()), b"")
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    named_json = feed.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if named_json or _JSON_START.match(start[:1000].translate(None, _ENCODING_MARKS)):
        return "jsonl"
    return "csv"
