"""Inspecting streams beside the service's real work: on copies, one at a time, not often."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from headrace.errors import ConfigError
from headrace.explain.inspection import inspection
from headrace.service.dashboard.view import knowledge_view
from headrace.service.refusal import RefusalError
from headrace.service.routing import Router

FRESH_SECONDS = 10
MAX_WAITING = 8

_Question = tuple[str, tuple[str, ...], int]
"""A stream, its models, and its count of forgotten events: no answer outlives a forget."""


class Inspector:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._running: dict[_Question, asyncio.Task[dict[str, Any]]] = {}
        self._fresh: dict[_Question, dict[str, Any]] = {}

    async def inspect(self, stream: str, models: Sequence[str] = ()) -> dict[str, Any]:
        """Those who ask the same at about the same time share one answer."""
        pace = await self._router.pace(stream, None)
        question = stream, tuple(dict.fromkeys(models)), pace.forgotten
        if question in self._fresh:
            return self._fresh[question]
        if question not in self._running:
            if sum(each[0] == stream for each in self._running) >= MAX_WAITING:
                raise RefusalError(429, "too many inspections are waiting; slow down")
            self._running[question] = asyncio.create_task(self._work_out(question))
        return await asyncio.shield(self._running[question])

    async def exhibits(self, stream: str) -> dict[str, Any]:
        found = await self.inspect(stream)
        return await self._router.reads.read(stream, "view", [], lambda _: knowledge_view(found))

    async def _work_out(self, question: _Question) -> dict[str, Any]:
        stream, models, _ = question
        try:
            async with self._turns[stream]:
                states = await self._router.copies(stream)
                found = await self._router.reads.read(
                    stream, "inspect", [], lambda _: inspection(states, models)
                )
        except ConfigError as error:
            raise RefusalError(404, str(error)) from None
        finally:
            del self._running[question]
        if found["learned"]:
            self._fresh[question] = found
            asyncio.get_running_loop().call_later(FRESH_SECONDS, self._fresh.pop, question)
        return found
