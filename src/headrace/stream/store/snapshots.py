"""Snapshots: a shard's whole state, and the place in the journal that it stands for."""

from typing import NamedTuple

from msgspec import Struct

from headrace import stored
from headrace.stream.log.protocol import Log
from headrace.stream.log.scan import scan
from headrace.stream.store.frames import from_chunks
from headrace.stream.store.journal import CommitPoint
from headrace.stream.topics import Shard

KEPT = 3


class Snapshot(Struct, frozen=True):
    build: str
    mark: CommitPoint
    offsets: dict[str, int]
    """Where the journal and each output topic go on from here."""
    state: bytes
    format: int


class SnapshotIndex(NamedTuple):
    """What a shard's snapshot topic holds."""

    sound: dict[int, Snapshot]
    """By the offset where each starts, oldest first."""
    newest_is_damaged: bool


def read_index(log: Log, shard: Shard, settled: bool = False) -> SnapshotIndex:
    sound, damaged = {}, False
    for frame in from_chunks(scan(log, shard.place("snapshots"), settled=settled)):
        kept = frame.decode(stored.log.Snapshot)
        damaged = kept is None
        if kept:
            mark = stored.convert(kept.mark, CommitPoint)
            sound[frame.start] = Snapshot(kept.build, mark, kept.offsets, kept.state, frame.format)
    return SnapshotIndex(sound, damaged)
