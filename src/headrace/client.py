"""A small client for a running `headrace serve`. It needs only the standard library."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from select import select
from typing import Any, Self
from urllib.parse import quote, urlsplit

from headrace.errors import HeadraceError

DEFAULT_URL = "http://127.0.0.1:8470"
Json = dict[str, Any]


class ServiceError(HeadraceError):
    """`status` is the HTTP status, or None if the service could not be reached."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Keeps one connection open, so give each thread its own. It never retries by itself."""

    def __init__(
        self, url: str | None = None, token: str | None = None, timeout: float = 30
    ) -> None:
        """The defaults come from HEADRACE_URL and HEADRACE_TOKEN."""
        self.url = url or os.environ.get("HEADRACE_URL") or DEFAULT_URL
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ServiceError(f"the service's address must be like {DEFAULT_URL}")
        connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._connection = connect(parts.hostname, parts.port, timeout=timeout)
        self._root = parts.path.rstrip("/")
        self._headers = {"Content-Type": "application/json"}
        if token := token or os.environ.get("HEADRACE_TOKEN"):
            self._headers["Authorization"] = f"Bearer {token}"

    def predict(
        self, stream: str, features: Mapping[str, Any], id: object = None, explain: int = 0
    ) -> Json:
        """With an id, the event is kept for a later label."""
        return self._one(stream, f"predict?explain={explain}", {"features": features, "id": id})

    def learn(
        self, stream: str, features: Mapping[str, Any], label: Any = None, id: object = None
    ) -> Json:
        """With an id, calling again after a failure is safe."""
        return self._one(stream, "learn", {"features": features, "label": label, "id": id})

    def label(self, stream: str, id: object, label: Any) -> Json:
        return self._one(stream, "label", {"id": id, "label": label})

    def forget(self, stream: str, id: object) -> Json:
        return self._one(stream, "forget", {"id": id})

    def batch(self, stream: str, verb: str, bodies: Iterable[Json]) -> list[Json]:
        """Send up to 1,000 bodies to predict, learn, label or forget. Each has its own answer."""
        answers: list[Json] = self._request(f"/streams/{quote(stream, '')}/{verb}", list(bodies))
        return answers

    def report(self, stream: str) -> Json:
        report: Json = self._request(f"/streams/{quote(stream, '')}")
        return report

    def streams(self) -> list[str]:
        return list(self._request("/streams")["streams"])

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _one(self, stream: str, verb: str, body: Json) -> Json:
        answer: Json = self._request(f"/streams/{quote(stream, '')}/{verb}", body)
        return answer

    def _request(self, path: str, body: object = None) -> Any:
        # The service closes an idle connection, which then has its end to be read.
        if (held := self._connection.sock) and select([held], [], [], 0)[0]:
            self.close()
        data = None if body is None else json.dumps(body, default=to_plain).encode()
        try:
            self._connection.request(
                "POST" if data else "GET", self._root + path, data, self._headers
            )
            response = self._connection.getresponse()
            text = response.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            self.close()
            raise ServiceError(f"cannot reach headrace at {self.url}: {error}") from error
        with suppress(ValueError):
            if response.getheader("Content-Type") == "application/json":
                answer = json.loads(text)
                if response.status < 300:
                    return answer
                if isinstance(answer, dict) and "error" in answer:
                    raise ServiceError(answer["error"], response.status)
        raise ServiceError(f"{self.url} answered {response.status}: {text[:200]}", response.status)


def to_plain(value: Any) -> Any:
    """Turn dates, and NumPy's and pandas's values, into JSON's."""
    for method in ("isoformat", "tolist", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")
