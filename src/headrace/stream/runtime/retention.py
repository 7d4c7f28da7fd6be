"""Trimming a shard's own input topics, by the bytes that it has learned from them."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from headrace.stream.log.protocol import Fetched, Log, Message, Offsets, TopicPartition
from headrace.stream.log.table import KeyValueTable, note
from headrace.stream.runtime.owned_topics import is_own
from headrace.stream.topics import INPUTS, Shard, checkpoints

_RUNS = 32
"""Trimming is exact to one part in so many of the bytes kept."""


class _Sizes(Struct):
    """What a partition holds of learned records."""

    place: TopicPartition
    topic_id: str
    runs: list[tuple[int, int]]
    """The first offset and the bytes of each run of records, oldest first."""


class InputTrimmer:
    """Records that were not counted, as before a crash, are trimmed along with their neighbours."""

    def __init__(self, log: Log, shard: Shard, max_bytes: float) -> None:
        self._log, self._max_bytes = log, max_bytes
        self._checkpoints = checkpoints(shard.stream)
        self._topics = {shard.place(topic).topic for topic in INPUTS}
        self._sizes: dict[TopicPartition, _Sizes] = {}
        self._changed: set[TopicPartition] = set()
        self._own: dict[tuple[str, str], bool] = {}

    def restore(self, notes: KeyValueTable) -> None:
        self._sizes = {each.place: each for each in notes.of_kind("sizes", _Sizes)}

    def count(self, batch: Iterable[Fetched], ids: Mapping[str, str]) -> None:
        for place, offsets, messages in batch:
            if place.topic not in self._topics:
                continue
            known = self._sizes.get(place)
            runs = known.runs if known and known.topic_id == ids[place.topic] else []
            if runs and runs[-1][0] >= offsets[0]:
                runs = []
            start, size = runs.pop() if runs else (offsets[0], 0)
            full = self._max_bytes / _RUNS
            for offset, message in zip(offsets, messages, strict=True):
                if size >= full:
                    runs.append((start, size))
                    start, size = offset, 0
                size += message.size()
            self._sizes[place] = _Sizes(place, ids[place.topic], [*runs, (start, size)])
            self._changed.add(place)

    def expire(self, learned: Offsets) -> Iterator[tuple[TopicPartition, int]]:
        """Drop the oldest runs, and yield where to trim the topics that headrace made."""
        for sizes in map(self._sizes.__getitem__, sorted(self._changed)):
            excess = sum(size for _, size in sizes.runs) - self._max_bytes
            if excess <= 0:
                continue
            while sizes.runs and excess > 0:
                excess -= sizes.runs.pop(0)[1]
            if self._may_trim(sizes.place.topic, sizes.topic_id):
                yield sizes.place, sizes.runs[0][0] if sizes.runs else learned[sizes.place]

    def take_notes(self) -> list[Message]:
        changed, self._changed = sorted(self._changed), set()
        return [note("sizes", str(place), self._sizes[place]) for place in changed]

    def _may_trim(self, topic: str, id: str) -> bool:
        if (topic, id) not in self._own:
            self._own[topic, id] = is_own(self._log, self._checkpoints, topic, id)
        # Kafka trims by name, so look last whether the name still means the same topic.
        now = self._log.describe([topic]).get(topic) if self._own[topic, id] else None
        return now is not None and now.id == id
