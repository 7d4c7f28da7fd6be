"""Rows in a seeded random order, sorted on disk so that memory stays flat."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from random import Random

from msgspec import json, structs

from headrace.errors import DiskError, SourceError
from headrace.producers.source import Row, RowSource, bounded

_CHUNK_ROWS = 2_000


class Shuffled:
    """The rows of several sources as one, since each file may hold one class."""

    def __init__(self, sources: Sequence[RowSource], seed: int) -> None:
        self._sources = sources
        self._seed = seed
        self.name = " + ".join(source.name for source in sources)
        self.files = [each.path for each in sources if each.path]
        self.path: Path | None = self.files[0] if len(self.files) == len(sources) else None
        self.progress = 0.0

    def chunks(self, follow: bool = False) -> Iterator[list[Row]]:
        if follow:
            raise SourceError("--shuffle needs every row first, so it cannot go with --follow")
        try:
            # With no name, SQLite makes a temporary file and removes it however the process ends.
            with closing(sqlite3.connect("", check_same_thread=False)) as store:
                yield from self._through(store)
        except sqlite3.OperationalError as error:
            raise DiskError(f"cannot shuffle in the temporary directory: {error}") from None

    def _through(self, store: sqlite3.Connection) -> Iterator[list[Row]]:
        random = Random(self._seed).random
        store.execute("CREATE TABLE rows (place REAL, row BLOB)")
        total = done = 0
        for source in self._sources:
            for rows in source.chunks():
                stored = [(random(), json.encode(self._traceable(row, source))) for row in rows]
                store.executemany("INSERT INTO rows VALUES (?, ?)", stored)
                total += len(rows)
                yield []
        decode = json.Decoder(Row).decode
        ordered = store.execute("SELECT row FROM rows ORDER BY place, rowid")
        for chunk in bounded((decode(row) for (row,) in ordered), _CHUNK_ROWS):
            done += len(chunk)
            self.progress = done / max(total, 1)
            yield chunk

    def _traceable(self, row: Row, source: RowSource) -> Row:
        if row.problem and len(self._sources) > 1:
            return structs.replace(row, problem=f"{row.problem} (in {source.name})")
        return row
