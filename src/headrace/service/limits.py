"""Reading request bodies within limits: on size, on time, and on the bytes held at once."""

from collections import Counter
from collections.abc import Callable

from starlette.requests import Request

from headrace.service.deadlines import Deadlines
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
        self._streams, self._deadlines = streams, Deadlines()
        self._in_flight: Counter[str] = Counter()

    async def read(self, request: Request, stream: str) -> bytes:
        """The body counts as in flight until `release`, so a flood cannot fill memory."""
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            raise HttpError(413, _TOO_LARGE)
        try:
            return await self._deadlines.wait_for(self._receive(request, stream), BODY_SECONDS)
        except TimeoutError:
            raise HttpError(408, f"the body took more than {BODY_SECONDS} s") from None

    def release(self, stream: str, size: int) -> None:
        self._in_flight[stream] -= max(size, _LEAST_BYTES)

    async def _receive(self, request: Request, stream: str) -> bytes:
        body, counted = bytearray(), _LEAST_BYTES
        self._in_flight[stream] += counted
        try:
            while (message := await request.receive())["type"] == "http.request":
                body += message["body"]
                if len(body) > counted:
                    self._in_flight[stream] += len(body) - counted
                    counted = len(body)
                self._check(stream, len(body))
                if not message.get("more_body"):
                    return bytes(body)
            raise HttpError(400, "the body was cut short")
        except BaseException:
            self.release(stream, counted)
            raise

    def _check(self, stream: str, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise HttpError(413, _TOO_LARGE)
        if self._in_flight.total() > MAX_BYTES_IN_FLIGHT:
            # Each stream keeps an equal share, whatever is waiting for a slow one.
            share = max(MAX_BYTES_IN_FLIGHT / len(self._streams()), _LEAST_BYTES)
            if self._in_flight[stream] > share:
                raise HttpError(429, "too much is being sent at once; slow down")
