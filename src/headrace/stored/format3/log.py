"""The records of a stream's internal topics: journal entries, snapshots and notes."""

from headrace.stored.base import Stored
from headrace.stored.format3.state import Settings

Partition = tuple[str, int]


class Input(Stored, omit_defaults=True):
    op: str
    value: bytes | None
    """JSON. For `configure` it is `Settings`."""
    origin: str = ""
    id: str | None = None
    replayed: bool = False
    ref: str | None = None
    schema: bytes | None = None


class CommitPoint(Stored):
    batch: int
    hash: bytes
    positions: dict[Partition, int]


class Entry(Stored):
    build: str
    inputs: list[Input]
    mark: CommitPoint


class Snapshot(Stored):
    build: str
    mark: CommitPoint
    offsets: dict[str, int]
    state: bytes
    """`State`, as MessagePack of its own, so that only the snapshot in use need be decoded."""


class Note(Stored, tag_field="format", tag=3):
    """JSON, in no frame, so it names its format itself."""


class Assignment(Note):
    shard: int
    settings: Settings
    read: list[tuple[Partition, int]]


class InputIds(Note):
    shard: int
    ids: dict[str, str]


class OwnTopic(Note):
    topic: str
    id: str


class Sizes(Note):
    place: Partition
    topic_id: str
    runs: list[tuple[int, int]]


class Bookmark(Note):
    path: str
    rows: int
    digest: str
    labelled: int
    id: str | None
    split: tuple[float, int] | None
    topic_id: str | None


class Schema(Stored):
    target: str | None
    task: str | None
    id: str | None
    columns: dict[str, str]


class Reading(Note):
    schema: Schema
    na: list[str]
    decimal: str | None
    dates: str | None


NOTES: dict[str, type] = {
    "shard": Assignment,
    "inputs": InputIds,
    "topic": OwnTopic,
    "sizes": Sizes,
    "file": Bookmark,
    "reading": Reading,
    "group": str,
}
"""By the kind in their key."""
