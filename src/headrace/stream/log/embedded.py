"""The log in one SQLite file. A row holds a run of records, which makes it several times faster."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import msgpack
from zstandard import ZstdCompressor, ZstdError, decompress

from headrace.errors import FencedError, LogError, OutOfRangeError
from headrace.stream.log.embedded_group import LockGroup, lock_holder
from headrace.stream.log.protocol import (
    Batch,
    Fetched,
    Keep,
    Message,
    Place,
    Positions,
    Span,
    TopicInfo,
)
from headrace.stream.log.sqlite import Database

FILE_NAME = "log.db"
RECENT_BYTES = 256_000_000
"""How much, compressed, a partition of recent records keeps."""
_RUN_LENGTH = 1_000
_ROW_OVERHEAD = 100
_MAX_POLL_BYTES = 4_000_000
_POLL_SECONDS = 0.005
_AT = "topic = ? AND number = ?"

_decode_run = msgpack.Decoder(list[Message]).decode


class EmbeddedLog:
    def __init__(self, folder: Path, recent_bytes: int = RECENT_BYTES) -> None:
        self._folder = folder
        self._recent_bytes = recent_bytes
        self._database = Database(folder / FILE_NAME)

    def __str__(self) -> str:
        return str(self._folder)

    def create(self, topics: Mapping[str, Keep], partitions: int) -> None:
        wanted = [(topic, n, keep) for topic, keep in topics.items() for n in range(partitions)]
        with self._database.writing() as db:
            db.executemany("INSERT OR IGNORE INTO partitions VALUES (?, ?, ?, 0, 0, 0)", wanted)

    def require_lasting(self, topics: Collection[str]) -> None:
        """Nobody else configures this log's topics."""

    def configured_as(self, topics: Mapping[str, Keep]) -> set[str]:
        return set(topics)

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """No topic here is ever deleted, so its name will do for an id."""
        counts = {topic: self.partitions(topic) for topic in topics}
        return {topic: TopicInfo(topic, count) for topic, count in counts.items() if count}

    def partitions(self, topic: str) -> int:
        with self._database.reading() as db:
            return len(db.execute("SELECT 1 FROM partitions WHERE topic = ?", [topic]).fetchall())

    def spans(self, places: Collection[Place], settled: bool = False) -> dict[Place, Span]:
        with self._database.reading() as db:
            return {place: _span(db, place) for place in places}

    def reader(self, positions: Positions) -> "_Reader":
        return _Reader(self._database, dict(positions))

    def writer(self, name: str) -> "_Writer":
        claim = "INSERT INTO writers VALUES (?, 1) ON CONFLICT DO UPDATE SET epoch = epoch + 1"
        with self._database.writing() as db:
            [(epoch,)] = db.execute(f"{claim} RETURNING epoch", [name]).fetchall()
        return _Writer(self._database, name, epoch, self._recent_bytes)

    def trim(self, place: Place, below: int) -> None:
        with self._database.writing() as db:
            _trim(db, place, below)

    def group(self, name: str, topics: Collection[str], address: str, session: float) -> LockGroup:
        places = [Place(topic, n) for topic in topics for n in range(self.partitions(topic))]
        return LockGroup(self._folder, places, address)

    @contextmanager
    def borrow(self, group: str, places: Collection[Place]) -> Iterator[bool]:
        locks = LockGroup(self._folder, places, address="")
        try:
            yield locks.poll(timeout=0) == set(places)
        finally:
            locks.leave()

    def holder(self, group: str, place: Place) -> str | None:
        return lock_holder(self._folder, place)

    def close(self) -> None:
        self._database.close()


