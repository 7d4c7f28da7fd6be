"""`verify --drop-damaged`: which of a stream's damaged records can be given up, and how."""

from headrace.stream import topics
from headrace.stream.log.embedded.damage import Gap
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import partitions_of
from headrace.stream.store.recovery import read_shards
from headrace.stream.store.snapshots import read_index


def find_gaps(log: EmbeddedLog, stream: str) -> list[Gap]:
    parts = ("checkpoints", *topics.STORES, *topics.INPUTS, *topics.OUTPUTS)
    found = log.describe([f"{stream}.{part}" for part in parts])
    return [gap for tp in partitions_of(found) for gap in log.damage.gaps(tp)]


def drop(log: EmbeddedLog, stream: str, gap: Gap) -> str:
    """Give up a gap, unless that would cost intact records which are needed. Say what was done."""
    topic = gap.tp.topic.removeprefix(f"{stream}.")
    if topic == "checkpoints":
        log.damage.drop_rows(gap.tp)
        return "Dropped. If it was a file's bookmark, all of that file's rows now count as new."
    if topic in topics.OUTPUTS:
        log.trim(gap.tp, gap.end)
        return "Dropped, with the records before it, as if they had expired."
    if topic in topics.INPUTS:
        positions = [
            each.commit_point.positions.get(gap.tp, 0) for each in read_shards(log, stream)
        ]
        if (position := max(positions, default=0)) < gap.start:
            return "Kept, as records before it are still unread. Run the stream up to it first."
        log.trim(gap.tp, gap.end)
        return f"Dropped. The stream will count {max(0, gap.end - position):,} records as lost."

    shard = topics.Shard(stream, gap.tp.partition)
    index = read_index(log, shard)
    starts = {"snapshots": max(index.intact), **index.newest.offsets} if index.intact else {}
    if starts.get(topic, 0) < gap.end:
        return "Kept, as no sound snapshot follows it. Run the stream, which takes one if it can."
    for store in topics.STORES:
        log.trim(shard.partition(store), starts[store])
    return "Dropped. The newest snapshot stands in for it, so nothing learned is lost."
