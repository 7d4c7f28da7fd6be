"""Parse a raw mail into the six text fields that a spam filter reads."""

import re

from headrace.producers.charsets import decode_labelled
from headrace.producers.mail.mime import MAX_BYTES, CharsetDecoder, Part

MAIL_FIELDS = ("body", "headers", "links", "route", "sender", "subject")
MAX_FIELD = 10_000

_FIELD_OF_HEADER = {
    "subject": "subject",
    "from": "sender",
    "reply-to": "sender",
    "received": "route",
}
# Learning from a verdict would copy another filter, or let a spammer forge our own.
_VERDICTS = (
    r"x-headrace.*|.*(spam|virus|scan|junk|phish).*|x-bogosity|x-text-classification"
    r"|x-(amavis|barracuda|crm114|dcc|forefront|pmx|proofpoint|pyzor|razor|sophos).*"
    r"|x-ms-exchange-organization-.*"
)
# These tell where a mail is kept and what its reader did with it.
_STORAGE = (
    r"(x-)?status|x-keywords|x-label|x-uidl?|x-imap(base)?|content-length|lines"
    r"|x-(evolution|gm|gmail|mozilla)(-.*)?"
    r"|return-path|delivered-to|x-original-to|envelope-to|delivery-date"
)
_DROPPED = re.compile(f"{_VERDICTS}|{_STORAGE}".encode())
_VERDICT_TAG = re.compile(
    r"[\[{(*]{1,5} ?(possible )?(spam|junk)[ ?:=\d./]{0,12}[\]})*]{1,5}", re.I
)

_ENVELOPE = re.compile(rb"\A(>?From [^\n]*\n)+")
_HEAD = re.compile(rb"(?:.+\n?)*+")
_HEADER = re.compile(rb"^([!-9;-~]{1,100})[ \t]*(:.*(?:\n[ \t].*)*+\n?)", re.MULTILINE)
_QUOTED_FROM = re.compile(rb"^>+(?=From )", re.MULTILINE)

_LINK = re.compile(r"""\b(?:href|src)=["']?([^\s"'<>]+)""", re.IGNORECASE)
# Comments and inline tags leave no gap, or they would hide the words that they split.
_NO_GAP = re.compile(r"<!--[^<>]*-->|</?(b|i|u|em|font|span|strong)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"<(style|script)\b[^<>]*>[^<]*|<[a-z/!?][^<>]*>", re.IGNORECASE)


def parse_mail(raw: bytes, decode: CharsetDecoder = decode_labelled) -> dict[str, str]:
    """Give the text of each of `MAIL_FIELDS`, however broken the mail is.

    >>> fields = parse_mail(b"Subject: =?utf-8?q?caf=C3=A9?=\\nX-Spam-Flag: YES\\n\\nAt ten?\\n")
    >>> fields["subject"], fields["body"], fields["headers"]
    ('café', 'At ten?', '')
    """
    mail = Part(_as_sent(raw), decode)
    fields: dict[str, list[str]] = {field: [] for field in MAIL_FIELDS}
    for name, value in mail.headers():
        if name in _FIELD_OF_HEADER:
            fields[_FIELD_OF_HEADER[name]].append(_VERDICT_TAG.sub("", value))
        else:
            fields["headers"].append(f"{name}: {value}")
    for part in mail.leaves():
        if not part.is_text:
            fields["links"] += part.content_type, part.filename()
            continue
        text = part.text()
        if part.content_type == "text/html":
            fields["links"] += _LINK.findall(text)
            text = _TAG.sub(" ", _NO_GAP.sub("", text))
        fields["body"].append(text)
    return {field: " ".join(" ".join(texts).split())[:MAX_FIELD] for field, texts in fields.items()}


def _as_sent(raw: bytes) -> bytes:
    """Undo what mailboxes, pipes and other filters do to a mail."""
    raw = _ENVELOPE.sub(b"", raw[: 3 * MAX_BYTES].replace(b"\r\n", b"\n"))
    # Headers go before parsing: after one broken line, the parser takes the rest for the body.
    raw = _HEAD.sub(lambda head: _HEADER.sub(_unless_dropped, head[0]), raw, count=1)
    return _QUOTED_FROM.sub(b"", raw)[:MAX_BYTES].rstrip()


def _unless_dropped(header: re.Match[bytes]) -> bytes:
    name, rest = header.groups()
    return b"" if _DROPPED.fullmatch(name.lower()) else name + rest
