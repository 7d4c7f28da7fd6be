"""What every request passes first: who may ask."""

import hmac
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from headrace.service.refusal import refuse

_PAGES = ("/", "/docs")
_OPEN_PATHS = (*_PAGES, "/healthz", "/readyz", "/openapi.json")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class AuthMiddleware:
    """With a token, the token decides. Without one, only this machine's own programs may ask."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._bearer = f"Bearer {token}".encode() if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._refusal(dict(scope["headers"]), scope["path"]) or self._app
        await handler(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes], path: str) -> Response | None:
        if not self._bearer:
            return _unless_local(headers, path)
        is_open = path in _OPEN_PATHS or path.startswith("/docs/")
        if is_open or hmac.compare_digest(headers.get(b"authorization", b""), self._bearer):
            return None
        return refuse(401, "send the service's token as `Authorization: Bearer ...`")


def _unless_local(headers: dict[bytes, bytes], path: str) -> Response | None:
    host = headers.get(b"host", b"localhost")
    # A hostile site can point its own name at this machine, and so pass as the same origin.
    if not _names_loopback(host):
        return refuse(403, "this service answers only to localhost; set HEADRACE_TOKEN")
    own_origin = b"http://" + host
    linked = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
    if headers.get(b"origin", own_origin) != own_origin or (linked and path not in _PAGES):
        return refuse(403, "pages from other origins may not use this service")
    return None


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname)
    except ValueError:
        return False
