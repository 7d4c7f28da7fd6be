"""What headrace needs from a log. Every failure is a LogError, or a DiskError."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import StrEnum
from typing import NamedTuple, Protocol

from msgspec import Struct

Headers = list[tuple[str, bytes]]


class TopicPartition(NamedTuple):
    topic: str
    partition: int = 0

    def __str__(self) -> str:
        return f"{self.topic}/{self.partition}"


Offsets = dict[TopicPartition, int]
"""The next offset in each partition."""


class Message(Struct, frozen=True, array_like=True, gc=False):
    value: bytes | None
    key: bytes | None = None
    headers: Headers | None = None

    def size(self) -> int:
        size = len(self.value or b"") + len(self.key or b"")
        for key, value in self.headers or ():
            size += len(key) + len(value or b"")
        return size


class Unreadable(Message, frozen=True, gc=False):
    """Stands in for a record that the log's client cannot decode."""

    reason: str = ""


Batch = Mapping[TopicPartition, Sequence[Message]]


class Fetched(NamedTuple):
    """Records of one partition, in order. Offsets can have gaps."""

    place: TopicPartition
    offsets: Sequence[int]
    messages: Sequence[Message]


class OffsetRange(NamedTuple):
    start: int
    end: int


class TopicInfo(NamedTuple):
    id: str
    """A topic that is deleted and made anew gets another."""
    partitions: int
    leaderless: frozenset[int] = frozenset()
    replicas: int = 1


def unavailable(places: Iterable[TopicPartition], found: Mapping[str, TopicInfo]) -> str | None:
    """Say why the first of these partitions that cannot be used cannot."""
    for place in places:
        if (info := found.get(place.topic)) is None:
            return f"there is no topic {place.topic}"
        if place.partition >= info.partitions:
            return f"there is no partition {place}"
        if place.partition in info.leaderless:
            return f"{place} has no leader"
    return None


class Retention(StrEnum):
    UNTIL_TRIMMED = "until trimmed"
    RECENT = "recent"
    LATEST_BY_KEY = "latest by key"


class Reader(Protocol):
    """Sees only what was committed."""

    def poll(self, limit: int, timeout: float) -> list[Fetched]:
        """Return at most `limit` records. Raise OutOfRangeError rather than skip any."""

    def positions(self) -> Offsets: ...

    def close(self) -> None: ...


class Writer(Protocol):
    def commit(self, batch: Batch) -> Offsets:
        """Write all of the batch or none of it, and say where it ends. Close after an error."""

    def close(self) -> None: ...


class Group(Protocol):
    """Shares partitions out among workers."""

    def poll(self, timeout: float) -> set[TopicPartition] | None:
        """Return the partitions that this member holds now, or None if it is yet to join."""

    def leave(self) -> None:
        """Give everything up. Another poll joins again, and waits for a fresh assignment."""


class Log(Protocol):
    """Safe to share among threads. A reader, a writer or a group belongs to one thread."""

    def create(self, topics: Mapping[str, Retention], partitions: int) -> None:
        """Make sure that these topics exist, with at least so many partitions."""

    def require_lasting(self, topics: Mapping[str, Retention]) -> None:
        """Raise ConfigError unless these topics are known to keep what they are meant to."""

    def configured_as(self, topics: Mapping[str, Retention]) -> set[str]:
        """Name those that have the very settings that `create` gives."""

    def describe(self, topics: Collection[str]) -> dict[str, TopicInfo]:
        """Leave out those that do not exist."""

    def partitions(self, topic: str) -> int:
        """Count a topic's partitions: 0 if there is no such topic."""

    def spans(
        self, places: Collection[TopicPartition], settled: bool = False
    ) -> dict[TopicPartition, OffsetRange]:
        """Say which offsets can be read. With `settled`, open transactions count as well."""

    def reader(self, positions: Offsets) -> Reader: ...

    def writer(self, name: str) -> Writer:
        """Fence any earlier writer of this name: its next commit raises FencedError."""

    def trim(self, place: TopicPartition, below: int) -> None: ...

    def group(self, name: str, topics: Collection[str], address: str, session: float) -> Group:
        """Join a group. A member that is silent for `session` seconds loses its partitions."""

    def borrow(
        self, group: str, places: Collection[TopicPartition]
    ) -> AbstractContextManager[bool]:
        """Use partitions without joining their group. Gives False if a member holds any."""

    def holder(self, group: str, place: TopicPartition) -> str | None:
        """Return the address of the live member that holds a partition."""

    def close(self) -> None: ...
