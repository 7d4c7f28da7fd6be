"""Bounded memories that let a label find its event, whichever comes first."""

from collections import OrderedDict
from typing import Any, Generic, TypeVar

from msgspec import Struct, msgpack

from headrace.learners.model import Features, Task
from headrace.stream.core.records import Prediction
from headrace.stream.settings import Settings

BYTES_PER_ENTRY = 1_000
MIN_BYTES = 10_000_000
"""Large events fill a memory sooner: it holds 1 kB for each entry allowed, and at least this."""

T = TypeVar("T")


class Pending(Struct, array_like=True):
    """An event that waits for its label."""

    features: Features
    prediction: Prediction
    task: Task | None
    unique: bool


class Early(Struct, array_like=True):
    """A label that waits for its event."""

    label: Any
    origin: str


class Learned(Struct, array_like=True):
    """An example that may yet be repeated or corrected."""

    features: Features
    label: Any
    models: list[str]
    unique: bool


class Memory(Generic[T]):
    """Entries by id. The oldest give way. They are held encoded, so their size is known."""

    def __init__(self, entry_type: type[T]) -> None:
        self._decode = msgpack.Decoder(entry_type).decode
        self._entries: OrderedDict[str, bytes] = OrderedDict()
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, id: str) -> T | None:
        encoded = self._entries.get(id)
        return None if encoded is None else self._decode(encoded)

    def discard(self, id: str) -> None:
        self._bytes -= len(self._entries.pop(id, b""))

    def put(self, id: str, entry: T, limit: int) -> int:
        """Add or replace an entry, and return how many others had to go."""
        self.discard(id)
        encoded = self._entries[id] = msgpack.encode(entry)
        self._bytes += len(encoded)
        before = len(self._entries)
        while len(self._entries) > limit or self._bytes > max(MIN_BYTES, limit * BYTES_PER_ENTRY):
            self._bytes -= len(self._entries.popitem(last=False)[1])
        return before - len(self._entries)

    def dump(self) -> list[tuple[str, bytes]]:
        return list(self._entries.items())

    def load(self, entries: list[tuple[str, bytes]]) -> None:
        self._entries = OrderedDict(entries)
        self._bytes = sum(map(len, self._entries.values()))


class Join:
    def __init__(self) -> None:
        self.pending = Memory(Pending)
        self.early = Memory(Early)
        self.learned = Memory(Learned)

    def wait(self, id: str, event: Pending, settings: Settings) -> int:
        """Keep an event for its label, and return how many events can now never get theirs."""
        rival = self.pending.get(id)
        if rival and rival.unique:
            return 1
        return (rival is not None) + self.pending.put(id, event, settings.max_pending)

    def has_unique(self, id: str) -> bool:
        entry = self.pending.get(id) or self.learned.get(id)
        return entry is not None and entry.unique

    def dump(self) -> dict[str, list[tuple[str, bytes]]]:
        return {name: memory.dump() for name, memory in vars(self).items()}

    def load(self, state: dict[str, list[tuple[str, bytes]]]) -> None:
        for name, memory in vars(self).items():
            memory.load(state[name])
