"""Predict, learn, label and forget, as plain ASGI: a framework costs as much as the model does."""

import asyncio
import re
import time
from collections import Counter
from typing import Any, get_args
from urllib.parse import parse_qs

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from headrace.errors import HeadraceError
from headrace.service import bodies
from headrace.service.peers import SHARD_HEADER
from headrace.service.prometheus import Prometheus
from headrace.service.refusal import RefusalError, answer, refusal_for
from headrace.service.routing import Router

MAX_BODY_BYTES = 4_000_000
MAX_BYTES_IN_FLIGHT = 32_000_000
MAX_REASONS = 100
_LEAST_BYTES = MAX_BYTES_IN_FLIGHT // 800
"""What a request counts as at least, so that one stream's cannot fill the server's 1,000."""
_BODY_SECONDS = 30
_PATH = re.compile(rf"/streams/([^/]+)/({'|'.join(get_args(bodies.Verb))})")
_STATUS_CODES = {"rejected": 422, "early": 202, "pending": 202}
_TOO_LARGE = f"the body is larger than {MAX_BODY_BYTES:,} bytes"


class Verbs:
    """Any other request goes on to `app`."""

    def __init__(self, app: ASGIApp, router: Router, metrics: Prometheus) -> None:
        self._app = app
        self._router = router
        self._metrics = metrics
        # A body counts until it is answered, so that a flood cannot fill memory.
        self._in_flight: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (route := _PATH.fullmatch(scope["path"])):
            return await self._app(scope, receive, send)
        started, data = time.perf_counter(), bytearray()
        verb: Any = route[2]
        stream = route[1]
        self._in_flight[stream] += _LEAST_BYTES
        try:
            response = await self._respond(stream, verb, scope, receive, data)
        except (RefusalError, HeadraceError) as error:
            response = refusal_for(error)
        finally:
            self._in_flight[stream] -= max(len(data), _LEAST_BYTES)
            if not self._in_flight[stream]:
                del self._in_flight[stream]
        self._metrics.observe(verb, response.status_code, time.perf_counter() - started)
        return await response(scope, receive, send)

    async def _respond(
        self, stream: str, verb: bodies.Verb, scope: Scope, receive: Receive, data: bytearray
    ) -> Response:
        headers = dict(scope["headers"])
        if scope["method"] != "POST":
            raise RefusalError(405, f"{verb} takes a POST")
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise RefusalError(413, _TOO_LARGE)
        if await self._read_some(stream, receive, data):
            await self._read_rest(stream, receive, data)

        only = headers.get(SHARD_HEADER.encode())
        parsed = bodies.parse(verb, bytes(data))
        answers = await self._router.answer(
            stream,
            verb,
            parsed if isinstance(parsed, list) else [parsed],
            explain=_explain(scope["query_string"]),
            only=only and only.decode("latin-1"),
        )
        if isinstance(parsed, list):
            return answer(answers)
        status = answers[0].get("status") if isinstance(answers[0], dict) else None
        return answer(answers[0], _STATUS_CODES.get(status or "", 200))

    async def _read_some(self, stream: str, receive: Receive, data: bytearray) -> bool:
        """Add to the body, and say whether there is more."""
        message = await receive()
        if message["type"] != "http.request":
            raise RefusalError(400, "the body was cut short")
        counted = max(len(data), _LEAST_BYTES)
        data += message["body"]
        self._in_flight[stream] += max(len(data), _LEAST_BYTES) - counted
        if len(data) > MAX_BODY_BYTES:
            raise RefusalError(413, _TOO_LARGE)
        if self._in_flight.total() > MAX_BYTES_IN_FLIGHT and not self._within_share(stream):
            raise RefusalError(429, "too much is being sent at once; slow down")
        return bool(message.get("more_body"))

    def _within_share(self, stream: str) -> bool:
        """What waits for a slow stream must leave room for the others."""
        streams = self._router.streams()
        share = max(MAX_BYTES_IN_FLIGHT / max(1, len(streams)), _LEAST_BYTES)
        return stream in streams and self._in_flight[stream] <= share

    async def _read_rest(self, stream: str, receive: Receive, data: bytearray) -> None:
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while await self._read_some(stream, receive, data):
                    pass
        except TimeoutError:
            raise RefusalError(408, f"the body took more than {_BODY_SECONDS} s") from None


def _explain(query: bytes) -> int:
    text = parse_qs(query.decode("latin-1")).get("explain", ["0"])[-1] if query else "0"
    if not (text.isascii() and text.isdigit() and len(text) <= 3 and int(text) <= MAX_REASONS):
        raise RefusalError(422, f"`explain` must be a number from 0 to {MAX_REASONS}")
    return int(text)
