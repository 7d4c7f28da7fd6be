"""The filter: ask the service that runs the stream, or else the stored state, about one mail.

Whatever goes wrong, a mail that is passing through is written out.
"""

import fcntl
import signal
import sys
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from headrace.cli.console import printable, say
from headrace.cli.filter.arguments import PASSTHROUGH, FilterOptions, parse_options
from headrace.cli.filter.output import WORDS_SHOWN, MailVerdict, Reply, with_header
from headrace.client import Client, ServiceError
from headrace.errors import HeadraceError, LogError, SourceError
from headrace.producers.mail.identity import identify

ERROR = 3
_RETRY_SECONDS = 0.1
_AGAIN: dict[str, Any] = {"headrace.again": True}
"""`records.AGAIN`, spelled out to spare the import. `--learn` is never a redelivery."""


def filter_mail(arguments: list[str]) -> int:
    try:
        output, status = _respond(arguments)
        # A buffer of our own, or Python would fail to flush it again on exit and change the status.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
            stdout.write(output)
    except (Exception, KeyboardInterrupt) as error:
        return _complain(error)
    return status


def _respond(arguments: list[str]) -> tuple[bytes, int]:
    passing = PASSTHROUGH in arguments
    try:
        options = parse_options(arguments)
    except SystemExit as exit:
        if not exit.code:
            return b"", 0
        passing &= not sys.stdin.isatty()
        return with_header(sys.stdin.buffer.read(), "error") if passing else b"", ERROR
    mail = sys.stdin.buffer.read()
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return _answer(options, mail)
    except (Exception, KeyboardInterrupt) as error:
        return with_header(mail, "error") if passing else b"", _complain(error)


def _answer(options: FilterOptions, mail: bytes) -> tuple[bytes, int]:
    if options.learn and not mail.strip():
        raise SourceError("there is no mail on standard input")
    reply = _ask(options, *identify(mail))
    if options.learn or options.forget:
        return _text([": ".join(filter(None, [reply["status"], reply.get("note")]))]), 0
    verdict = MailVerdict(options.stream, reply)
    output = with_header(mail, verdict.header()) if options.passthrough else _text(verdict.lines())
    return output, 0 if options.exit_zero else verdict.status


def _ask(options: FilterOptions, id: str, fields: dict[str, str]) -> Reply:
    """Owners come and go, so look afresh on each try. The id makes a repeat harmless."""
    if options.url:
        return _ask_service(options.url, options, id, fields)
    deadline = time.monotonic() + options.wait
    while True:
        if url := _owner_url(options):
            with suppress(LogError):
                return _ask_service(url, options, id, fields)
        from headrace.cli.filter.direct import ask_state  # Slow to import.

        try:
            return ask_state(options, id, fields)
        except LogError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


def _ask_service(url: str, options: FilterOptions, id: str, fields: dict[str, str]) -> Reply:
    """Raise `LogError` if trying again may work."""
    with Client(url, timeout=options.wait) as client:
        try:
            if options.forget:
                return client.forget(options.stream, id)
            if options.learn:
                return client.learn(options.stream, fields | _AGAIN, options.learn, id)
            kept_as = id if options.keep else None
            return client.predict(options.stream, fields, kept_as, WORDS_SHOWN * options.why)
        except ServiceError as error:
            if error.status in (None, HTTPStatus.SERVICE_UNAVAILABLE):
                raise LogError(str(error)) from error
            raise


def _owner_url(options: FilterOptions) -> str | None:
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


def _text(lines: list[str]) -> bytes:
    return "".join(f"{printable(line)}\n" for line in lines).encode()


def _complain(error: BaseException) -> int:
    reason = error if isinstance(error, HeadraceError | OSError) else repr(error)
    with suppress(OSError):
        say(f"headrace: {reason}")
    return ERROR
