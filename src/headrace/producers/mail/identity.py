"""A mail as an event, with an id that is the same wherever the mail is kept."""

import re
from hashlib import sha256

from headrace.producers.mail.parsing import parse_mail

ID = "id"
TARGET = "label"
SPAM, HAM = "spam", "ham"

# Delivery adds to the route and to the other headers, so only what the author wrote counts.
_WRITTEN_FIELDS = ("sender", "subject", "body", "links")
_WRITTEN_HEADER = re.compile(rb"(?im)^(?:message-id|date|to):.*(?:\n[ \t].*)*+")
_BLANK_LINE = re.compile(rb"(?m)^\r?\n")


def identify(raw: bytes) -> tuple[str, dict[str, str]]:
    r"""Give a mail's id and its fields.

    >>> mail = b"Subject: Lunch\n\nAt ten?\n"
    >>> identify(mail)[0] == identify(b"Received: by mx\nStatus: RO\n" + mail)[0]
    True
    """
    fields = parse_mail(raw)
    head = _BLANK_LINE.split(raw, maxsplit=1)[0]
    written = [b"".join(header.split()) for header in _WRITTEN_HEADER.findall(head)]
    written += [fields[name].encode(errors="replace") for name in _WRITTEN_FIELDS]
    return sha256(b"\0".join(written)).hexdigest()[:32], fields
