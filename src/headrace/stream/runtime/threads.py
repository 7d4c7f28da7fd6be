"""The threads that prepare a stream and run a shard. Each fails, and tries again, alone."""

import logging
import math
import time
from contextlib import closing
from threading import Event, Thread

from headrace.errors import ConfigError, LogError
from headrace.stream.config import Config
from headrace.stream.log.protocol import Log, unavailable
from headrace.stream.runtime import health
from headrace.stream.runtime.health import Trouble
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.store.metadata import Metadata, note_group
from headrace.stream.topics import OUTPUTS, Shard

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.1
FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 15.0
_STEADY_SECONDS = 120


class _Retrying(Thread):
    """Repeats `_attempt` with exponential back-off, while it raises one of `_RETRIED`."""

    _RETRIED: tuple[type[Exception], ...] = (LogError,)

    def __init__(self, name: str, log: Log, config: Config) -> None:
        super().__init__(name=name, daemon=True)
        self.error: Exception | None = None
        """What ended the last attempt, until one succeeds."""
        self.stopping = Event()
        self._log, self._config = log, config

    def run(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while not self.stopping.is_set():
            started = time.monotonic()
            try:
                return self._attempt()
            except self._RETRIED as error:
                # A traceback would keep the shard's whole state in memory.
                self.error = type(error)(str(error))
            except Exception as error:
                self.error = error
                return None
            if time.monotonic() - started > _STEADY_SECONDS:
                delay = FIRST_RETRY_SECONDS
            self.stopping.wait(delay)
            delay = min(2 * delay, _LAST_RETRY_SECONDS)
        return None

    def _attempt(self) -> None:
        raise NotImplementedError


class Preparation(_Retrying):
    """Creates and checks a stream's topics. A refusal may be mended on the broker."""

    _RETRIED = (LogError, ConfigError)

    def __init__(self, log: Log, config: Config, stream: str) -> None:
        super().__init__(stream, log, config)
        self.shards: list[Shard] = []
        """Empty until the stream is prepared."""
        self.label_partitions = 0

    def _attempt(self) -> None:
        shards = prepare(self._log, self.name, self._config.streams[self.name])
        note_group(self._log, self.name, self._config.group)
        self.label_partitions = self._log.partitions(f"{self.name}.labels")
        self.shards, self.error = shards, None


class ShardThread(_Retrying):
    """Recovery can be long. On a thread of its own it does not keep the group waiting."""

    def __init__(self, log: Log, config: Config, shard: Shard, address: str) -> None:
        super().__init__(str(shard), log, config)
        self.runner: StreamTask | None = None
        """Set while the shard is recovered and running."""
        self.disowned_at = math.inf
        """Since when the log has denied that this worker holds the shard."""
        self._shard, self._address = shard, address
        self._tidy_up = False

    def stop(self, tidy_up: bool) -> None:
        """Finish the batch. A shard that has moved on is not ours to tidy up."""
        self._tidy_up = tidy_up
        self.stopping.set()

    def trouble(self) -> Trouble | None:
        if runner := self.runner:
            return health.of_runner(runner)
        if error := self.error:
            return health.of_error(self._shard, error)
        return Trouble.of(self._shard, "recovering", "is recovering")

    def _attempt(self) -> None:
        if self.error:
            self._require_topics()
            self._require_ownership()
        if self.stopping.is_set():
            return
        logger.info("%s: recovering", self.name)
        settings = self._config.streams[self._shard.stream]
        with closing(StreamTask(self._log, self._shard, settings)) as runner:
            self.runner, self.error = runner, None
            try:
                learned = runner.committer.state.counts.learned
                logger.info("%s: running, with %s events learned", self.name, f"{learned:,}")
                while not self.stopping.is_set():
                    runner.process_batch(POLL_SECONDS)
                if self._tidy_up:
                    runner.checkpoint()
            except BaseException:
                self.runner = None
                raise
        self.runner = None

    def _require_topics(self) -> None:
        """Spare a recovery that cannot succeed."""
        places = [self._shard.place(topic) for topic in ("journal", "snapshots", *OUTPUTS)]
        found = self._log.describe([place.topic for place in places])
        for place in places:
            if place.topic not in found:
                raise missing(place.topic)
        if reason := unavailable(places, found):
            raise LogError(reason)

    def _require_ownership(self) -> None:
        """Opening a writer fences any other, so two that both retried would do so for ever.

        Within a group the coordinator decides, and between groups the one that started last.
        """
        place, group = self._shard.place("journal"), self._config.group
        if self._log.holder(group, place) != self._address:
            self.disowned_at = min(self.disowned_at, time.monotonic())
            raise LogError(f"group {group} has not confirmed that this worker holds it")
        self.disowned_at = math.inf
        latest = Metadata(self._log, self._shard.stream).group()
        if latest != group and self._log.holder(latest, place) not in (None, self._address):
            raise LogError(f"a worker of group {latest} has taken over; use one `group`")


def missing(topic: str) -> LogError:
    """A topic that was deleted is not made again unasked, as that would hide the loss."""
    return LogError(f"topic {topic} is missing; restore it, or restart a worker for an empty one")
