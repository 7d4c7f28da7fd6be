"""Finding damage in the embedded log, and mending it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headrace.errors import StateError
from headrace.stream.log.embedded import rows as rows
from headrace.stream.log.embedded.sqlite import Database
from headrace.stream.log.protocol import Message, TopicPartition

_CHECKSUM_BYTES = 4


class Gap(NamedTuple):
    """Offsets whose records are damaged or missing."""

    place: TopicPartition
    start: int
    end: int

    def __str__(self) -> str:
        if self.place.topic.endswith(".checkpoints"):
            return f"a note in {self.place} is damaged or missing"
        return f"{self.place} is damaged at offsets {self.start:,} to {self.end - 1:,}"

    def remedy(self) -> str:
        stream, _, topic = self.place.topic.partition(".")
        drop = f"`headrace verify {stream} --drop-damaged`"
        if topic == "events":
            return (
                "If they came from a file, `run` or `replay` it again with the same options, "
                f"which fills them in. Otherwise restore a backup, or give them up with {drop}"
            )
        if topic == "checkpoints":
            return (
                f"Restore a backup, or give it up with {drop}; if it was a file's bookmark, "
                "all of that file's rows then count as new"
            )
        return f"Restore a backup, or give them up with {drop}"


class Damage:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def error(self, gap: Gap) -> StateError:
        self.note(gap)
        return StateError(f"in {self._folder}, {gap}. {gap.remedy()}")

    def note(self, gap: Gap) -> None:
        """Leave a mark, which spares later runs from checking a log that has shown none."""
        with suppress(OSError):
            self._mark(gap.place.topic).touch()

    def was_met(self, topic: str) -> bool:
        return self._mark(topic).exists()

    def forget(self, topic: str) -> None:
        self._mark(topic).unlink(missing_ok=True)

    def in_structure(self) -> str | None:
        """Give the first fault that SQLite finds in its own pages and indexes."""
        with self._database.reading() as db:
            [(result,)] = db.execute("PRAGMA integrity_check(1)")
        return None if result == "ok" else " ".join(result.split())

    def reindex(self) -> None:
        with self._database.writing() as db:
            db.execute("REINDEX")

    def gaps(self, place: TopicPartition) -> list[Gap]:
        with self._database.reading() as db:
            return [Gap(place, *run[:2]) for run in _runs(db, place) if run.messages is None]

    def sound_records(self, place: TopicPartition) -> Iterator[tuple[int, Message]]:
        with self._database.reading() as db:
            for run in _runs(db, place):
                yield from enumerate(run.messages or (), run.first)

    def recognises(self, gap: Gap, messages: Sequence[Message]) -> bool:
        """Tell if a damaged row has the checksum, or else the content, that these records give."""
        data, cut = next(rows.pack(messages))[1], -_CHECKSUM_BYTES
        with self._database.reading() as db:
            remains = [row.data for row in _remains(db, gap)]
        return any(data[cut:] == each[cut:] or data[:cut] == each[:cut] for each in remains)

    def fill(self, gap: Gap, messages: Sequence[Message]) -> None:
        with self._database.writing() as db:
            # Another process may have filled it meanwhile.
            if next(_runs(db, gap.place, gap.start)) == rows.Run(gap.start, gap.end, None):
                for row in _remains(db, gap):
                    rows.delete(db, row)
                rows.insert(db, gap.place, gap.start, messages, written=0)

    def drop_notes(self, place: TopicPartition) -> None:
        """Keep only the sound rows of a partition that is kept by key."""
        with self._database.writing() as db:
            for row in list(rows.select(db, place, "")):
                if row.unpack().messages is None:
                    rows.delete(db, row)
            end = max((row.after for row in rows.select(db, place, "")), default=0)
            update = f"UPDATE partitions SET end = ?, written = ? WHERE {rows.AT}"
            db.execute(update, [end, -rows.count(db, place), *place])

    def _mark(self, topic: str) -> Path:
        return self._folder / f"{topic}.damaged"


def _remains(db: sqlite3.Connection, gap: Gap) -> list[rows.Row]:
    """List the rows that begin or end in a gap. Damage may have moved their other end."""
    inside = "AND (first BETWEEN ?3 AND ?4 - 1 OR after BETWEEN ?3 + 1 AND ?4)"
    return list(rows.select(db, gap.place, inside, gap.start, gap.end))


def _runs(
    db: sqlite3.Connection, place: TopicPartition, start: int | None = None
) -> Iterator[rows.Run]:
    start = rows.span(db, place).start if start is None else start
    return rows.runs(db, place, start, rows.partition(db, place))
