"""Parquet. A row's line is its number, from 1."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from headrace.errors import SourceError
from headrace.producers.tables.records import (
    CHUNK_ROWS,
    SAMPLE_ROWS,
    Batch,
    Preview,
    Record,
    align,
    check_width,
    flatten,
)

_CHUNK_CELLS = 100_000
_SCANNED_CHUNKS = 500
_BUFFER_BYTES = 64 * 1024


class ParquetReader:
    def __init__(self, name: str, path: Path) -> None:
        self._name = name
        self._path = path
        self._total = 0
        self.progress = 0.0
        rows = []
        for index, chunk in zip(range(_SCANNED_CHUNKS), self._chunks(), strict=False):
            if index == 0:
                scanned = min(self._total, _SCANNED_CHUNKS * len(chunk))
                share = min(SAMPLE_ROWS, 2 * len(chunk)) * len(chunk) // max(scanned, 1)
            rows += self._rows(chunk.slice(0, share) if index else chunk, first_line=1)
        sample, complete = align(rows, name), len(rows) == self._total
        # Only what is nested, such as a list's third item, can be left out.
        self.preview = Preview(sample, complete, typed=True, is_optional=lambda path: "." in path)

    def batches(self, follow: bool) -> Iterator[Batch]:
        if follow:
            raise SourceError(f"{self._name} is Parquet; only plain text can be followed")
        done = 0
        for chunk in self._chunks():
            rows = self._rows(chunk, done + 1)
            done += len(rows)
            self.progress = done / self._total
            yield align(rows, self._name)

    def _chunks(self) -> Iterator[pa.RecordBatch]:
        try:
            with pq.ParquetFile(self._path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
                self._total, width = file.metadata.num_rows, file.metadata.num_columns
                check_width(width, self._name)
                size = min(CHUNK_ROWS, _CHUNK_CELLS // max(width, 1))
                # The index that pandas saves without a name is no part of the data.
                columns = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
                yield from file.iter_batches(size, columns=columns, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            reason = " ".join(str(error).split())
            raise SourceError(f"cannot read {self._name} as Parquet: {reason}") from None

    @staticmethod
    def _rows(chunk: pa.RecordBatch, first_line: int) -> list[tuple[Record, dict[str, str]]]:
        rows = (dict(flatten(row)) for row in chunk.to_pylist())
        return [
            (Record(line, json.dumps(cells, ensure_ascii=False), []), cells)
            for line, cells in enumerate(rows, first_line)
        ]
