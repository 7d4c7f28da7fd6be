"""The topics of a stream, and how long each keeps its records."""

import re
from dataclasses import dataclass

from headrace import stored
from headrace.errors import ConfigError
from headrace.stream.log.protocol import Log, Retention, TopicInfo, TopicPartition
from headrace.stream.log.table import KeyValueTable
from headrace.stream.runtime.owned_topics import provide

INPUTS = ("events", "labels")
OUTPUTS = ("predictions", "metrics", "alerts", "rejected")
STORES = ("snapshots", "journal")
_KEEPS = {
    **dict.fromkeys(INPUTS + STORES, Retention.UNTIL_TRIMMED),
    **dict.fromkeys(OUTPUTS, Retention.RECENT),
    "checkpoints": Retention.LATEST_BY_KEY,
}

# No dots: they would make one stream's topics look like another's.
_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_-]+")
_MAX_NAME = 200


def check_name(stream: str) -> None:
    if stream != name_from(stream):
        raise ConfigError(
            f"{stream!r} cannot name a stream: use up to {_MAX_NAME} letters, digits, "
            f"'_' and '-', as in {name_from(stream)!r}"
        )


def name_from(text: str) -> str:
    """Make a stream's name from a file's stem.

    >>> name_from("sales 2024.v2")
    'sales_2024_v2'
    """
    return _NOT_ALLOWED.sub("_", text)[:_MAX_NAME] or "stream"


@dataclass(frozen=True, order=True)
class Shard:
    """One independent learner. It owns the partition of its number in every topic it writes."""

    stream: str
    number: int = 0

    def place(self, topic: str) -> TopicPartition:
        return TopicPartition(f"{self.stream}.{topic}", self.number)

    def __str__(self) -> str:
        return f"{self.stream}/{self.number}" if self.number else self.stream


def checkpoints(stream: str) -> TopicPartition:
    """Where replays note how far they are, and shards note what they have handed over."""
    return TopicPartition(f"{stream}.checkpoints", 0)


def partition_for(id: str, partitions: int) -> int:
    """Choose as Kafka's Java producer does for a record with this key."""
    from kafka.partitioner import murmur2

    return int(murmur2(id.encode()) & 0x7FFFFFFF) % partitions


def shards_of(log: Log, stream: str) -> list[Shard]:
    """List every shard that the stream has ever had."""
    return [Shard(stream, number) for number in range(log.partitions(f"{stream}.journal"))]


def create_inputs(log: Log, stream: str, partitions: int) -> None:
    _provide(log, stream, dict.fromkeys(INPUTS, partitions))


def create_all(log: Log, stream: str, input_partitions: int, shards: int) -> None:
    """A topic that somebody else made is used as it is, or refused."""
    _refuse_foreign_outputs(log, stream)
    # The journal comes last, because a shard counts as made once it has one.
    written = dict.fromkeys(OUTPUTS + STORES, shards)
    _provide(log, stream, dict.fromkeys(INPUTS, input_partitions) | written)
    log.require_lasting({f"{stream}.{topic}": _KEEPS[topic] for topic in STORES})
    for topic, info in log.describe([f"{stream}.{topic}" for topic in written]).items():
        if info.partitions < shards:
            raise ConfigError(
                f"{topic} needs {shards} partitions, one for each shard, and headrace adds none "
                "to a topic that it did not make; add them, or give the stream another name"
            )


def _refuse_foreign_outputs(log: Log, stream: str) -> None:
    """Our records would reach that topic's readers, and under compaction replace its own."""
    keeps = {f"{stream}.{topic}": _KEEPS[topic] for topic in OUTPUTS}
    found = log.describe(keeps)
    if not found or KeyValueTable(log, checkpoints(stream)).of_kind("shard", stored.log.Assignment):
        return
    used = _holding_records(log, found)
    theirs = used and used - log.configured_as({topic: keeps[topic] for topic in used})
    # The stream may have lost its notes, or another worker may have started it meanwhile.
    if theirs and not _holding_records(log, log.describe([f"{stream}.snapshots"])):
        raise ConfigError(
            f"{min(theirs)} already holds records, and a new stream would write its own among "
            "them; give the stream another name, or delete that topic"
        )


def _holding_records(log: Log, topics: dict[str, TopicInfo]) -> set[str]:
    places = [
        TopicPartition(topic, n) for topic, info in topics.items() for n in range(info.partitions)
    ]
    spans = log.spans(places, settled=True)
    return {place.topic for place, span in spans.items() if span.start < span.end}


def _provide(log: Log, stream: str, partitions: dict[str, int]) -> None:
    keeps = {f"{stream}.{topic}": keep for topic, keep in _KEEPS.items()}
    wanted = {f"{stream}.{topic}": count for topic, count in partitions.items()}
    provide(log, checkpoints(stream), keeps, wanted)
