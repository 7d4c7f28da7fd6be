"""A raw mail as the few texts that a spam filter reads."""

import re
from collections.abc import Iterator
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import Parser

MAIL_FIELDS = ("body", "headers", "markup", "sender", "subject")

MAX_BYTES = 500_000
MAX_FIELD = 10_000
_MAX_HEADER = 1_000
_MAX_PARTS = 100

# Learning from a verdict would copy another filter, or let a spammer forge our own.
_VERDICTS = (
    r"x-headrace.*|.*spam.*|x-bogosity|x-crm114.*|x-pyzor|x-razor.*|x-dcc-.*|x-text-classification"
    r"|x-.*(virus|scan|junk|phish).*|x-(amavis|barracuda|proofpoint|sophos|pmx|forefront).*"
    r"|x-ms-exchange-organization-.*|x-gmail-labels"
)
# These tell where a mail is kept and what its reader did with it.
_STORAGE = (
    r"(x-)?status|x-keywords|x-label|x-uidl?|x-imap(base)?|content-length|lines|x-mozilla-.*"
    r"|x-evolution.*|x-gm-.*|return-path|delivered-to|x-original-to|envelope-to|delivery-date"
)
_DROPPED = re.compile(f"{_VERDICTS}|{_STORAGE}")
_VERDICT_TAG = re.compile(
    r"^(\s*[\[{(*]{1,5} ?(possible )?(spam|junk)\??[^\]})*]{0,12}[\]})*]+)+", re.I
)
_ENVELOPE = re.compile(rb"\A(>?From [^\n]*\n)+")
_QUOTED_FROM = re.compile(rb"^>+(?=From )", re.M)
_BOUNDARY = re.compile(r"boundary", re.I)
_TAG = re.compile(r"<[a-zA-Z/!][^<>]*>")
_COMMENT = re.compile(r"<!--[^<>]*-->")


def parse_mail(raw: bytes) -> dict[str, str]:
    """Give the text of each of `MAIL_FIELDS`, however broken the mail is."""
    mail = _parse(_as_sent(raw))
    fields: dict[str, list[str]] = {name: [] for name in MAIL_FIELDS}
    for name, value in mail.raw_items():
        name = name.lower()
        if name == "subject":
            fields["subject"].append(_VERDICT_TAG.sub("", _header_text(value)))
        elif name in ("from", "reply-to"):
            fields["sender"].append(_header_text(value))
        elif not _DROPPED.fullmatch(name):
            fields["headers"].append(f"{name}: {_header_text(value)}")
    for part in mail.walk():
        if part.is_multipart():
            continue
        if part.get_content_maintype() not in ("text", "multipart", "message"):
            fields["markup"].append(f"{part.get_content_type()} {part.get_filename('')}")
            continue
        text = _decode(part.get_payload(decode=True), part.get_content_charset())
        if part.get_content_subtype() == "html":
            fields["markup"] += _TAG.findall(text)
            text = _TAG.sub(" ", _COMMENT.sub("", text))
        fields["body"].append(text)
    return {name: " ".join(" ".join(texts).split())[:MAX_FIELD] for name, texts in fields.items()}


def _as_sent(raw):
    raw = _ENVELOPE.sub(b"", raw[: 2 * MAX_BYTES].replace(b"\r\n", b"\n"))
    return _QUOTED_FROM.sub(b"", raw)[:MAX_BYTES].rstrip()


def _parse(raw):
    return Parser().parsestr(raw.decode("ascii", "surrogateescape"))


def _header_text(value):
    text = _decode(value[:_MAX_HEADER].encode("ascii", "surrogateescape"), None)
    try:
        return "".join(p if isinstance(p, str) else _decode(p, c) for p, c in decode_header(text))
    except HeaderParseError:
        return text


def _decode(data, charset):
    for encoding in (charset or "utf-8", "utf-8"):
        try:
            return data.decode(encoding)
        except (LookupError, ValueError):
            pass
    return data.decode("cp1252", "replace")
