"""One shard at work: batches from the input topics to its owner, and the housekeeping between."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from headrace.errors import LogError
from headrace.stream import topics
from headrace.stream.log.protocol import Log, Message, Offsets, TopicPartition
from headrace.stream.processor.records import Input, Outcome
from headrace.stream.processor.state import State
from headrace.stream.runtime.committer import Committer
from headrace.stream.runtime.fair_lock import FairLock
from headrace.stream.runtime.meter import Meter
from headrace.stream.runtime.source import Source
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


class StreamTask:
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
            self.committer = Committer(log, self._writer, shard, settings)
            source = Source(log, shard, settings, self.committer.mark.positions)
            self.source = opened.enter_context(closing(source))
            self._opened = opened.pop_all()

    def process_batch(self, timeout: float) -> list[Outcome]:
        """Learn the next batch, waiting at most `timeout` seconds for one."""
        inputs = self.source.poll(self._limit, timeout)
        started = time.monotonic()
        outcomes = self._take_polled(inputs)
        if len(inputs) >= self._limit:
            # Batches of a steady duration keep stopping quick, however slow the models are.
            factor = min(4.0, _BATCH_SECONDS / max(time.monotonic() - started, 1e-3))
            self._limit = max(_FIRST_BATCH, min(_MAX_BATCH, int(self._limit * factor)))
        return outcomes

    def look_ahead(self) -> list[Outcome]:
        """Bring `source.lag()` up to date."""
        return self._take_polled(self.source.review())

    def submit(self, inputs: list[Input]) -> list[Outcome]:
        """Learn inputs that come from no topic. The journal makes them durable like any other."""
        with self._writing():
            return self._take(inputs, {})

    @contextmanager
    def reading(self) -> Iterator[State]:
        """Hold the state still between two steps. It may be a batch ahead of the log."""
        with self.committer.between_steps:
            if self._failure:
                raise LogError(f"{self.shard} is recovering")
            yield self.committer.state

    def checkpoint(self) -> None:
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
        source = self.source
        with self._writing():
            if source.store_replaced:
                # Recovery would look for the entries to come at an offset of the old journal.
                source.store_replaced = False
                self.committer.take([])
                self.committer.snapshot()
            if not (inputs or source.notes) and source.positions == self.committer.mark.positions:
                return []
            source.retention.count(source.fetched, source.ids)
            notes, source.notes = source.notes, []
            return self._take(inputs, source.positions, {self._checkpoints: notes})

    def _take(
        self,
        inputs: list[Input],
        positions: Offsets,
        also: Mapping[TopicPartition, list[Message]] = {},
    ) -> list[Outcome]:
        with self.meter.timing(len(inputs)):
            outcomes = self.committer.take(inputs, positions, also)
        if self.committer.snapshot_is_due():
            self._tidy()
        return outcomes

    def _tidy(self) -> None:
        """Take a snapshot, and trim the inputs that headrace made, well behind what is learned."""
        self.committer.snapshot()
        for place, below in self.source.retention.expire(self.committer.mark.positions):
            self.committer.trim(place, below)
        if notes := self.source.retention.take_notes():
            self._writer.commit({self._checkpoints: notes})
