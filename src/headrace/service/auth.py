"""Who may use the service: holders of the token or, if there is none, local programs."""

import hmac
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.authentication import AuthenticationBackend, AuthenticationError
from starlette.middleware import Middleware
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import HTTPConnection

from headrace.service.responses import HttpError, error_response

_PAGES = ("/", "/docs")
_OPEN_PATHS = (*_PAGES, "/healthz", "/readyz", "/openapi.json")


def authentication(token: str | None) -> Middleware:
    backend, status = (_BearerToken(token), 401) if token else (_SameOrigin(), 403)
    return Middleware(
        AuthenticationMiddleware,
        backend=backend,
        on_error=lambda _, error: error_response(HttpError(status, str(error))),
    )


class _BearerToken(AuthenticationBackend):
    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    async def authenticate(self, conn: HTTPConnection) -> None:
        path, given = conn.scope["path"], conn.headers.get("authorization", "").encode("latin-1")
        is_open = path in _OPEN_PATHS or path.startswith("/docs/")
        if not (is_open or hmac.compare_digest(given, self._expected)):
            raise AuthenticationError("send the service's token as `Authorization: Bearer ...`")


class _SameOrigin(AuthenticationBackend):
    async def authenticate(self, conn: HTTPConnection) -> None:
        headers = dict(conn.scope["headers"])
        host = headers.get(b"host", b"localhost")
        # By DNS rebinding, another site's name can lead here, and so pass as the same origin.
        if not _names_loopback(host):
            raise AuthenticationError("this service answers only to localhost; set HEADRACE_TOKEN")
        origin = b"http://" + host
        linked = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if headers.get(b"origin", origin) != origin or (
            linked and conn.scope["path"] not in _PAGES
        ):
            raise AuthenticationError("pages from other origins may not use this service")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname)
    except ValueError:
        return False
