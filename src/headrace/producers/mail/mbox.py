"""Telling mail from other content, and cutting an mbox into its mails."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from headrace.producers.mail.mime import MAX_BYTES

KEPT_BYTES = 4 * MAX_BYTES
"""More of one mail than the parser ever reads."""

_DATED_ENVELOPE = re.compile(rb"From \S.{0,300} \w{3} +\d\d? +\d\d?:\d\d")
_HEADER = re.compile(rb"[!-9;-~]{1,100}:\s")
_MAIL_HEAD = re.compile(
    rb"(?=From |[!-9;-~]{1,100}:)(?:[^\r\n].*\n)*?"
    rb"(?i:from|to|subject|received|message-id|return-path|delivered-to|mime-version):"
)


def looks_like_mail(start: bytes) -> bool:
    r"""Judge by the first bytes.

    >>> looks_like_mail(b"Date: today\nSubject: Lunch\n"), looks_like_mail(b"From date,To date\n")
    (True, False)
    """
    return bool(_DATED_ENVELOPE.match(start) or _MAIL_HEAD.match(start))


def split_mails(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Give each mail of an mbox. What does not start as an mbox is one mail."""
    mail, before = bytearray(), b""
    for line, after in pairwise(chain(_lines(blocks), [b""])):
        if mail.startswith(b"From ") and _starts_mail(before, line, after):
            yield bytes(mail)
            mail.clear()
        if len(mail) < KEPT_BYTES:
            mail += line
        before = line
    if mail.strip():
        yield bytes(mail)


def _starts_mail(before: bytes, line: bytes, after: bytes) -> bool:
    """Not every program quotes a body's "From ", or writes the envelope in full: ask two signs."""
    if not line.startswith(b"From "):
        return False
    signs = (not before.strip(), _DATED_ENVELOPE.match(line), _HEADER.match(after))
    return sum(map(bool, signs)) >= 2


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for block in blocks:
        *whole, unfinished = (unfinished[:KEPT_BYTES] + block).split(b"\n")
        yield from (line + b"\n" for line in whole)
    if unfinished:
        yield unfinished
