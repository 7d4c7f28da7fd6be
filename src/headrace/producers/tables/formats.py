"""Format detection: choose a source's reader by its content."""

import re
from collections.abc import Collection

from headrace.errors import SourceError
from headrace.producers.byte_source import ByteSource, first_block
from headrace.producers.options import Format, ReadOptions
from headrace.producers.tables.delimited import DelimitedReader
from headrace.producers.tables.json_lines import JsonLinesReader
from headrace.producers.tables.records import TableReader
from headrace.producers.tables.workbook import WorkbookReader

_JSON_START = re.compile(rb'\s*(\{\s*("|\}|$)|\[\s*([{\[\]]|$))')
_ENCODING_MARKS = b"\0\xef\xbb\xbf\xfe\xff"


def open_reader(source: ByteSource, options: ReadOptions, expected: Collection[str]) -> TableReader:
    """Open a source. `expected` has the column names that the user or the stream has given."""
    form = options.format or _detect_format(source)
    if form == "jsonl":
        return JsonLinesReader(source, options)
    if form not in ("parquet", "xlsx"):
        return DelimitedReader(source, options, expected)
    if source.path is None:
        raise SourceError(f"{source.name}: {form} cannot be read from a pipe; save it to a file")
    if form == "xlsx":
        return WorkbookReader(source.name, source.path, options, expected)
    from headrace.producers.tables.parquet import ParquetReader  # Slow to import.

    return ParquetReader(source.name, source.path)


def _detect_format(source: ByteSource) -> Format:
    start = first_block(source)
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "xlsx"
    named_json = source.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    if named_json or _JSON_START.match(start[:1000].translate(None, _ENCODING_MARKS)):
        return "jsonl"
    return "csv"
