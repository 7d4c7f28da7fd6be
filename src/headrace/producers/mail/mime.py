"""The standard library's MIME parser, held to a bounded effort and made never to raise."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.parser import HeaderParser
from email.policy import Compat32

MAX_BYTES = 500_000
_MAX_HEADER = 2_000
_MAX_HEADERS = 500
_MAX_PARTS = 100
_MAX_DEPTH = 8

# What the standard library raises on a broken charset name or parameter.
_BROKEN = (LookupError, TypeError, ValueError)
# ASCII is often claimed falsely. The rest are Python's own codecs, and some take quadratic time.
_DISTRUSTED = {"ascii", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


class _ShortHeaders(Compat32):
    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        return name[:100], value[:_MAX_HEADER]


class Part:
    """A mail, or a part of one, with LF line ends."""

    def __init__(self, raw: bytes) -> None:
        # Latin-1 maps each byte to one character and back.
        self._message = HeaderParser(policy=_ShortHeaders()).parsestr(raw.decode("latin-1"))
        self.content_type = self._message.get_content_type()
        # A container that is read as a leaf is broken, and most likely holds text.
        self.is_text = self.content_type.startswith(("text/", "multipart/", "message/"))

    def headers(self) -> Iterator[tuple[str, str]]:
        """Give the lower-case name and the decoded text of each header."""
        for name, value in self._message.items()[:_MAX_HEADERS]:
            yield name.lower(), _header_text(value)

    def leaves(self) -> Iterator["Part"]:
        """Give the parts that hold content, in order.

        The parser's own descent takes quadratic time on deep nesting, and then overflows the stack.
        """
        waiting, room = [(self, 0)], _MAX_PARTS
        while waiting:
            part, depth = waiting.pop()
            children = part._children()[:room] if depth < _MAX_DEPTH else []
            room -= len(children)
            waiting += [(Part(child), depth + 1) for child in reversed(children)]
            if not children:
                yield part

    def text(self) -> str:
        charset = None
        with suppress(*_BROKEN):
            charset = self._message.get_content_charset()
        return _decode(self._content(), charset)

    def filename(self) -> str:
        with suppress(*_BROKEN):
            return _header_text(self._message.get_filename(""))
        return ""

    def _content(self) -> bytes:
        content = self._message.get_payload(decode=True)
        return content if isinstance(content, bytes) else b""

    def _children(self) -> list[bytes]:
        if self.content_type == "message/rfc822":
            return [self._content()]
        if self.content_type.startswith("multipart/"):
            with suppress(*_BROKEN):
                boundary = re.escape(self._message.get_boundary("").encode("latin-1"))
                line = rb"(?m)^--%b(?:--)?[ \t]*$\n?" % boundary
                return list(filter(bytes.strip, re.split(line, self._content())[1:]))
        return []


def _header_text(value: str) -> str:
    pieces = [(value, None)]
    with suppress(HeaderParseError, *_BROKEN):
        pieces = decode_header(value)
    return "".join(_decode(piece, charset) for piece, charset in pieces)


def _decode(data: bytes | str, charset: str | None) -> str:
    """Decode by the declared charset if it is known, else as UTF-8, else as Windows-1252."""
    if isinstance(data, str):
        data = data.encode("latin-1" if max(data, default="") <= "\xff" else "utf-8", "replace")
    with suppress(*_BROKEN):
        if charset and codecs.lookup(charset).name not in _DISTRUSTED:
            # UTF-7 can spell half a character, which JSON cannot hold.
            return data.decode(charset, "replace").encode(errors="replace").decode()
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")
