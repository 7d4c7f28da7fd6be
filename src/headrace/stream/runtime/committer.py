"""The one process that may change a shard: it steps, commits and takes snapshots."""

import logging
import time
from collections.abc import Mapping, Sequence
from threading import Timer

from msgspec import json

from headrace import stored
from headrace.errors import ConfigError, LogError
from headrace.learners import registry
from headrace.stream.log.protocol import Log, Message, Offsets, TopicPartition, Writer
from headrace.stream.processor import reconfigure
from headrace.stream.processor.records import Alert, Input, Outcome
from headrace.stream.processor.redaction import redacted
from headrace.stream.processor.step import step_all
from headrace.stream.runtime.fair_lock import FairLock
from headrace.stream.settings import Settings
from headrace.stream.store.build import this_build
from headrace.stream.store.frames import to_chunks
from headrace.stream.store.journal import CommitPoint, Entry
from headrace.stream.store.metadata import Assignment, note
from headrace.stream.store.recovery import recover
from headrace.stream.store.snapshots import KEPT, read_index
from headrace.stream.topics import OUTPUTS, Shard, checkpoints

logger = logging.getLogger(__name__)

_PATIENCE_SECONDS = 5
_STRIDE_SECONDS = 0.02
_MAX_TAIL_BYTES = 64_000_000
_WORK_PER_SNAPSHOT = 5
"""However large the state, learning gets this many times the time that snapshots take."""


