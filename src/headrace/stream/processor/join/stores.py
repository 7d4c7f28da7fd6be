"""The label join's state stores, bounded by count and by bytes."""

from collections import OrderedDict
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from headrace import stored
from headrace.features.values import digest
from headrace.learners.model import Features, Task
from headrace.stream.processor.records import Prediction
from headrace.stream.processor.thresholds.policy import Decision

BYTES_PER_ENTRY = 1_000
MIN_BYTES = 10_000_000
"""A store holds 1 kB for each entry that it allows, and at least this much."""

T = TypeVar("T")


class Pending(Struct):
    """An event that waits for its label."""

    features: Features
    prediction: Prediction
    task: Task | None
    unique: bool


class Early(Struct):
    """A label that waits for its event."""

    label: Any
    origin: str


class Learned(Struct):
    """An example that may yet be repeated or corrected."""

    features: Features | None
    label: Any
    models: list[str]
    unique: bool
    decision: Decision | None
    replaced: tuple[Any, ...] = ()
    """The labels that it had before, by which a redelivery is told from a correction."""
    mailbox: Any = None
    """The label of the mailbox in which a replay last found it."""


class BoundedStore(Generic[T]):
    """A key-value store that evicts the oldest. Entries are encoded, so their size is known."""

    def __init__(self, entry_type: type[T], stored_type: type[Any]) -> None:
        codec = stored.Codec(entry_type, stored_type)
        self._encode, self.decode = codec.encode, codec.decode
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, id: str) -> bool:
        return id in self._entries

    def get(self, id: str) -> T | None:
        encoded = self._entries.get(id)
        return None if encoded is None else self.decode(encoded)

    def encoded(self) -> list[bytes]:
        return list(self._entries.values())

    def discard(self, id: str) -> None:
        if (encoded := self._entries.pop(id, None)) is not None:
            self._bytes -= _size(id, encoded)

    def put(self, id: str, entry: T, limit: int) -> list[tuple[str, bytes]]:
        """Add or replace an entry, and return those that had to go."""
        self.discard(id)
        encoded = self._entries[id] = self._encode(entry)
        self._bytes += _size(id, encoded)
        return self.trim(limit)

    def trim(self, limit: int) -> list[tuple[str, bytes]]:
        gone = []
        while len(self._entries) > limit or self._bytes > max(MIN_BYTES, limit * BYTES_PER_ENTRY):
            gone.append(self._entries.popitem(last=False))
            self._bytes -= _size(*gone[-1])
        return gone

    def dump(self) -> list[tuple[str, bytes]]:
        return list(self._entries.items())

    def load(self, entries: list[tuple[str, bytes]]) -> None:
        self._entries = OrderedDict(entries)
        self._bytes = sum(_size(*entry) for entry in entries)


def _size(id: str, encoded: bytes) -> int:
    return len(id.encode()) + len(encoded)


class Join:
    def __init__(self) -> None:
        self.pending = BoundedStore(Pending, stored.join.Pending)
        self.early = BoundedStore(Early, stored.join.Early)
        self.learned = BoundedStore(Learned, stored.join.Learned)
        self.faded = BoundedStore(Learned, stored.join.Learned)
        """Examples whose features were evicted. Their ids and labels still detect a duplicate."""
        self.forgotten = BoundedStore(bool, bool)
        """Whether each forgotten id was unique, under its digest, as an id may be private too."""

    def __contains__(self, id: str) -> bool:
        return id in self.learned or id in self.pending or id in self.early or id in self.faded

    def remember(self, id: str, example: Learned, limit: int) -> None:
        self.faded.discard(id)
        if self.forgotten:
            self.forgotten.discard(digest(id))
        gone = self.learned.put(id, example, limit)
        if room := limit - len(self.learned):
            for old, encoded in gone:
                self.faded.put(old, replace(self.learned.decode(encoded), features=None), room)
        self.faded.trim(room)

    def recall(self, id: str) -> Learned | None:
        return self.learned.get(id) or self.faded.get(id)

    def forget(self, id: str, unique: bool, limit: int) -> None:
        self.discard(id)
        self.forgotten.put(digest(id), unique, limit)

    def tombstone(self, id: str) -> bool | None:
        """Say whether a forgotten id was unique. Any other id gives None."""
        return self.forgotten.get(digest(id)) if self.forgotten else None

    def has_unique(self, id: str) -> bool:
        waiting, learned = self.pending.get(id), self.recall(id)
        return bool((waiting and waiting.unique) or (learned and learned.unique))

    def discard(self, id: str) -> None:
        for store in (self.pending, self.early, self.learned, self.faded):
            store.discard(id)

    def dump(self) -> stored.join.Join:
        return stored.join.Join(
            pending=self.pending.dump(),
            early=self.early.dump(),
            learned=self.learned.dump(),
            faded=self.faded.dump(),
            forgotten=self.forgotten.dump(),
        )

    def load(self, state: stored.join.Join) -> None:
        self.pending.load(state.pending)
        self.early.load(state.early)
        self.learned.load(state.learned)
        self.faded.load(state.faded)
        self.forgotten.load(state.forgotten)
