"""The rows of the embedded log. Each holds a run of records, under a checksum.

The numbers beside a run have no checksum, so they are checked against each other: a row must hold
as many records as its offsets say, and the rows must cover their partition.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import msgpack
from zstandard import ZstdCompressor, ZstdError, decompress

from headrace.errors import LogError
from headrace.stream.log.protocol import Message, OffsetRange, Retention, TopicPartition

AT = "topic = ? AND number = ?"
MAX_RUN_BYTES = 4_000_000
RUN_LENGTH = 1_000
# Damage can change a value's type.
_START, _END, _FIRST, _AFTER, _WRITTEN = (
    f"ifnull(CAST({name} AS INT), 0)" for name in ("start", "end", "first", "after", "written")
)
_DATA = "ifnull(CAST(data AS BLOB), x'')"
_SELECT = f"SELECT rowid, {_FIRST}, {_AFTER}, {_WRITTEN}, {_DATA} FROM runs WHERE {AT}"
_SELECT_PARTITION = f"SELECT {_START}, {_END}, keep, {_WRITTEN} FROM partitions WHERE {AT}"

_decode_run = msgpack.Decoder(list[Message]).decode


class Run(NamedTuple):
    first: int
    after: int
    messages: list[Message] | None
    """None if they are damaged or missing."""
    size: int = 0


class Row(NamedTuple):
    rowid: int
    first: int
    after: int
    written: int
    data: bytes

    def unpack(self) -> Run:
        try:
            messages = _decode_run(encoded := decompress(self.data))
        except (ZstdError, ValueError, MemoryError, OverflowError):
            return Run(self.first, self.after, None)
        sound = len(messages) == self.after - self.first
        return Run(self.first, self.after, messages if sound else None, len(encoded))


class Partition(NamedTuple):
    start: int
    end: int
    keep: str
    written: int
    """The bytes ever added. If kept by key, minus the number of rows, so that none goes unseen."""

    @property
    def by_key(self) -> bool:
        return self.keep == Retention.LATEST_BY_KEY


def pack(
    messages: Sequence[Message], compressor: ZstdCompressor | None = None, length: int = RUN_LENGTH
) -> Iterator[tuple[Sequence[Message], bytes]]:
    """Cut records into runs that are bounded in number and in bytes, and compress each."""
    compressor = compressor or new_compressor()
    for at in range(0, len(messages), length):
        encoded = msgpack.encode(run := messages[at : at + length])
        if len(encoded) > MAX_RUN_BYTES and len(run) > 1:
            yield from pack(run, compressor, (len(run) + 1) // 2)
        else:
            yield run, compressor.compress(encoded)


def new_compressor() -> ZstdCompressor:
    return ZstdCompressor(level=1, write_checksum=True)


def select(
    db: sqlite3.Connection, place: TopicPartition, clause: str, *values: object
) -> Iterator[Row]:
    return map(Row._make, db.execute(f"{_SELECT} {clause}", [*place, *values]))


def partition(db: sqlite3.Connection, place: TopicPartition) -> Partition:
    row = db.execute(_SELECT_PARTITION, place).fetchone()
    if row is None:
        raise LogError(f"there is no partition {place}")
    return Partition._make(row)


def span(db: sqlite3.Connection, place: TopicPartition) -> OffsetRange:
    """Where a partition's own numbers disagree with its sound rows, the rows are right."""
    start, end, _, written = stored = partition(db, place)
    edge = f"SELECT {{}} FROM runs WHERE {AT} ORDER BY after {{}} LIMIT 1"
    if db.execute(edge.format("first", "ASC"), place).fetchone() not in (None, (start,)):
        row = next(select(db, place, "ORDER BY after LIMIT 1"))
        if row.first < start and row.unpack().messages:
            start = row.first
    if db.execute(edge.format("after", "DESC"), place).fetchone() not in (None, (end,)):
        row = next(select(db, place, "ORDER BY after DESC LIMIT 1"))
        is_last = written == (-count(db, place) if stored.by_key else row.written)
        if (row.after > end or is_last) and row.unpack().messages:
            end = row.after
    return OffsetRange(min(start, end), end)


def count(db: sqlite3.Connection, place: TopicPartition) -> int:
    return int(db.execute(f"SELECT count(*) FROM runs WHERE {AT}", place).fetchone()[0])


def runs(
    db: sqlite3.Connection, place: TopicPartition, position: int, stored: Partition
) -> Iterator[Run]:
    """Read from a position to the end. Each stretch of damage is one run with no records."""
    if stored.by_key:
        # Its offsets have gaps anyway, so all of its few rows are checked and counted instead.
        found = [row.unpack() for row in select(db, place, "ORDER BY after")]
        miscounted = stored.written < 0 and -stored.written != len(found)
        if miscounted or not all(run.messages for run in found):
            yield Run(position, stored.end, None)
            return
    for row in select(db, place, "AND after > ? ORDER BY after", position):
        if (run := row.unpack()).messages:
            if run.first > position and not stored.by_key:
                yield Run(position, run.first, None)
            yield run
            position = run.after
    if position < stored.end and position < (end := span(db, place).end):
        yield Run(position, end, None)


def insert(
    db: sqlite3.Connection,
    place: TopicPartition,
    first: int,
    messages: Sequence[Message],
    written: int,
) -> None:
    for run, data in pack(messages):
        row = [*place, first, first := first + len(run), written, None, data]
        db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)


def delete(db: sqlite3.Connection, row: Row) -> None:
    db.execute("DELETE FROM runs WHERE rowid = ?", [row.rowid])


def trim(db: sqlite3.Connection, place: TopicPartition, below: int) -> None:
    """The first row that is left begins exactly at the partition's start."""
    start = max(below, span(db, place).start)
    db.execute(f"DELETE FROM runs WHERE {AT} AND after <= ?", [*place, below])
    for row in list(select(db, place, "ORDER BY after LIMIT 1")):
        if row.first < below and (messages := row.unpack().messages):
            delete(db, row)
            insert(db, place, below, messages[below - row.first :], row.written)
    db.execute(f"UPDATE partitions SET start = ? WHERE {AT}", [start, *place])