class Committer:
    """After any error it must be thrown away: an aborted transaction does not undo learning."""

    def __init__(self, log: Log, writer: Writer, shard: Shard, settings: Settings) -> None:
        """Take over. Opening `writer` has fenced the last owner, so what is read here is final."""
        self._log, self._writer, self._shard, self._settings = log, writer, shard, settings
        self._tail_bytes, self._snapshot_cost, self._stride = 0, 0.0, 1
        self.between_steps = FairLock()
        """Another thread may read the state while it holds this."""

        _rehearse(settings)
        shelf = read_index(log, shard, settled=True)
        started = time.monotonic()
        recovered = recover(log, shard, shelf, settled=True)
        self._tail_seconds = time.monotonic() - started
        self._kept = {start: each.offsets["journal"] for start, each in shelf.sound.items()}
        topics = ("journal", "snapshots", *OUTPUTS)
        spans = log.spans([shard.place(topic) for topic in topics], settled=True)
        self._ends = {place: span.end for place, span in spans.items()}

        if recovered is None:
            self.state, self.mark = (
                reconfigure.new_state(shard.stream, shard.number, settings),
                CommitPoint(),
            )
            self._snapshot(also=self._handover())
            return
        replay, exact = recovered
        self.state, self.mark = replay.state, replay.mark
        newest = shelf.sound[max(shelf.sound)]
        self._snapshot_batch, self.state_bytes = newest.mark.batch, len(newest.state)
        reconfigure.check_change(self.state, settings)
        if replay.upgraded or shelf.newest_is_damaged:
            self._snapshot()
        if replay.unrepeatable:
            reason = "is not repeatable: after a restart it gave other answers to the same events"
            alerts = [
                Alert("model", reason, {"model": name}) for name in sorted(replay.unrepeatable)
            ]
            self.take([Input("alert", json.encode(alert)) for alert in alerts])
            self._snapshot()
        elif not exact:
            message = "after an upgrade, the last events were learned again with other results"
            self.take([Input("alert", json.encode(Alert("upgrade", message)))])
        if settings != self.state.settings:
            self._reconfigure()

    def take(
        self,
        inputs: Sequence[Input],
        positions: Offsets | None = None,
        also: Mapping[TopicPartition, list[Message]] = {},
    ) -> list[Outcome]:
        """Learn a batch durably.

        1. Take out the ignored fields, and step through the inputs, in memory.
        2. Commit, as one transaction, the outputs and a journal entry with the inputs and the
           positions after them. Until then nothing has happened, and afterwards all of it has.
        3. Only then tell anybody.
        """
        started = time.monotonic()
        taken, outcomes = self._step_through(inputs)
        self._tail_seconds += time.monotonic() - started

        published: dict[str, list[Message]] = {topic: [] for topic in OUTPUTS}
        for outcome in outcomes:
            for output in outcome.outputs:
                published[output.topic].append(Message(output.value, output.key))
        self.mark = self.mark.after(outcomes, positions or {})
        entry = to_chunks(stored.convert(Entry(this_build(), taken, self.mark), stored.log.Entry))
        batch = {self._shard.place(topic): messages for topic, messages in published.items()}
        self._ends |= self._writer.commit({**batch, self._shard.place("journal"): entry, **also})
        self._tail_bytes += sum(len(chunk.value or b"") for chunk in entry)

        for alert in (json.decode(message.value or b"") for message in published["alerts"]):
            logger.warning("%s: %s", self._shard, alert["message"], extra={"alert": alert})
        return outcomes

    def snapshot_is_due(self) -> bool:
        """Measured in work, as that is what a recovery has to repeat."""
        work = max(self._settings.snapshot_seconds, _WORK_PER_SNAPSHOT * self._snapshot_cost)
        return self._tail_seconds >= work or self._tail_bytes >= _MAX_TAIL_BYTES

    def snapshot(self) -> None:
        if self.mark.batch > self._snapshot_batch:
            self._snapshot()

    def trim(self, place: TopicPartition, below: int) -> None:
        """A failure here costs only disk space, until the next try."""
        try:
            self._log.trim(place, below)
        except (LogError, ConfigError) as error:
            logger.warning("%s: %s", self._shard, error)

    def _step_through(self, inputs: Sequence[Input]) -> tuple[list[Input], list[Outcome]]:
        """Take as many at once as keep a reader waiting for only a moment."""
        taken: list[Input] = []
        outcomes: list[Outcome] = []
        while stride := inputs[len(taken) : len(taken) + self._stride]:
            taken += (stride := redacted(self.state, stride))
            with self.between_steps:
                started = time.monotonic()
                outcomes += step_all(self.state, stride)
            pace = len(stride) / max(time.monotonic() - started, 1e-6)
            self._stride = max(1, min(4 * self._stride, round(pace * _STRIDE_SECONDS)))
        return taken, outcomes

    def _snapshot(self, also: Mapping[TopicPartition, list[Message]] = {}) -> None:
        started, shard = time.monotonic(), self._shard
        place = shard.place("snapshots")
        offsets = {topic: self._ends[shard.place(topic)] for topic in ("journal", *OUTPUTS)}
        state = self._dump()
        mark = stored.convert(self.mark, stored.log.CommitPoint)
        chunks = to_chunks(stored.log.Snapshot(this_build(), mark, offsets, state))
        self._snapshot_cost, self.state_bytes = time.monotonic() - started, len(state)
        self._kept[self._ends[place]] = offsets["journal"]
        self._ends |= self._writer.commit({place: chunks, **also})
        self._snapshot_batch, self._tail_bytes, self._tail_seconds = self.mark.batch, 0, 0.0

        if len(self._kept) > KEPT:
            self._kept = dict(list(self._kept.items())[-KEPT:])
            oldest = min(self._kept)
            self.trim(place, oldest)
            self.trim(shard.place("journal"), self._kept[oldest])

    def _dump(self) -> bytes:
        """Even a reader uses the models' scratch space and caches."""
        with self.between_steps:
            return self.state.dump()

    def _reconfigure(self) -> None:
        notes = reconfigure.describe_change(self.state, self._settings)
        alerts = [Input("alert", json.encode(Alert("configuration", text))) for text in notes]
        settings = json.encode(stored.convert(self._settings, stored.state.Settings))
        self.take([Input("configure", settings), *alerts], also=self._handover())

    def _handover(self) -> dict[TopicPartition, list[Message]]:
        number = self._shard.number
        handover = Assignment(number, self._settings, list(self.mark.positions.items()))
        return {checkpoints(self._shard.stream): [note("shard", str(number), handover)]}


def _rehearse(settings: Settings) -> None:
    """Inside a step, compiling would keep every reader waiting."""
    for name in settings.models or settings.parameters:
        slow = Timer(
            _PATIENCE_SECONDS, logger.warning, ["preparing %s, which is slow only once", name]
        )
        slow.start()
        try:
            registry.warm_up(name)
        finally:
            slow.cancel()
