"""Asking a running service, and finding the one that owns a stream."""

import fcntl
from http import HTTPStatus
from typing import Any

from headrace.cli.filter.answer import WORDS_SHOWN, Reply
from headrace.cli.filter.arguments import Options
from headrace.client import Client, ServiceError
from headrace.errors import LogError

_ON_PURPOSE: dict[str, Any] = {"headrace.again": True}
"""`records.AGAIN`, spelled out to spare the import. Whoever gives `--learn` means it."""


def ask_service(url: str, options: Options, id: str, fields: dict[str, str]) -> Reply:
    """Raise `LogError` if trying again may work."""
    with Client(url, timeout=options.wait) as client:
        try:
            if options.forget:
                return client.forget(options.stream, id)
            if options.learn:
                return client.learn(options.stream, fields | _ON_PURPOSE, options.learn, id)
            kept_as = id if options.keep else None
            return client.predict(options.stream, fields, kept_as, WORDS_SHOWN * options.why)
        except ServiceError as error:
            if error.status in (None, HTTPStatus.SERVICE_UNAVAILABLE):
                raise LogError(str(error)) from error
            raise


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
