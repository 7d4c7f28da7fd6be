"""One mail in, one answer out. Whatever goes wrong, a mail that is passing through goes on."""

import signal
import sys
import time
from contextlib import suppress

from headrace.cli.filter.answer import Reply, Verdict
from headrace.cli.filter.arguments import PASSTHROUGH, Options, parse_options
from headrace.cli.filter.header import stamped
from headrace.cli.filter.service import ask_service, owner_url
from headrace.errors import HeadraceError, LogError, SourceError
from headrace.producers.mail.identity import identify

ERROR = 3
_RETRY_SECONDS = 0.1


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
        return stamped(sys.stdin.buffer.read(), "error") if passing else b"", ERROR
    mail = sys.stdin.buffer.read()
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return _answer(options, mail)
    except (Exception, KeyboardInterrupt) as error:
        return stamped(mail, "error") if passing else b"", _complain(error)


def _answer(options: Options, mail: bytes) -> tuple[bytes, int]:
    if options.learn and not mail.strip():
        raise SourceError("there is no mail on standard input")
    reply = _ask(options, *identify(mail))
    if options.learn or options.forget:
        return _text([": ".join(filter(None, [reply["status"], reply.get("note")]))]), 0
    verdict = Verdict(options.stream, reply)
    output = stamped(mail, verdict.header()) if options.passthrough else _text(verdict.lines())
    return output, 0 if options.exit_zero else verdict.status


def _ask(options: Options, id: str, fields: dict[str, str]) -> Reply:
    """Owners come and go, so look afresh on each try. The id makes a repeat harmless."""
    if options.url:
        return ask_service(options.url, options, id, fields)
    deadline = time.monotonic() + options.wait
    while True:
        if url := owner_url(options):
            with suppress(LogError):
                return ask_service(url, options, id, fields)
        from headrace.cli.filter.direct import ask_state  # Slow to import.

        try:
            return ask_state(options, id, fields)
        except LogError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


def _text(lines: list[str]) -> bytes:
    return "".join(f"{_printable(line)}\n" for line in lines).encode()


def _complain(error: BaseException) -> int:
    reason = error if isinstance(error, HeadraceError | OSError) else repr(error)
    with suppress(OSError):
        sys.stderr.write(f"headrace: {_printable(str(reason))}\n")
    return ERROR


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    from headrace.cli.console import printable  # Slow to import, and seldom needed.

    return printable(text)
