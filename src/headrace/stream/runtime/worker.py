"""A long-running member of a group: it runs whichever shards it is handed, a thread for each."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from threading import Event, Thread

from headrace.errors import ConfigError, DiskError, HeadraceError, LogError
from headrace.stream.config import Config
from headrace.stream.log.protocol import Group, Log
from headrace.stream.runtime import health
from headrace.stream.runtime.health import Trouble
from headrace.stream.runtime.task import StreamTask
from headrace.stream.runtime.threads import (
    FIRST_RETRY_SECONDS,
    POLL_SECONDS,
    Preparation,
    ShardThread,
    missing,
)
from headrace.stream.topics import Shard, partition_for

logger = logging.getLogger(__name__)
_PROBE_SECONDS = 2.0
_PREPARE_SECONDS = 5.0
_REBALANCE_SECONDS = 30
_REPEAT_SECONDS = 60


class Worker:
    writable = True

    def __init__(
        self, log: Log, config: Config, address: str = "", refused: Mapping[str, Exception] = {}
    ) -> None:
        """`refused` has the streams whose settings could not be read, and why."""
        self.threads: dict[Shard, ShardThread] = {}
        self._log, self._config, self._address = log, config, address
        self._failed = dict(refused)
        """Faults of whole streams, apart from those of their preparation."""
        self._streams = {name: Preparation(log, config, name) for name in config.streams}
        self._groups: list[Group] = []
        self._subscribed: set[str] = set()
        self._said: dict[Trouble, float] = {}
        self._joined: set[str] = set()
        self._heard_at = -math.inf
        for preparation in self._streams.values():
            preparation.start()
            deadline = time.monotonic() + _PREPARE_SECONDS
            while preparation.is_alive() and not preparation.error and time.monotonic() < deadline:
                preparation.join(POLL_SECONDS)

    @property
    def shards(self) -> list[Shard]:
        prepared = {name: each.shards for name, each in self._streams.items()}
        names = [*prepared, *(name for name in list(self._failed) if name not in prepared)]
        return [shard for name in names for shard in prepared.get(name) or [Shard(name)]]

    def shard_for(self, stream: str, id: str) -> int:
        """Name the shard that reads records keyed by this id."""
        partition = partition_for(id, self._streams[stream].label_partitions)
        return partition % self._config.streams[stream].shards

    def runner(self, shard: Shard) -> StreamTask | None:
        thread = self.threads.get(shard)
        return thread.runner if thread else None

    def trouble(self, shard: Shard) -> Trouble | None:
        """Say what holds a shard up here. One that runs on another worker has no trouble here."""
        if thread := self.threads.get(shard):
            return thread.trouble()
        if error := self._error(shard):
            return health.of_error(shard, error)
        if not self._streams[shard.stream].shards:
            return Trouble.of(shard, "log", "is waiting for the log to prepare its topics")
        return None

    def address_of(self, shard: Shard) -> str | None:
        """Ask the log which other worker has a shard."""
        if shard in self.threads:
            return None
        return self._log.holder(self._config.group, shard.place("journal"))

    def not_ready(self) -> str | None:
        """Say why this worker cannot do its share, if it cannot."""
        if time.monotonic() - self._heard_at > 3 * _PROBE_SECONDS:
            return f"cut off from {self._log}"
        if self._joined != self._prepared():
            return "joining the group"
        down = [shard for shard in self.shards if not self.runner(shard) and self.trouble(shard)]
        if stopped := [shard for shard in down if self._error(shard)]:
            return f"stopped: {', '.join(map(str, stopped))}"
        return f"recovering: {', '.join(map(str, down))}" if down else None

    def run(self, stop: Event) -> None:
        """Work until `stop` is set, or until no stream can run."""
        done = Event()
        Thread(target=self._probe, args=[done], name="probe", daemon=True).start()
        try:
            while not stop.is_set():
                self._report()
                try:
                    self._poll(stop)
                except LogError as error:
                    logger.warning("%s; rejoining the group", error)
                    self._leave(tidy_up=False)
                    stop.wait(FIRST_RETRY_SECONDS)
        finally:
            done.set()
            for preparation in self._streams.values():
                preparation.stopping.set()
            self._leave(tidy_up=True)

    def _prepared(self) -> set[str]:
        return {name for name, preparation in self._streams.items() if preparation.shards}

    def _error(self, shard: Shard) -> Exception | None:
        if thread := self.threads.get(shard):
            return thread.error
        preparation = self._streams.get(shard.stream)
        return self._failed.get(shard.stream) or (preparation.error if preparation else None)

    def _poll(self, stop: Event) -> None:
        """Streams that are prepared late join as one more member, so the others need not leave."""
        if new := self._prepared() - self._subscribed:
            config, journals = self._config, [f"{name}.journal" for name in sorted(new)]
            group = self._log.group(config.group, journals, self._address, config.session_seconds)
            self._groups.append(group)
            self._subscribed |= new
        if not self._groups:
            stop.wait(POLL_SECONDS)
        held = [group.poll(POLL_SECONDS / len(self._groups)) for group in self._groups]
        places = {place for each in held for place in each or ()}
        self._follow({shard for shard in self.shards if shard.place("journal") in places})
        if None not in held:
            self._joined = set(self._subscribed)

    def _follow(self, held: set[Shard]) -> None:
        for shard in self.threads.keys() - held:
            logger.info("%s: handed over", shard)
            self.threads.pop(shard).stop(tidy_up=False)
        for shard in sorted(held - self.threads.keys()):
            self.threads[shard] = ShardThread(self._log, self._config, shard, self._address)
            self.threads[shard].start()
        overdue = time.monotonic() - 2 * self._config.session_seconds - _REBALANCE_SECONDS
        if any(thread.disowned_at < overdue for thread in self.threads.values()):
            raise LogError("this worker's assignment is out of date")

    def _report(self) -> None:
        """Log each shard's trouble, and raise if the whole process is lost."""
        errors = {shard: self._error(shard) for shard in self.shards}
        lasting = [each for each in errors.values() if each and not isinstance(each, LogError)]
        shared = [each for each in lasting if isinstance(each, DiskError)]
        fatal = next(iter(shared or (lasting if len(lasting) == len(errors) else [])), None)
        now = time.monotonic()
        self._said = {said: until for said, until in self._said.items() if until > now}
        for shard, error in errors.items():
            found = self.trouble(shard)
            if not found or found.cause == "recovering" or (fatal and error is fatal):
                continue
            if found not in self._said:
                level = logging.ERROR if error in lasting else logging.WARNING
                trace = None if isinstance(error, HeadraceError) else error
                logger.log(level, "%s", found.reason, exc_info=trace, extra={"trouble": found})
            self._said[found] = now + _REPEAT_SECONDS
        if fatal:
            raise fatal

    def _probe(self, done: Event) -> None:
        """Keep in touch with the log. A deleted journal is assigned to nobody, so look for it."""
        while not done.is_set():
            journals = {f"{name}.journal": name for name in self._prepared()}
            with suppress(LogError, DiskError):
                with suppress(ConfigError):
                    found = self._log.describe(journals) if journals else {}
                    for topic, name in journals.items():
                        if topic in found:
                            self._failed.pop(name, None)
                        else:
                            self._failed[name] = missing(topic)
                self._heard_at = time.monotonic()
            done.wait(_PROBE_SECONDS)

    def _leave(self, tidy_up: bool) -> None:
        threads, self.threads, self._joined = self.threads.values(), {}, set()
        for thread in threads:
            thread.stop(tidy_up)
        for thread in threads:
            # One that is still recovering has nothing to finish.
            if tidy_up and thread.runner:
                thread.join()
        for group in self._groups:
            group.leave()
        self._groups, self._subscribed = [], set()
