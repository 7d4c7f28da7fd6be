"""Listing a stream's damaged records on the embedded log, and giving them up."""

from headrace.stream import topics
from headrace.stream.log.embedded.damage import Gap
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import TopicPartition
from headrace.stream.store.recovery import recover
from headrace.stream.store.snapshots import read_index


def find_gaps(log: EmbeddedLog, stream: str) -> list[Gap]:
    parts = ("checkpoints", "snapshots", "journal", *topics.INPUTS, *topics.OUTPUTS)
    names = [f"{stream}.{part}" for part in parts]
    places = [
        TopicPartition(name, number) for name in names for number in range(log.partitions(name))
    ]
    return [gap for place in places for gap in log.damage.gaps(place)]


def drop(log: EmbeddedLog, stream: str, gap: Gap) -> str:
    """Give up a gap, unless that would cost sound records which are needed. Say what was done."""
    topic = gap.place.topic.removeprefix(f"{stream}.")
    if topic == "checkpoints":
        log.damage.drop_notes(gap.place)
        return "Dropped. If it was a file's bookmark, all of that file's rows now count as new."
    if topic in topics.OUTPUTS:
        log.trim(gap.place, gap.end)
        return "Dropped, with the records before it, as if they had expired."
    if topic in topics.INPUTS:
        if (position := _position(log, stream, gap.place)) < gap.start:
            return "Kept, as records before it are still unread. Run the stream up to it first."
        log.trim(gap.place, gap.end)
        return f"Dropped. The stream will count {max(0, gap.end - position):,} records as lost."

    shard = topics.Shard(stream, gap.place.partition)
    sound = read_index(log, shard).sound
    newest = max(sound, default=None)
    starts = {} if newest is None else {"snapshots": newest, **sound[newest].offsets}
    if starts.get(topic, 0) < gap.end:
        return "Kept, as no sound snapshot follows it. Run the stream, which takes one if it can."
    for store in ("snapshots", "journal"):
        log.trim(shard.place(store), starts[store])
    return "Dropped. The newest snapshot stands in for it, so nothing learned is lost."


def _position(log: EmbeddedLog, stream: str, place: TopicPartition) -> int:
    shards = topics.shards_of(log, stream)
    recovered = (recover(log, shard, read_index(log, shard), settled=False) for shard in shards)
    return max((each[0].mark.positions.get(place, 0) for each in recovered if each), default=0)
