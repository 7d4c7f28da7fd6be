"""Asking a running service, and finding the one that owns a stream."""

import fcntl
import json
import os
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from headrace.cli.filter.answer import WORDS_SHOWN, Reply
from headrace.cli.filter.arguments import Options
from headrace.errors import ConfigError, HeadraceError, LogError

_CONNECTIONS = {"http": HTTPConnection, "https": HTTPSConnection}


def ask_service(url: str, options: Options, id: str, fields: dict[str, str]) -> Reply:
    """Raise `LogError` if trying again may work."""
    body: Reply
    if options.forget:
        route, body = "forget", {"id": id}
    elif options.learn:
        route, body = "learn", {"features": fields, "label": options.learn, "id": id}
    else:
        route = f"predict?explain={WORDS_SHOWN}" if options.why else "predict"
        body = {"features": fields} | ({"id": id} if options.keep else {})
    return _post(url, f"/streams/{options.stream}/{route}", body, options.wait)


def owner_url(options: Options) -> str | None:
    if options.kafka:
        from headrace.cli.filter.direct import kafka_owner

        return kafka_owner(options)
    # What `lock_holder` does, without the imports that would take longer than all the rest.
    owner = f"{options.state or '.headrace'}/owners/{options.stream}.journal.0"
    try:
        with open(f"{owner}.address") as address, open(f"{owner}.lock") as lock:  # noqa: PTH123
            if url := address.read():
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return url
    except FileNotFoundError:
        pass
    return None


def _post(url: str, path: str, body: Reply, timeout: float) -> Reply:
    parts = urlsplit(url)
    if parts.scheme not in _CONNECTIONS or not parts.hostname:
        raise ConfigError(f"{url!r} is not a URL like http://localhost:8000")
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("HEADRACE_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    try:
        with closing(_CONNECTIONS[parts.scheme](parts.netloc, timeout=timeout)) as connection:
            connection.request("POST", parts.path.rstrip("/") + path, json.dumps(body), headers)
            response = connection.getresponse()
            content = response.read()
    except (OSError, HTTPException) as error:
        raise LogError(f"no answer from {url}: {error}") from None
    try:
        reply = dict(json.loads(content))
    except (ValueError, TypeError):
        raise HeadraceError(f"{url} answered {response.status}, and not as headrace does") from None
    if response.status != HTTPStatus.OK:
        fault = LogError if response.status == HTTPStatus.SERVICE_UNAVAILABLE else HeadraceError
        raise fault(f"{url} answered {response.status}: {reply.get('error', response.reason)}")
    return reply
