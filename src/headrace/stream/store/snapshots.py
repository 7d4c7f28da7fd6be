"""Snapshots: a shard's whole state, with the commit point that it was taken at."""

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
    commit_point: CommitPoint
    offsets: dict[str, int]
    """Where the journal and each output topic go on from here."""
    state: bytes
    format: int


class SnapshotIndex(NamedTuple):
    """What a shard's snapshot topic holds."""

    intact: dict[int, Snapshot]
    """By the offset where each starts, oldest first."""
    newest_is_damaged: bool

    @property
    def newest(self) -> Snapshot:
        return self.intact[max(self.intact)]


def read_index(log: Log, shard: Shard, settled: bool = False) -> SnapshotIndex:
    intact, damaged = {}, False
    for frame in from_chunks(scan(log, shard.partition("snapshots"), settled=settled)):
        read = frame.decode(stored.log.Snapshot)
        damaged = read is None
        if read:
            point = stored.convert(read.commit_point, CommitPoint)
            intact[frame.start] = Snapshot(
                read.build, point, read.offsets, read.state, frame.format
            )
    return SnapshotIndex(intact, damaged)
