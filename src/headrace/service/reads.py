"""Reading a stream's state on that stream's own threads, so that the event loop never waits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from headrace.service.batching import TIMEOUT_SECONDS, BatchQueue
from headrace.service.refusal import TroubleError
from headrace.stream.processor.state import State
from headrace.stream.runtime.health import Trouble, of_runner
from headrace.stream.runtime.task import StreamTask
from headrace.stream.topics import Shard

T = TypeVar("T")

Purpose = Literal["predict", "view", "inspect"]
PATIENCE_SECONDS: dict[Purpose, float] = {
    "predict": TIMEOUT_SECONDS,
    "view": 5,
    "inspect": TIMEOUT_SECONDS,
}


@dataclass(slots=True)
class _Read:
    runners: Sequence[StreamTask]
    look: Callable[[list[State]], Any]
    started: bool = False

    def result(self) -> Any:
        try:
            with ExitStack() as still:
                states = [still.enter_context(runner.reading()) for runner in self.runners]
                self.started = True
                return self.look(states)
        except Exception as error:
            return error


def _results(reads: list[_Read]) -> list[Any]:
    return [read.result() for read in reads]


class Reads:
    """One queue for each stream and purpose."""

    def __init__(self) -> None:
        self._queues: dict[tuple[str, Purpose], BatchQueue[_Read, Any]] = defaultdict(
            lambda: BatchQueue(_results)
        )

    async def read(
        self,
        stream: str,
        purpose: Purpose,
        runners: Sequence[StreamTask],
        look: Callable[[list[State]], T],
    ) -> T:
        """Call `look` with the runners' states held still. Only the wait for them is limited."""
        read, seconds = _Read(runners, look), PATIENCE_SECONDS[purpose]
        try:
            seen: T = await self._queues[stream, purpose].submit(
                read, seconds, lambda: read.started
            )
        except TimeoutError:
            busy = Trouble.of(Shard(stream), "slow", f"is slow: it was busy for {seconds:g} s")
            raise TroubleError(next(filter(None, map(of_runner, runners)), busy)) from None
        return seen
