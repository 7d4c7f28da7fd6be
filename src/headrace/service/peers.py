"""Passing a request on to the worker that owns its shard."""

import asyncio
from contextlib import suppress
from typing import Any, TypeVar

import httpx
from msgspec import DecodeError, json

from headrace.service.batching import TIMEOUT_SECONDS
from headrace.service.host import Host
from headrace.service.refusal import RefusalError
from headrace.stream.topics import Shard

T = TypeVar("T")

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
            headers=headers,
            timeout=TIMEOUT_SECONDS + 5,
            trust_env=False,
            # Or the requests that wait for one slow stream would take every connection.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )

    async def ask_for(self, shape: type[T], shard: Shard, path: str, body: bytes = b"") -> T:
        try:
            return json.decode(await self.ask(shard, path, body), type=shape)
        except DecodeError:
            address = self._addresses.pop(shard, None)
            raise RefusalError(503, f"what answers for {shard} at {address} is no worker") from None

    async def ask(self, shard: Shard, path: str, body: bytes = b"") -> bytes:
        address = self._addresses.get(shard) or await self._look_up(shard)
        refusal: dict[str, Any] = {}
        try:
            response = await self._http.request(
                "POST" if body else "GET",
                f"{address}/streams/{shard.stream}{path}",
                content=body,
                headers={SHARD_HEADER: str(shard.number)},
            )
            if response.is_success:
                return response.content
            with suppress(DecodeError):
                refusal = json.decode(response.content, type=dict[str, Any])
            status = response.status_code
            problem = f"it answered {status}: {refusal.get('error') or response.text[:200]}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            status, problem = 503, repr(error)
        self._addresses.pop(shard, None)
        if trouble := refusal.get("trouble"):
            raise RefusalError(503, f"{refusal.get('error')} (at {address})", trouble=trouble)
        message = f"{shard} runs at {address}, but {problem}"
        raise RefusalError(status if status in (413, 422, 429) else 503, message)

    async def _look_up(self, shard: Shard) -> str:
        """Requests share one look-up, so that a flood of them does not become one on the log."""
        if shard not in self._look_ups or self._look_ups[shard].done():
            look_up = asyncio.to_thread(self._host.address_of, shard)
            self._look_ups[shard] = asyncio.create_task(look_up)
        if not (address := await asyncio.shield(self._look_ups[shard])):
            raise RefusalError(503, f"{shard} is recovering, or no worker has it yet")
        self._addresses[shard] = address
        return address
