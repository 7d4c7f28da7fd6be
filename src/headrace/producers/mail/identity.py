"""A mail as an event, with an id that is the same wherever the mail is kept."""

import re
from hashlib import sha256

from headrace.producers.charsets import decode_labelled, python_codec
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
    differs = False

    def decode(data: bytes, label: str) -> str:
        nonlocal differs
        text = decode_labelled(data, label)
        differs = differs or text != _decode_for_id(data, label)
        return text

    fields = parse_mail(raw, decode)
    hashed = parse_mail(raw, _decode_for_id) if differs else fields
    head = _BLANK_LINE.split(raw, maxsplit=1)[0]
    written = [b"".join(header.split()) for header in _WRITTEN_HEADER.findall(head)]
    written += [hashed[name].encode(errors="replace") for name in _WRITTEN_FIELDS]
    return sha256(b"\0".join(written)).hexdigest()[:32], fields


def _decode_for_id(data: bytes, label: str) -> str:
    """Streams store ids, so the text that is hashed stays as 0.1 and 0.2 decoded it."""
    if codec := python_codec(label):
        return data.decode(codec, "replace").encode(errors="replace").decode()
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
