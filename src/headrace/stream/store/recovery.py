"""Rebuilding a shard's state: the newest sound snapshot, then the journal's tail."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from msgspec import json

from headrace.errors import ConfigError, OutOfRangeError, StateError
from headrace.stream.log.protocol import Log
from headrace.stream.log.scan import scan
from headrace.stream.processor.records import Outcome
from headrace.stream.processor.redaction import redact_rejections
from headrace.stream.processor.state import State
from headrace.stream.processor.step import step_all
from headrace.stream.store.build import this_build
from headrace.stream.store.journal import CommitPoint, Entry, entries_after
from headrace.stream.store.snapshots import Snapshot, SnapshotIndex, read_index
from headrace.stream.topics import Shard, shards_of

logger = logging.getLogger(__name__)
_READ_ATTEMPTS = 3


@dataclass
class JournalReplay:
    """A state being brought forward through the journal, with nothing published."""

    state: State
    mark: CommitPoint
    journal_offset: int
    builds: set[str]
    """Every build that had a hand in this state."""
    unrepeatable: set[str] = field(default_factory=set)
    """River estimators that no longer give what they published."""

    @classmethod
    def start(cls, snapshot: Snapshot) -> "JournalReplay":
        state = State.load(snapshot.state, snapshot.format)
        return cls(state, snapshot.mark, snapshot.offsets["journal"], {snapshot.build})

    def batches(
        self, log: Log, shard: Shard, settled: bool = False
    ) -> Iterator[tuple[Entry, list[Outcome], bool]]:
        """Yield each entry, what it gives now, and whether that is what it gave then."""
        for entry, end in entries_after(log, shard, self.mark, self.journal_offset, settled):
            outcomes = step_all(self.state, entry.inputs)
            agrees = self.mark.after(outcomes, {}).hash == entry.mark.hash
            self.mark, self.journal_offset = entry.mark, end
            self.builds.add(entry.build)
            yield entry, outcomes, agrees

    @property
    def upgraded(self) -> bool:
        return self.builds != {this_build()}


def recover(
    log: Log, shard: Shard, shelf: SnapshotIndex, settled: bool
) -> tuple[JournalReplay, bool] | None:
    """Return the latest state, and whether it agrees with all that was published.

    It can disagree only after an upgrade, or through a River estimator that is not repeatable.
    A shard that has never run gives None.
    """
    if not shelf.sound:
        if shelf.newest_is_damaged or any(entries_after(log, shard, CommitPoint(), None, settled)):
            raise StateError(
                f"{shard} has no sound snapshot; restore it from a backup, "
                "or start afresh under a new stream name"
            )
        return None
    if shelf.newest_is_damaged:
        logger.warning("%s: the newest snapshot is damaged; using an older one", shard)
    snapshot = shelf.sound[max(shelf.sound)]
    replay, agreed, first = JournalReplay.start(snapshot), 0, 0
    exact, doubted = True, list[bytes]()
    for entry, outcomes, agrees in replay.batches(log, shard, settled):
        exact &= agrees
        if not (first or agrees or replay.upgraded):
            first = entry.mark.batch
            if not (replay.state.model_set and replay.state.model_set.adapted):
                break
        outputs = (output for each in outcomes for output in each.outputs)
        made = [output.value for output in outputs if output.topic == "predictions"]
        if not first:
            agreed += len(made)
        elif not replay.upgraded:
            doubted += made
    if first:
        published = scan(log, shard.place("predictions"), snapshot.offsets["predictions"], settled)
        values = (message.value for _, message in islice(published, agreed, agreed + len(doubted)))
        replay.unrepeatable = _to_blame(replay.state, doubted, values)
        if not replay.unrepeatable:
            raise StateError(
                f"{shard} no longer gives what it published in batch {first:,}; "
                f"`headrace verify {shard.stream}` names the first difference"
            )
    if replay.upgraded:
        redact_rejections(replay.state)
    return replay, exact


def _to_blame(state: State, made: list[bytes], published: Iterable[bytes | None]) -> set[str]:
    """Name the estimators whose votes differ, if every id and every other vote is the same."""
    if not (state.model_set and state.model_set.adapted):
        return set()
    differing: set[str] = set()
    try:
        for now, then in zip(made, published, strict=True):
            ours, theirs = json.decode(now), json.decode(then or b"")
            if ours["id"] != theirs["id"] or ours["models"].keys() != theirs["models"].keys():
                return set()
            differing |= {
                name for name, vote in ours["models"].items() if vote != theirs["models"][name]
            }
    except (OutOfRangeError, ValueError, KeyError):  # What was published is gone or unreadable.
        return set()
    return differing if differing <= state.model_set.adapted.keys() else set()


def read_states(log: Log, stream: str) -> list[State]:
    """Load every shard of a stream, without disturbing its owner."""
    found = (_read_state(log, shard, _READ_ATTEMPTS) for shard in shards_of(log, stream))
    if states := [state for state in found if state]:
        return states
    raise ConfigError(f"no stream {stream!r} has run on {log}")


def _read_state(log: Log, shard: Shard, attempts: int) -> State | None:
    try:
        recovered = recover(log, shard, read_index(log, shard), settled=False)
    except OutOfRangeError:
        # A live owner has trimmed what we were reading, so there is a newer snapshot.
        if attempts == 1:
            raise
        return _read_state(log, shard, attempts - 1)
    return recovered[0].state if recovered else None
