"""Group commit: the writes that arrive during one transaction share the next."""

import asyncio

from headrace.errors import HeadraceError
from headrace.service.refusal import RefusalError
from headrace.stream.core.records import Input, Outcome
from headrace.stream.runner import Runner

MAX_WAITING = 10_000
TIMEOUT_SECONDS = 15
_GATHER_ROUNDS = 4
_TURNS_PER_REQUEST = 4
"""Turns of the event loop that take a request from its socket to this queue."""
_IN_DOUBT = "it may or may not have been learned; trying again with the same id is safe"

_Waiter = tuple[list[Input], asyncio.Future[list[Outcome]]]


class WriteQueue:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._waiters: list[_Waiter] = []
        self._waiting = 0
        self._flusher: asyncio.Task[None] | None = None

    async def submit(self, inputs: list[Input]) -> list[Outcome]:
        """Return once the inputs are learned and durable."""
        if self._waiting + len(inputs) > MAX_WAITING:
            raise RefusalError(429, f"over {MAX_WAITING:,} writes are waiting; slow down")
        done: asyncio.Future[list[Outcome]] = asyncio.get_running_loop().create_future()
        self._waiters.append((inputs, done))
        self._waiting += len(inputs)
        self._flusher = self._flusher or asyncio.create_task(self._flush())
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await done
        except TimeoutError:
            raise RefusalError(503, f"the log is slow to answer, so {_IN_DOUBT}") from None
        except HeadraceError as error:
            raise RefusalError(503, f"{error}; {_IN_DOUBT}") from None

    async def _flush(self) -> None:
        while self._waiters:
            await self._gather()
            waiters, self._waiters, self._waiting = self._waiters, [], 0
            batch = [input for inputs, _ in waiters for input in inputs]
            try:
                outcomes = iter(await asyncio.to_thread(self.runner.submit, batch))
                for inputs, done in waiters:
                    own = [next(outcomes) for _ in inputs]
                    if not done.cancelled():
                        done.set_result(own)
            except Exception as error:
                for _, done in waiters:
                    if not done.done():
                        done.set_exception(error)
        self._flusher = None

    async def _gather(self) -> None:
        """Let requests that have arrived join in, as a transaction has a fixed cost."""
        for _ in range(_GATHER_ROUNDS):
            before = self._waiting
            for _ in range(_TURNS_PER_REQUEST):
                await asyncio.sleep(0)
            if self._waiting == before:
                return
