"""Rebuilding a shard's state: the newest sound snapshot, then the journal's tail."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from msgspec import json

from headrace.errors import ConfigError, OutOfRangeError, StateError
from headrace.stream.core.records import Outcome
from headrace.stream.core.redaction import redact_rejections
from headrace.stream.core.state import State
from headrace.stream.core.step import step_all
from headrace.stream.log.protocol import Log
from headrace.stream.log.scan import scan
from headrace.stream.store.build import this_build
from headrace.stream.store.journal import Entry, Mark, entries_after
from headrace.stream.store.snapshots import Shelf, Snapshot, read_shelf
from headrace.stream.topics import Shard, shards_of

logger = logging.getLogger(__name__)
_READ_ATTEMPTS = 3


@dataclass
class Replay:
    """A state being brought forward through the journal, with nothing published."""

    state: State
    mark: Mark
    journal_offset: int
    builds: set[str]
    """Every build that had a hand in this state."""
    unrepeatable: set[str] = field(default_factory=set)
    """River estimators that no longer give what they published."""

    @classmethod
    def start(cls, snapshot: Snapshot) -> "Replay":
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


def recover(log: Log, shard: Shard, shelf: Shelf, settled: bool) -> tuple[Replay, bool] | None:
    """Return the latest state, and whether it agrees with all that was published.

    It can disagree only after an upgrade, or through a River estimator that is not repeatable.
    A shard that has never run gives None.
    """
    if not shelf.sound:
        if shelf.newest_is_damaged or any(entries_after(log, shard, Mark(), None, settled)):
            raise StateError(
                f"{shard} has no sound snapshot; restore it from a backup, "
                "or start afresh under a new stream name"
            )
        return None
    if shelf.newest_is_damaged:
        logger.warning("%s: the newest snapshot is damaged; using an older one", shard)
    snapshot = shelf.sound[max(shelf.sound)]
    replay, exact, predicted = Replay.start(snapshot), True, 0
    for entry, outcomes, agrees in replay.batches(log, shard, settled):
        made = [
            out.value for each in outcomes for out in each.outputs if out.topic == "predictions"
        ]
        if exact and not agrees and not replay.upgraded:
            published = scan(
                log, shard.place("predictions"), snapshot.offsets["predictions"], settled=settled
            )
            values = (message.value for _, message in islice(published, predicted, None))
            replay.unrepeatable = _to_blame(replay.state, made, values)
        exact, predicted = exact and agrees, predicted + len(made)
        if not agrees and not replay.upgraded and not replay.unrepeatable:
            raise StateError(
                f"{shard} no longer gives what it published in batch {entry.mark.batch:,}; "
                f"`headrace verify {shard.stream}` names the first difference"
            )
    if replay.upgraded:
        redact_rejections(replay.state)
    return replay, exact


def _to_blame(state: State, made: list[bytes], published: Iterable[bytes | None]) -> set[str]:
    """Name the estimators whose votes differ, as long as every other model's are the same."""
    if not (state.panel and state.panel.adapted):
        return set()
    differing: set[str] = set()
    with suppress(OutOfRangeError):
        for now, then in zip(made, published, strict=False):
            ours, theirs = (json.decode(each or b"{}").get("models", {}) for each in (now, then))
            differing |= {name for name in ours if ours[name] != theirs.get(name)}
    return differing if differing <= state.panel.adapted.keys() else set()


def read_states(log: Log, stream: str) -> list[State]:
    """Load every shard of a stream, without disturbing its owner."""
    found = (_read_state(log, shard, _READ_ATTEMPTS) for shard in shards_of(log, stream))
    if states := [state for state in found if state]:
        return states
    raise ConfigError(f"no stream {stream!r} has run on {log}")


def _read_state(log: Log, shard: Shard, attempts: int) -> State | None:
    try:
        recovered = recover(log, shard, read_shelf(log, shard), settled=False)
    except OutOfRangeError:
        # A live owner has trimmed what we were reading, so there is a newer snapshot.
        if attempts == 1:
            raise
        return _read_state(log, shard, attempts - 1)
    return recovered[0].state if recovered else None
