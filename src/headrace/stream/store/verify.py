"""Learning the retained journal again, and comparing the result with what was published."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace.errors import StateError
from headrace.stream.log.protocol import Log, Message, TopicPartition
from headrace.stream.log.scan import scan
from headrace.stream.store.build import this_build
from headrace.stream.store.recovery import JournalReplay
from headrace.stream.store.snapshots import read_index
from headrace.stream.topics import OUTPUTS, Shard

_CONTEXT = 60


@dataclass
class Verification:
    shard: str
    after_event: int
    """The check starts after this many events: the journal before them is not kept."""
    events: int = 0
    records: int = 0
    """How many published records were compared, byte for byte."""
    hash_only: list[str] = field(default_factory=list)
    """Topics whose records have expired, and were checked against the journal's hash alone."""
    difference: str | None = None


def verify(log: Log, shard: Shard) -> Verification:
    snapshots = [s for s in read_index(log, shard).intact.values() if s.build == this_build()]
    if not snapshots:
        raise StateError(f"{shard} has no snapshot from this version; run it once, then verify")
    replay = JournalReplay(snapshots[0])
    result = Verification(str(shard), after_event=replay.state.counts.events)
    published: dict[str, _Published] = {}
    for topic in OUTPUTS:
        tp, start = shard.partition(topic), snapshots[0].offsets[topic]
        if log.offset_ranges([tp])[tp].start <= start:
            published[topic] = _Published(log, tp, start)
        else:
            result.hash_only.append(tp.topic)

    for entry, outcomes, agrees in replay.batches(log, shard):
        for input, outcome in zip(entry.inputs, outcomes, strict=True):
            for output in (each for each in outcome.outputs if each.topic in published):
                result.records += 1
                if difference := published[output.topic].differs_from(output.value):
                    result.difference = f"for {input.origin or input.op}, {difference}"
                    return result
        if not agrees:
            result.difference = (
                f"batch {entry.commit_point.batch:,} does not give the journal's hash"
            )
            return result
        result.events = replay.state.counts.events - result.after_event

    surplus = [extra for topic in published.values() if (extra := topic.surplus())]
    # A live owner's newer batches would look like surplus too.
    if surplus and not any(replay.batches(log, shard, settled=True)):
        result.difference = surplus[0]
    return result


class _Published:
    def __init__(self, log: Log, tp: TopicPartition, start: int) -> None:
        self._log, self._tp, self._position = log, tp, start
        self._records: Iterator[tuple[int, Message]] = iter(())

    def differs_from(self, expected: bytes) -> str | None:
        record = self._next(settled=True)
        if record is None:
            return f"{self._tp} lacks {_excerpt(expected, 0)}"
        offset, actual = record[0], record[1].value or b""
        if actual == expected:
            return None
        pairs = enumerate(zip(actual, expected, strict=False))
        at = next((at for at, (one, other) in pairs if one != other), 0)
        return (
            f"{self._tp} at offset {offset} has {_excerpt(actual, at)} "
            f"where the journal gives {_excerpt(expected, at)}"
        )

    def surplus(self) -> str | None:
        record = self._next(settled=False)
        return record and f"{self._tp} at offset {record[0]} is not in the journal"

    def _next(self, settled: bool) -> tuple[int, Message] | None:
        if not (record := next(self._records, None)):
            self._records = scan(self._log, self._tp, self._position, settled)
            record = next(self._records, None)
        if record:
            self._position = record[0] + 1
        return record


def _excerpt(value: bytes, at: int) -> str:
    return repr(value[max(0, at - _CONTEXT) : at + _CONTEXT].decode(errors="replace"))
