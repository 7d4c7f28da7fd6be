"""Work done off the event loop in batches: what arrives during one batch shares the next."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

TIMEOUT_SECONDS = 15
_GATHER_ROUNDS = 4
_TURNS_PER_REQUEST = 4
"""Turns of the event loop that take a request from its socket to this queue."""


class BatchQueue(Generic[T, R]):
    """It has a thread of its own, so work that is stuck here holds up no other queue."""

    def __init__(self, run: Callable[[list[T]], Sequence[R | Exception]]) -> None:
        self.waiting: dict[asyncio.Future[R], T] = {}
        self._run = run
        self._thread = ThreadPoolExecutor(1)
        self._flusher: asyncio.Task[None] | None = None

    async def submit(self, item: T, seconds: float, exempt: Callable[[], bool] = bool) -> R:
        """Raise TimeoutError after `seconds`, unless the item is `exempt` by then."""
        loop = asyncio.get_running_loop()
        done: asyncio.Future[R] = loop.create_future()
        self.waiting[done] = item
        self._flusher = self._flusher or loop.create_task(self._flush())
        timer = loop.call_later(
            seconds, lambda: None if exempt() else _settle(done, TimeoutError())
        )
        try:
            return await done
        finally:
            timer.cancel()
            # What nobody waits for must not pile up behind a batch that is stuck.
            self.waiting.pop(done, None)

    async def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._gather():
            batch, self.waiting = self.waiting, {}
            try:
                results = await loop.run_in_executor(self._thread, self._run, [*batch.values()])
            except Exception as error:
                results = [error] * len(batch)
            for done, result in zip(batch, results, strict=True):
                _settle(done, result)
        self._flusher = None

    async def _gather(self) -> bool:
        """Let requests that have arrived join in, as a batch has a fixed cost."""
        before = 0
        for _ in range(_GATHER_ROUNDS):
            if before == (before := len(self.waiting)):
                break
            for _ in range(_TURNS_PER_REQUEST):
                await asyncio.sleep(0)
        return bool(self.waiting)


def _settle(future: asyncio.Future[R], result: R | Exception) -> None:
    if future.done():
        return
    if isinstance(result, Exception):
        future.set_exception(result)
    else:
        future.set_result(result)
