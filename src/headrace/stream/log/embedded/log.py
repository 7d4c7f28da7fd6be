"""The log in one SQLite file. A row holds a run of records, which makes it several times faster."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from headrace.errors import FencedError, OutOfRangeError
from headrace.stream.log.embedded import rows as rows
from headrace.stream.log.embedded.damage import Damage, Gap
from headrace.stream.log.embedded.group import LockGroup, lock_holder
from headrace.stream.log.embedded.rows import AT
from headrace.stream.log.embedded.sqlite import Database
from headrace.stream.log.protocol import (
    Batch,
    Fetched,
    Message,
    OffsetRange,
    Offsets,
    Retention,
    TopicInfo,
    TopicPartition,
)

FILE_NAME = "log.db"
RECENT_BYTES = 256_000_000
"""How much, compressed, a partition of recent records keeps."""
_ROW_OVERHEAD = 100
_POLL_SECONDS = 0.005
_FRAMED = (".journal", ".snapshots")
"""Their readers check each record, and can do without some. They get a stand-in for damage."""


class EmbeddedLog:
    def __init__(self, folder: Path, recent_bytes: int = RECENT_BYTES) -> None:
        self._folder = folder
        self._recent_bytes = recent_bytes
        self._database = Database(folder / FILE_NAME)
        self.damage = Damage(self._database, folder)

    def __str__(self) -> str:
        return str(self._folder)

    def create(self, topics: Mapping[str, Retention], partitions: int) -> None:
        wanted = [(topic, n, keep) for topic, keep in topics.items() for n in range(partitions)]
        with self._database.writing() as db:
            db.executemany("INSERT OR IGNORE INTO partitions VALUES (?, ?, ?, 0, 0, 0)", wanted)

    def require_lasting(self, topics: Collection[str]) -> None:
        """Nobody else configures this log's topics."""

    def configured_as(self, topics: Mapping[str, Retention]) -> set[str]:
        return set(topics)

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """No topic here is ever deleted, so its name will do for an id."""
        counts = {topic: self.partitions(topic) for topic in topics}
        return {topic: TopicInfo(topic, count) for topic, count in counts.items() if count}

    def partitions(self, topic: str) -> int:
        with self._database.reading() as db:
            return len(db.execute("SELECT 1 FROM partitions WHERE topic = ?", [topic]).fetchall())

    def spans(
        self, places: Collection[TopicPartition], settled: bool = False
    ) -> dict[TopicPartition, OffsetRange]:
        with self._database.reading() as db:
            return {place: rows.span(db, place) for place in places}

    def reader(self, positions: Offsets) -> "_Reader":
        return _Reader(self._database, self.damage, dict(positions))

    def writer(self, name: str) -> "_Writer":
        claim = "INSERT INTO writers VALUES (?, 1) ON CONFLICT DO UPDATE SET epoch = epoch + 1"
        with self._database.writing() as db:
            [(epoch,)] = db.execute(f"{claim} RETURNING epoch", [name]).fetchall()
        return _Writer(self._database, name, epoch, self._recent_bytes)

    def trim(self, place: TopicPartition, below: int) -> None:
        with self._database.writing() as db:
            rows.trim(db, place, below)

    def group(self, name: str, topics: Collection[str], address: str, session: float) -> LockGroup:
        places = [
            TopicPartition(topic, n) for topic in topics for n in range(self.partitions(topic))
        ]
        return LockGroup(self._folder, places, address)

    @contextmanager
    def borrow(self, group: str, places: Collection[TopicPartition]) -> Iterator[bool]:
        locks = LockGroup(self._folder, places, address="")
        try:
            yield locks.poll(timeout=0) == set(places)
        finally:
            locks.leave()

    def holder(self, group: str, place: TopicPartition) -> str | None:
        return lock_holder(self._folder, place)

    def close(self) -> None:
        self._database.close()


class _Reader:
    def __init__(self, database: Database, damage: Damage, positions: Offsets) -> None:
        self._damage = damage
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

    def positions(self) -> Offsets:
        return dict(self._positions)

    def close(self) -> None:
        """It holds nothing of its own."""

    def _fetch(self, limit: int) -> list[Fetched]:
        # Each partition goes first in turn, so that a busy one cannot starve the others.
        self._turns = self._turns[1:] + self._turns[:1]
        fetched: list[Fetched] = []
        with self._database.reading() as db:
            for place in self._turns:
                if limit:
                    fetched += (found := list(self._read(db, place, limit)))
                    limit -= sum(len(each.messages) for each in found)
        return fetched

    def _read(self, db: sqlite3.Connection, place: TopicPartition, limit: int) -> Iterator[Fetched]:
        """All that comes before damage is given, and only the next poll raises."""
        position, stored, size = self._positions[place], rows.partition(db, place), 0
        if not stored.start <= position <= stored.end:
            span = rows.span(db, place)
            if not span.start <= position <= span.end:
                raise OutOfRangeError(f"{place} no longer has offset {position}")
        for run in rows.runs(db, place, position, stored):
            if run.messages is not None:
                skip = max(0, position - run.first)
                messages, first = run.messages[skip : skip + limit], run.first + skip
            elif place.topic.endswith(_FRAMED):
                messages, first = [Message(b"(damaged on disk)")], run.after - 1
            elif size:
                return
            else:
                raise self._damage.error(Gap(place, run.first, run.after))
            yield Fetched(place, range(first, first + len(messages)), messages)
            limit, size = limit - len(messages), size + run.size
            if not limit or size > rows.MAX_RUN_BYTES:
                return


class _Writer:
    def __init__(self, database: Database, name: str, epoch: int, recent_bytes: int) -> None:
        self._database = database
        self._name = name
        self._epoch = epoch
        self._recent_bytes = recent_bytes
        self._compressor = rows.new_compressor()

    def commit(self, batch: Batch) -> Offsets:
        with self._database.writing() as db:
            [(epoch,)] = db.execute("SELECT epoch FROM writers WHERE name = ?", [self._name])
            if epoch != self._epoch:
                raise FencedError(f"another process has taken over {self._name}")
            return {place: self._append(db, place, run) for place, run in batch.items() if run}

    def close(self) -> None:
        """It holds nothing of its own."""

    def _append(
        self, db: sqlite3.Connection, place: TopicPartition, messages: Sequence[Message]
    ) -> int:
        end, stored = rows.span(db, place).end, rows.partition(db, place)
        written, by_key = stored.written, stored.by_key
        if by_key and written >= 0:
            written = -rows.count(db, place)
        for run, data in rows.pack(messages, self._compressor, 1 if by_key else rows.RUN_LENGTH):
            key = run[0].key if by_key else None
            written += _supersede(db, place, key) - 1 if by_key else len(data) + _ROW_OVERHEAD
            row = [*place, end, end + len(run), written, key, data]
            db.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            end += len(run)
        db.execute(f"UPDATE partitions SET end = ?, written = ? WHERE {AT}", [end, written, *place])
        if stored.keep == Retention.RECENT and written > self._recent_bytes:
            oldest = f"SELECT first FROM runs WHERE {AT} AND written > ? ORDER BY after LIMIT 1"
            [(first,)] = db.execute(oldest, [*place, written - self._recent_bytes])
            rows.trim(db, place, first)
        return end


def _supersede(db: sqlite3.Connection, place: TopicPartition, key: bytes | None) -> int:
    """Delete and count the rows under a key, sparing any that only damage has put there."""
    found = [(row, row.unpack().messages) for row in rows.select(db, place, "AND key = ?", key)]
    stale = [row for row, run in found if run is None or run[0].key == key]
    for row in stale:
        rows.delete(db, row)
    return len(stale)
