"""Passing a request on to the worker that owns its shard."""

import asyncio
from typing import Any

import httpx
from msgspec import json

from headrace.service.host import Host
from headrace.service.refusal import RefusalError
from headrace.service.writes import TIMEOUT_SECONDS
from headrace.stream.topics import Shard

SHARD_HEADER = "x-headrace-shard"
"""Marks a request as passed on, so that it is answered for one shard and goes no further."""


class Peers:
    def __init__(self, host: Host, token: str | None) -> None:
        self._host = host
        self._addresses: dict[Shard, str] = {}
        self._look_ups: dict[Shard, asyncio.Task[str | None]] = {}
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # A proxy from the environment has no business seeing the token.
        self._http = httpx.AsyncClient(
            headers=headers, timeout=TIMEOUT_SECONDS + 5, trust_env=False
        )

    async def ask(self, shard: Shard, path: str, body: Any = None) -> bytes:
        address = self._addresses.get(shard) or await self._look_up(shard)
        try:
            response = await self._http.request(
                "GET" if body is None else "POST",
                f"{address}/streams/{shard.stream}{path}",
                content=None if body is None else json.encode(body),
                headers={SHARD_HEADER: str(shard.number)},
            )
            if response.is_success:
                return response.content
            status, problem = response.status_code, f"it answered {response.text[:200]}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            status, problem = 503, repr(error)
        self._addresses.pop(shard, None)
        message = f"{shard} runs at {address}, but {problem}"
        raise RefusalError(status if status in (413, 429) else 503, message)

    async def _look_up(self, shard: Shard) -> str:
        """Requests share one look-up, so that a flood of them does not become one on the log."""
        if shard not in self._look_ups or self._look_ups[shard].done():
            look_up = asyncio.to_thread(self._host.address_of, shard)
            self._look_ups[shard] = asyncio.create_task(look_up)
        if not (address := await asyncio.shield(self._look_ups[shard])):
            raise RefusalError(503, f"{shard} is recovering, or no worker has it yet")
        self._addresses[shard] = address
        return address
