"""A worker for one stream that runs only when asked, on the caller's thread."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from threading import Event

from headrace.errors import ConfigError, LogError
from headrace.stream.core.records import Outcome
from headrace.stream.log.protocol import Log, Positions
from headrace.stream.runner import Runner, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.checkpoints import Notes

_POLL_SECONDS = 0.05


class LocalWorker:
    """It takes every shard, and so refuses a stream that a service is running."""

    def __init__(self, log: Log, stream: str, settings: Settings) -> None:
        shards = prepare(log, stream, settings)
        journals = [shard.place("journal") for shard in shards]
        with ExitStack() as opened:
            if not opened.enter_context(log.borrow(Notes(log, stream).group(), journals)):
                raise ConfigError(
                    f"another headrace is running stream {stream!r}; "
                    "stop it, or send rows to it with `headrace replay`"
                )
            self.runners = [
                opened.enter_context(closing(Runner(log, shard, settings))) for shard in shards
            ]
            self._opened = opened.pop_all()
        self.states = [runner.owner.state for runner in self.runners]
        self._reviewed = False

    def catch_up(self, ends: Positions, stop: Event) -> Iterator[list[Outcome]]:
        """Learn what was waiting at the start, and all up to `ends`, yielding after each batch."""
        for runner in self.runners:
            if not self._reviewed:
                yield runner.look_ahead()
            runner.intake.expect(ends)
            while runner.intake.lag() and not (stop.is_set() or runner.intake.outage):
                yield runner.advance(_POLL_SECONDS)
            if runner.intake.outage:
                raise LogError(f"{runner.shard} cannot read all its input: {runner.intake.outage}")
        self._reviewed = True

    def finish(self) -> None:
        for runner in self.runners:
            runner.tidy()

    def close(self) -> None:
        self._opened.close()
