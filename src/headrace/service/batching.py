"""Blocking work, done off the event loop: what arrives during one batch shares the next."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, Literal, TypeVar

from headrace.service.deadlines import Deadlines
from headrace.service.responses import HttpError
from headrace.stream.runtime.health import Trouble, of_task
from headrace.stream.runtime.task import StreamTask
from headrace.stream.topics import Shard

T = TypeVar("T")
R = TypeVar("R")

Purpose = Literal["predict", "view", "inspect"]
TIMEOUT_SECONDS = 15
VIEW_TIMEOUT_SECONDS = 5
_LINGER_TURNS = 12
"""A batch waits this many turns of the event loop for more requests, which take four to get here
from their sockets. Each batch costs two switches of thread, and for writes a transaction."""


class BatchQueue(Generic[T, R]):
    """It has a daemon thread of its own, so stuck work holds up no other queue, nor the exit."""

    def __init__(self, run: Callable[[list[T]], Sequence[R | Exception]]) -> None:
        self.waiting: dict[asyncio.Future[R], T] = {}
        self._run, self._deadlines = run, Deadlines()
        self._loop = asyncio.get_running_loop()
        self._batches: SimpleQueue[dict[asyncio.Future[R], T]] = SimpleQueue()
        self._busy = False
        Thread(target=self._work, daemon=True).start()

    async def submit(self, item: T, seconds: float, exempt: Callable[[], bool] = bool) -> R:
        """Raise TimeoutError after `seconds`, unless the item is `exempt` by then."""
        future: asyncio.Future[R] = self._loop.create_future()
        self.waiting[future] = item
        if not self._busy:
            self._busy = True
            self._dispatch(_LINGER_TURNS)
        try:
            return await self._deadlines.wait_for(future, seconds, exempt)
        finally:
            # What nobody waits for must not pile up behind a batch that is stuck.
            self.waiting.pop(future, None)

    def _dispatch(self, turns: int) -> None:
        if turns:
            self._loop.call_soon(self._dispatch, turns - 1)
        elif self.waiting:
            batch, self.waiting = self.waiting, {}
            self._batches.put(batch)
        else:
            self._busy = False

    def _work(self) -> None:
        while True:
            self._work_on(self._batches.get())

    def _work_on(self, batch: dict[asyncio.Future[R], T]) -> None:
        try:
            results = self._run([*batch.values()])
        except Exception as error:
            results = [error] * len(batch)
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._finish, [*batch], results)

    def _finish(self, futures: list[asyncio.Future[R]], results: Sequence[R | Exception]) -> None:
        for future, result in zip(futures, results, strict=True):
            if future.done():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        self._dispatch(_LINGER_TURNS)


class ReadQueues:
    """One stream's queues for reading, one for each purpose, so that no view delays a predict."""

    def __init__(self, stream: str) -> None:
        self._stream = stream
        self._queues: dict[Purpose, BatchQueue[Callable[[], Any], Any]] = defaultdict(
            partial(BatchQueue, _call_each)
        )

    async def run(self, purpose: Purpose, function: Callable[..., R], *tasks: StreamTask) -> R:
        """Call `function` with the tasks' states, locked. Only the wait for them is limited."""
        started = False

        def job() -> R | Exception:
            nonlocal started
            try:
                with ExitStack() as locks:
                    states = [locks.enter_context(task.reading()) for task in tasks]
                    started = True
                    return function(*states)
            except Exception as error:
                return error

        seconds = VIEW_TIMEOUT_SECONDS if purpose == "view" else TIMEOUT_SECONDS
        try:
            result: R = await self._queues[purpose].submit(job, seconds, lambda: started)
        except TimeoutError:
            busy = f"is slow: it was busy for {seconds:g} s"
            known = next(filter(None, map(of_task, tasks)), None)
            trouble = known or Trouble.of(Shard(self._stream), "slow", busy)
            raise HttpError(503, trouble.reason, trouble) from None
        return result


def _call_each(jobs: list[Callable[[], R]]) -> list[R]:
    return [job() for job in jobs]
