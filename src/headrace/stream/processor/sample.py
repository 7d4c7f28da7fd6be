"""A bounded random sample of learned examples, for inspection and rehearsal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from headrace.features.packing import pack, unpack
from headrace.learners.model import Features

MAX_EXAMPLES = 1_000
MAX_BYTES = 2_000_000
_LARGEST = MAX_BYTES // 4
"""A larger example would thin the sample for good."""
_LOWEST_RATE = 1 / 32
_SCRAMBLE = 0x9E3779B97F4A7C15
"""Fibonacci hashing of the squared count, which cannot alias with a cycle in the data."""


class _Entry(Struct, gc=False):
    draw: float
    features: bytes
    label: Any
    id: str | None


class Examples(Struct):
    """Bernoulli sampling whose rate halves as it fills, and at last a sliding window."""

    entries: list[_Entry] = []
    rate: float = 1.0
    size: int = 0

    def offer(
        self,
        learned: int,
        xs: Sequence[Features],
        labels: Sequence[Any],
        ids: Mapping[int, str | None],
    ) -> None:
        """Take the examples that follow the first `learned` of the stream. `ids` are by index."""
        for n in range(learned, learned + len(xs)):
            if (draw := n * n * _SCRAMBLE % 2**64 / 2**64) < self.rate:
                at = n - learned
                self._add(_Entry(draw, pack(xs[at]), labels[at], ids.get(at)))

    def relabel(self, id: str, label: Any) -> None:
        for entry in self.entries:
            if entry.id == id:
                entry.label = label

    def find(self, id: str) -> Features | None:
        held = [entry.features for entry in self.entries if entry.id == id]
        return unpack(held[-1]) if held else None

    def rename(self, id: str, new_id: str) -> None:
        for entry in self.entries:
            if entry.id == id:
                entry.id = new_id

    def drop(self, is_stale: Callable[[Features, Any], bool]) -> None:
        pairs = zip(self.entries, self.decoded(), strict=True)
        self._keep([entry for entry, example in pairs if not is_stale(*example)])

    def discard(self, id: str) -> None:
        self._keep([entry for entry in self.entries if entry.id != id])

    def decoded(self) -> list[tuple[Features, Any]]:
        """Oldest first, with each label as it was learned."""
        return [(unpack(each.features), each.label) for each in self.entries]

    def _add(self, entry: _Entry) -> None:
        if len(entry.features) > _LARGEST:
            return
        self.entries.append(entry)
        self.size += len(entry.features)
        while len(self.entries) > MAX_EXAMPLES or self.size > MAX_BYTES:
            if self.rate > _LOWEST_RATE:
                self.rate /= 2
                self._keep([each for each in self.entries if each.draw < self.rate])
            else:
                self.size -= len(self.entries.pop(0).features)

    def _keep(self, entries: list[_Entry]) -> None:
        self.entries, self.size = entries, sum(len(entry.features) for entry in entries)
