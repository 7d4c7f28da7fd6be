"""Reading request bodies within limits: on size, on time, and on the bytes held at once."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.requests import Request

from headrace.service.responses import HttpError

MAX_BODY_BYTES = 4_000_000
MAX_BYTES_IN_FLIGHT = 32_000_000
BODY_SECONDS = 30
_LEAST_BYTES = MAX_BYTES_IN_FLIGHT // 800
"""The least that a request counts as, so that one stream cannot take all 1,000 connections."""
_TOO_LARGE = f"the body is larger than {MAX_BODY_BYTES:,} bytes"


class BodyLimiter:
    """Starlette's own size limit answers in plain text, and knows nothing of other requests."""

    def __init__(self, streams: Callable[[], list[str]]) -> None:
        self._streams = streams
        self._in_flight: Counter[str] = Counter()

    @asynccontextmanager
    async def read(self, request: Request, stream: str) -> AsyncIterator[bytes]:
        """The body counts as in flight until the block ends, so a flood cannot fill memory."""
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise HttpError(413, _TOO_LARGE)
        body, counted = bytearray(), _LEAST_BYTES
        self._in_flight[stream] += counted
        try:
            async with asyncio.timeout(BODY_SECONDS):
                more = True
                while more:
                    message = await request.receive()
                    if message["type"] != "http.request":
                        raise HttpError(400, "the body was cut short")
                    body += message["body"]
                    more = message.get("more_body", False)
                    self._in_flight[stream] += max(0, len(body) - counted)
                    counted = max(counted, len(body))
                    self._check(stream, len(body))
        except TimeoutError:
            raise HttpError(408, f"the body took more than {BODY_SECONDS} s") from None
        else:
            yield bytes(body)
        finally:
            self._in_flight[stream] -= counted

    def _check(self, stream: str, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise HttpError(413, _TOO_LARGE)
        if self._in_flight.total() > MAX_BYTES_IN_FLIGHT:
            # Each stream keeps an equal share, whatever is waiting for a slow one.
            share = max(MAX_BYTES_IN_FLIGHT / len(self._streams()), _LEAST_BYTES)
            if self._in_flight[stream] > share:
                raise HttpError(429, "too much is being sent at once; slow down")
