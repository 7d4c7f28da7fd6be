"""One shard at work: batches from the input topics to its owner, and the housekeeping between."""

import time
from contextlib import ExitStack, closing

from headrace.stream import topics
from headrace.stream.core.records import Input, Outcome
from headrace.stream.intake import Intake
from headrace.stream.log.protocol import Log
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
    users = [log.partitions(topic) for topic in settings.topics if settings.shards > 1]
    topics.create_inputs(log, stream, max([settings.shards, *users]))
    topics.create_outputs(log, stream, settings.shards)
    return topics.shards_of(log, stream)


class Runner:
    def __init__(self, log: Log, shard: Shard, settings: Settings) -> None:
        self.shard = shard
        self._settings = settings
        self._limit = _FIRST_BATCH
        self._records = self._bytes = 0
        with ExitStack() as opened:
            name = f"headrace.{shard.stream}.{shard.number}"
            writer = opened.enter_context(closing(log.writer(name)))
            self.owner = Owner(log, writer, shard, settings)
            intake = Intake(log, shard, settings, self.owner.mark.positions)
            self.intake = opened.enter_context(closing(intake))
            self._opened = opened.pop_all()

    def advance(self, timeout: float) -> list[Outcome]:
        """Learn the next batch, waiting at most `timeout` seconds for one."""
        return self._take(self.intake.poll(self._limit, timeout))

    def look_ahead(self) -> list[Outcome]:
        """Bring `intake.lag()` up to date."""
        return self._take(self.intake.review())

    def tidy(self) -> None:
        """Take a snapshot, and trim the stream's own inputs, well behind what has been learned."""
        self.owner.snapshot()
        if not self._bytes:
            return
        retained = int(self._settings.retention_mb * 1e6 * self._records / self._bytes)
        own = {self.shard.place(topic).topic for topic in topics.INPUTS}
        for place, position in self.owner.mark.positions.items():
            if place.topic in own and position > retained:
                self.owner.trim(place, position - retained)

    def close(self) -> None:
        self._opened.close()

    def _take(self, inputs: list[Input]) -> list[Outcome]:
        if not inputs and self.intake.positions == self.owner.mark.positions:
            return []
        started = time.monotonic()
        outcomes = self.owner.take(inputs, self.intake.positions)
        if len(inputs) >= self._limit:
            # Batches of a steady duration keep stopping quick, however slow the models are.
            factor = min(4.0, _BATCH_SECONDS / max(time.monotonic() - started, 1e-3))
            self._limit = max(_FIRST_BATCH, min(_MAX_BATCH, int(self._limit * factor)))
        self._records += len(inputs)
        self._bytes += sum(len(input.value or b"") + len(input.origin) for input in inputs)
        if self.owner.snapshot_is_due():
            self.tidy()
        return outcomes