class _Reader:
    def __init__(self, database: Database, positions: Positions) -> None:
        self._database = database
        self._positions = positions
        self._turns = list(positions)

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        deadline = time.monotonic() + timeout
        while not (fetched := self._fetch(limit)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        for place, offsets, _ in fetched:
            self._positions[place] = offsets[-1] + 1
        return fetched

    def positions(self) -> Positions:
        return dict(self._positions)

    def close(self) -> None:
        """It holds nothing of its own."""

    def _fetch(self, limit: int) -> list[Fetched]:
        # Each partition goes first in turn, so that a busy one cannot starve the others.
        self._turns = self._turns[1:] + self._turns[:1]
        fetched: list[Fetched] = []
        with self._database.reading() as db:
            for place in self._turns:
                position, span = self._positions[place], _span(db, place)
                if not span.start <= position <= span.end:
                    raise OutOfRangeError(f"{place} no longer has offset {position}")
                runs = (
                    f"SELECT first, after, data FROM runs WHERE {_AT} AND after > ? ORDER BY after"
                )
                size = 0
                for first, after, data in db.execute(runs, [*place, position]):
                    if not limit or size > _MAX_POLL_BYTES:
                        break
                    skip = max(0, position - first)
                    run, size = _unpack(data, after - first), size + len(data)
                    messages = run[skip : skip + limit]
                    offsets = range(first + skip, first + skip + len(messages))
                    fetched.append(Fetched(place, offsets, messages))
                    limit -= len(messages)
        return fetched


class _Writer:
    def __init__(self, database: Database, name: str, epoch: int, recent_bytes: int) -> None:
        self._database = database
        self._name = name
        self._epoch = epoch
        self._recent_bytes = recent_bytes
        self._compress = ZstdCompressor(level=1, write_checksum=True).compress

    def commit(self, batch: Batch) -> Positions:
        with self._database.writing() as db:
            [(epoch,)] = db.execute("SELECT epoch FROM writers WHERE name = ?", [self._name])
            if epoch != self._epoch:
                raise FencedError(f"another process has taken over {self._name}")
            return {place: self._append(db, place, run) for place, run in batch.items() if run}

    def close(self) -> None:
        """It holds nothing of its own."""

    def _append(self, db: sqlite3.Connection, place: Place, messages: Sequence[Message]) -> int:
        end = _span(db, place).end
        [(keep, written)] = db.execute(f"SELECT keep, written FROM partitions WHERE {_AT}", place)
        by_key = keep == Keep.LATEST_BY_KEY
        length = 1 if by_key else _RUN_LENGTH
        for at in range(0, len(messages), length):
            run = messages[at : at + length]
            data, key = self._compress(msgpack.encode(run)), run[0].key if by_key else None
            if by_key:
                db.execute(f"DELETE FROM runs WHERE {_AT} AND key = ?", [*place, key])
            written += len(data) + _ROW_OVERHEAD
            row = [*place, end, end + len(run), written, key, data]
            db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            end += len(run)
        db.execute(
            f"UPDATE partitions SET end = ?, written = ? WHERE {_AT}", [end, written, *place]
        )
        if keep == Keep.RECENT and written > self._recent_bytes:
            oldest = f"SELECT first FROM runs WHERE {_AT} AND written > ? ORDER BY after LIMIT 1"
            [(first,)] = db.execute(oldest, [*place, written - self._recent_bytes])
            _trim(db, place, first)
        return end


def _span(db: sqlite3.Connection, place: Place) -> Span:
    row = db.execute(f"SELECT start, end FROM partitions WHERE {_AT}", place).fetchone()
    if row is None:
        raise LogError(f"there is no partition {place}")
    return Span(*row)


def _trim(db: sqlite3.Connection, place: Place, below: int) -> None:
    db.execute(f"DELETE FROM runs WHERE {_AT} AND after <= ?", [*place, below])
    db.execute(f"UPDATE partitions SET start = max(start, ?) WHERE {_AT}", [below, *place])


def _unpack(data: bytes, count: int) -> list[Message]:
    """Damage yields records that no reader accepts, so each deals with it in its own way."""
    try:
        return _decode_run(decompress(data))
    except (ZstdError, ValueError, MemoryError):
        return [Message(b"(damaged on disk)")] * count
