"""What the service needs from whatever runs the streams."""

from typing import Any, Protocol

from headrace.service.refusal import RefusalError, TroubleError
from headrace.stream.processor.state import State
from headrace.stream.runtime.health import Trouble, of_runner
from headrace.stream.runtime.task import StreamTask
from headrace.stream.topics import Shard


class Host(Protocol):
    """`Worker` is one."""

    writable: bool

    @property
    def shards(self) -> list[Shard]: ...

    def shard_for(self, stream: str, id: str) -> int: ...

    def runner(self, shard: Shard) -> StreamTask | None: ...

    def trouble(self, shard: Shard) -> Trouble | None: ...

    def address_of(self, shard: Shard) -> str | None: ...

    def not_ready(self) -> str | None: ...


def running(host: Host, shard: Shard) -> StreamTask:
    """Give a shard's runner, or refuse with the reason why there is none here."""
    if runner := host.runner(shard):
        return runner
    if trouble := host.trouble(shard):
        raise TroubleError(trouble)
    raise RefusalError(503, f"{shard} has moved to another worker")


class ReadOnlyHost:
    """The streams of `run` and `demo`, which can be looked at but learn from their files alone."""

    writable = False

    def __init__(self) -> None:
        self._runners: dict[Shard, StreamTask] = {}
        self.reports: dict[str, dict[str, Any]] = {}
        """The final reports, by stream. They alone have hold-out scores."""

    def add(self, runners: list[StreamTask]) -> None:
        self._runners = self._runners | {runner.shard: runner for runner in runners}

    def states(self) -> dict[str, list[State]]:
        states: dict[str, list[State]] = {}
        for shard, runner in self._runners.items():
            states.setdefault(shard.stream, []).append(runner.committer.state)
        return states

    @property
    def shards(self) -> list[Shard]:
        return list(self._runners)

    def shard_for(self, stream: str, id: str) -> int:
        return 0

    def runner(self, shard: Shard) -> StreamTask | None:
        return self._runners.get(shard)

    def trouble(self, shard: Shard) -> Trouble | None:
        return of_runner(self._runners[shard])

    def address_of(self, shard: Shard) -> None:
        return None

    def not_ready(self) -> None:
        return None
