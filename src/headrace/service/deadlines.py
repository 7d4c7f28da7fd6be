"""Timeouts that share one timer. A timer for each request would slow predict by a tenth."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

T = TypeVar("T")

_CHECK_SECONDS = 0.1


class Deadlines:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Task[Any], tuple[float, Callable[[], bool]]] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def wait_for(
        self, work: Awaitable[T], seconds: float, exempt: Callable[[], bool] = lambda: False
    ) -> T:
        """Cancel the work and raise TimeoutError after `seconds`, unless it is `exempt` by then."""
        task = asyncio.current_task()
        assert task
        self._waiting[task] = time.monotonic() + seconds, exempt
        if not self._timer:
            self._check_later()
        try:
            return await work
        except asyncio.CancelledError:
            if task in self._waiting or task.uncancel():  # Something else has cancelled it.
                raise
            raise TimeoutError from None
        finally:
            self._waiting.pop(task, None)

    def _check_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_CHECK_SECONDS, self._check)

    def _check(self) -> None:
        self._timer, now = None, time.monotonic()
        for task, (deadline, exempt) in list(self._waiting.items()):
            if deadline < now and not exempt():
                del self._waiting[task]
                task.cancel()
        if self._waiting:
            self._check_later()
