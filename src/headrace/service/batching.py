"""Work done off the event loop in batches: what arrives during one batch shares the next."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

TIMEOUT_SECONDS = 15


class BatchQueue(Generic[T, R]):
    """It has a thread of its own, so work that is stuck here holds up no other queue."""

    def __init__(self, run: Callable[[list[T]], Sequence[R | Exception]], linger: int = 0) -> None:
        """A batch waits `linger` turns of the event loop for more requests to join it."""
        self.waiting: dict[asyncio.Future[R], T] = {}
        self._run, self._linger = run, linger
        self._loop = asyncio.get_running_loop()
        self._batches: SimpleQueue[dict[asyncio.Future[R], T]] = SimpleQueue()
        self._busy = False
        Thread(target=self._work, daemon=True).start()

    async def submit(self, item: T, seconds: float, exempt: Callable[[], bool] = bool) -> R:
        """Raise TimeoutError after `seconds`, unless the item is `exempt` by then."""
        done: asyncio.Future[R] = self._loop.create_future()
        self.waiting[done] = item
        if not self._busy:
            self._busy = True
            self._loop.call_soon(self._dispatch, self._linger)
        timer = self._loop.call_later(seconds, _expire, done, exempt)
        try:
            return await done
        finally:
            timer.cancel()
            # What nobody waits for must not pile up behind a batch that is stuck.
            self.waiting.pop(done, None)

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
        for done, result in zip(futures, results, strict=True):
            if done.done():
                continue
            if isinstance(result, Exception):
                done.set_exception(result)
            else:
                done.set_result(result)
        self._dispatch(self._linger)


def _expire(done: asyncio.Future[R], exempt: Callable[[], bool]) -> None:
    if not (done.done() or exempt()):
        done.set_exception(TimeoutError())
