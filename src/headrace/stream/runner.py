"""One shard at work: batches from the input topics to its owner, and the housekeeping between."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from headrace.errors import LogError
from headrace.stream import topics
from headrace.stream.core.records import Input, Outcome
from headrace.stream.core.state import State
from headrace.stream.fair_lock import FairLock
from headrace.stream.intake import Intake
from headrace.stream.log.protocol import Log, Message, Place, Positions
from headrace.stream.meter import Meter
from headrace.stream.owner import Owner
from headrace.stream.settings import Settings
from headrace.stream.topics import Shard

_BATCH_SECONDS = 0.25
_FIRST_BATCH, _MAX_BATCH = 200, 10_000


def prepare(log: Log, stream: str, settings: Settings) -> list[Shard]:
    """Create what a stream needs, and list its shards."""
    topics.check_name(stream)
    settings.possible_tasks()
    # A keyed label finds its event's shard if both topics have as many partitions.
    events = log.describe([f"{stream}.events", *settings.topics] if settings.shards > 1 else [])
    partitions = max([settings.shards, *(info.partitions for info in events.values())])
    topics.create_all(log, stream, partitions, settings.shards)
    return topics.shards_of(log, stream)


class Runner:
    """One thread advances it. Any thread may submit to it, and read from it."""

    def __init__(self, log: Log, shard: Shard, settings: Settings) -> None:
        self.shard = shard
        self.meter = Meter()
        self._checkpoints = topics.checkpoints(shard.stream)
        self._limit = _FIRST_BATCH
        self._turn = FairLock()
        self._failure: Exception | None = None
        self._closed = False
        with ExitStack() as opened:
            name = f"headrace.{shard.stream}.{shard.number}"
            self._writer = opened.enter_context(closing(log.writer(name)))
            self.owner = Owner(log, self._writer, shard, settings)
            intake = Intake(log, shard, settings, self.owner.mark.positions)
            self.intake = opened.enter_context(closing(intake))
            self._opened = opened.pop_all()

    def advance(self, timeout: float) -> list[Outcome]:
        """Learn the next batch, waiting at most `timeout` seconds for one."""
        inputs = self.intake.poll(self._limit, timeout)
        started = time.monotonic()
        outcomes = self._take_polled(inputs)
        if len(inputs) >= self._limit:
            # Batches of a steady duration keep stopping quick, however slow the models are.
            factor = min(4.0, _BATCH_SECONDS / max(time.monotonic() - started, 1e-3))
            self._limit = max(_FIRST_BATCH, min(_MAX_BATCH, int(self._limit * factor)))
        return outcomes

    def look_ahead(self) -> list[Outcome]:
        """Bring `intake.lag()` up to date."""
        return self._take_polled(self.intake.review())

    def submit(self, inputs: list[Input]) -> list[Outcome]:
        """Learn inputs that come from no topic. The journal makes them durable like any other."""
        with self._writing():
            return self._take(inputs, {})

    @contextmanager
    def reading(self) -> Iterator[State]:
        """Hold the state still between two steps. It may be a batch ahead of the log."""
        with self.owner.between_steps:
            if self._failure:
                raise LogError(f"{self.shard} is recovering")
            yield self.owner.state

    def tidy(self) -> None:
        with self._writing():
            self._tidy()

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._opened.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After one failure nothing more is written: memory may hold what the log does not."""
        with self._turn:
            if self._closed:
                raise LogError(f"{self.shard} has stopped here")
            if self._failure:
                raise self._failure
            try:
                yield
            except Exception as error:
                self._failure = error
                raise

    def _take_polled(self, inputs: list[Input]) -> list[Outcome]:
        intake = self.intake
        with self._writing():
            if intake.store_replaced:
                # Recovery would look for the entries to come at an offset of the old journal.
                intake.store_replaced = False
                self.owner.take([])
                self.owner.snapshot()
            if not (inputs or intake.notes) and intake.positions == self.owner.mark.positions:
                return []
            intake.retention.count(intake.fetched, intake.ids)
            notes, intake.notes = intake.notes, []
            return self._take(inputs, intake.positions, {self._checkpoints: notes})

    def _take(
        self, inputs: list[Input], positions: Positions, also: Mapping[Place, list[Message]] = {}
    ) -> list[Outcome]:
        with self.meter.timing(len(inputs)):
            outcomes = self.owner.take(inputs, positions, also)
        if self.owner.snapshot_is_due():
            self._tidy()
        return outcomes

    def _tidy(self) -> None:
        """Take a snapshot, and trim the inputs that headrace made, well behind what is learned."""
        self.owner.snapshot()
        for place, below in self.intake.retention.expire(self.owner.mark.positions):
            self.owner.trim(place, below)
        if notes := self.intake.retention.take_notes():
            self._writer.commit({self._checkpoints: notes})
