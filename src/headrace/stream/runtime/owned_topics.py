"""Which topics headrace made, as only those may be trimmed or given more partitions.

Each is noted with its id, so one that somebody else makes anew under the same name is theirs.
"""

from collections.abc import Mapping
from contextlib import closing
from itertools import groupby
from uuid import uuid4

from msgspec import Struct

from headrace.stream.log.protocol import Log, Retention, TopicPartition
from headrace.stream.log.table import KeyValueTable, note


class _Made(Struct, frozen=True):
    topic: str
    id: str


def is_own(log: Log, checkpoints: TopicPartition, topic: str, id: str) -> bool:
    return _Made(topic, id) in KeyValueTable(log, checkpoints).of_kind("topic", _Made)


def provide(
    log: Log,
    checkpoints: TopicPartition,
    keeps: Mapping[str, Retention],
    partitions: Mapping[str, int],
) -> None:
    """Make the topics in `partitions`, or grow those that are ours. `keeps` has all a stream's."""
    before = log.describe(keeps)
    lasting = {checkpoints.topic: keeps[checkpoints.topic]}
    log.create(lasting, 1)
    log.require_lasting(lasting)
    made = KeyValueTable(log, checkpoints).of_kind("topic", _Made)

    def create(topics: set[str]) -> None:
        for count, alike in groupby(
            filter(topics.__contains__, partitions), partitions.__getitem__
        ):
            log.create({topic: keeps[topic] for topic in alike}, count)

    missing = partitions.keys() - before.keys()
    create(missing)
    # A stream with no such notes is from 0.1 or 0.2, or its first start was cut short.
    unnoted = before.keys() if checkpoints.topic in before and not made else set()
    candidates = missing | unnoted | (lasting.keys() - before.keys())
    if candidates:
        ours = log.configured_as({topic: keeps[topic] for topic in candidates})
        new = [_Made(topic, info.id) for topic, info in sorted(log.describe(ours).items())]
        # Even if nothing is ours, a note shows that the stream has been looked at.
        new = new or [_Made("", "")]
        made += new
        # Workers that start together write the same notes, and must not fence each other.
        with closing(log.writer(f"headrace.{checkpoints.topic}.{uuid4().hex}")) as writer:
            writer.commit({checkpoints: [note("topic", each.topic, each) for each in new]})

    own = {topic for topic, info in before.items() if _Made(topic, info.id) in made}
    create({t for t in own & partitions.keys() if before[t].partitions < partitions[t]})
