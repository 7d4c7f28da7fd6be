"""A long-running member of a group: it runs whichever shards it is handed, a thread for each."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from threading import Event, Thread

from headrace.errors import ConfigError, DiskError, LogError, StateError
from headrace.stream.config import Config
from headrace.stream.log.protocol import Group, Log, Place
from headrace.stream.runner import Runner, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.checkpoints import note_group
from headrace.stream.topics import Shard, partition_for

logger = logging.getLogger(__name__)
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_PROBE_SECONDS = 2.0


class ShardThread(Thread):
    """Recovery can be long. On a thread of its own it does not keep the group waiting."""

    def __init__(self, log: Log, shard: Shard, settings: Settings) -> None:
        super().__init__(name=str(shard), daemon=True)
        self.runner: Runner | None = None
        """Set while the shard is recovered and running."""
        self.error: Exception | None = None
        self._open = partial(Runner, log, shard, settings)
        self._stopping = Event()
        self._tidy_up = False

    def stop(self, tidy_up: bool) -> None:
        """Finish the batch. A shard that has moved on is not ours to tidy up."""
        self._tidy_up = tidy_up
        self._stopping.set()

    def run(self) -> None:
        logger.info("%s: recovering", self.name)
        try:
            with closing(self._open()) as runner:
                self.runner = runner
                learned = runner.owner.state.counts.learned
                logger.info("%s: running, with %s events learned", self.name, f"{learned:,}")
                while not self._stopping.is_set():
                    runner.advance(_POLL_SECONDS)
                if self._tidy_up:
                    runner.tidy()
        except Exception as error:
            self.error = error
        finally:
            self.runner = None


class Worker:
    writable = True

    def __init__(self, log: Log, config: Config, address: str = "") -> None:
        self.threads: dict[Shard, ShardThread] = {}
        self._log = log
        self._config = config
        self._address = address
        self._shards: Mapping[Place, Shard] = {
            shard.place("journal"): shard
            for stream, settings in config.streams.items()
            for shard in prepare(log, stream, settings)
        }
        for stream in config.streams:
            note_group(log, stream, config.group)
        self._partitions = {name: log.partitions(f"{name}.labels") for name in config.streams}
        self._broken: set[Shard] = set()
        self._joined = False
        self._heard_at = -math.inf

    @property
    def shards(self) -> list[Shard]:
        return list(self._shards.values())

    def shard_for(self, stream: str, id: str) -> int:
        """Name the shard that reads records keyed by this id."""
        return partition_for(id, self._partitions[stream]) % self._config.streams[stream].shards

    def runner(self, shard: Shard) -> Runner | None:
        thread = self.threads.get(shard)
        return thread.runner if thread else None

    def address_of(self, shard: Shard) -> str | None:
        """Ask the log which other worker has a shard."""
        if shard in self.threads or shard in self._broken:
            return None
        return self._log.holder(self._config.group, shard.place("journal"))

    def not_ready(self) -> str | None:
        """Say why this worker cannot do its share, if it cannot."""
        if time.monotonic() - self._heard_at > 3 * _PROBE_SECONDS:
            return f"cut off from {self._log}"
        if not self._joined:
            return "joining the group"
        if self._broken:
            return f"stopped: {', '.join(map(str, self._broken))}"
        recovering = [str(shard) for shard in list(self.threads) if not self.runner(shard)]
        return f"recovering: {', '.join(recovering)}" if recovering else None

    def run(self, stop: Event) -> None:
        """Work until `stop` is set, or until a fault that trying again cannot mend."""
        journals = {place.topic for place in self._shards}
        config = self._config
        group = self._log.group(config.group, journals, self._address, config.session_seconds)
        try:
            while not stop.is_set():
                self._supervise(group, stop)
        finally:
            self._stop_all()
            group.leave()

    def _supervise(self, group: Group, stop: Event) -> None:
        try:
            held = group.poll(_POLL_SECONDS)
            self._follow({self._shards[place] for place in held or () if place in self._shards})
            self._joined = held is not None
            self._check_threads()
            if time.monotonic() - self._heard_at > _PROBE_SECONDS:
                self._log.partitions(next(iter(self._shards)).topic)
                self._heard_at = time.monotonic()
        except LogError as error:
            # Taking over again without a fresh assignment would let two workers fence each
            # other for ever.
            logger.warning("%s; rejoining the group", error)
            self._joined = False
            self._stop_all()
            group.leave()
            stop.wait(_RETRY_SECONDS)

    def _follow(self, held: set[Shard]) -> None:
        for shard in self.threads.keys() - held:
            logger.info("%s: handed over", shard)
            self.threads.pop(shard).stop(tidy_up=False)
        for shard in sorted(held - self.threads.keys() - self._broken):
            thread = ShardThread(self._log, shard, self._config.streams[shard.stream])
            self.threads[shard] = thread
            thread.start()

    def _check_threads(self) -> None:
        for shard, thread in list(self.threads.items()):
            if (error := thread.error) is None:
                continue
            if isinstance(error, LogError | ConfigError | DiskError):
                raise error
            # Damage, or a bug that one stream's data has met, is no reason to stop the others.
            self._broken.add(shard)
            del self.threads[shard]
            if len(self._broken) == len(self._shards):
                raise error
            trace = None if isinstance(error, StateError) else error
            logger.error("%s has stopped: %s", shard, error, exc_info=trace)

    def _stop_all(self) -> None:
        threads, self.threads = self.threads.values(), {}
        for thread in threads:
            thread.stop(tidy_up=True)
        for thread in threads:
            # One that is still recovering has nothing to finish.
            if thread.runner:
                thread.join()
