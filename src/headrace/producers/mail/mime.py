"""The standard library's MIME parser, with bounded time and no exceptions on broken mail."""

import re
from collections.abc import Callable, Iterator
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

CharsetDecoder = Callable[[bytes, str], str]
"""Decodes bytes by a charset label, which is empty if there is none."""


class _ShortHeaders(Compat32):
    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        return name[:100], value[:_MAX_HEADER]


class Part:
    """A mail, or a part of one, with LF line ends."""

    def __init__(self, raw: bytes, decode: CharsetDecoder) -> None:
        self._decode = decode
        # Latin-1 maps each byte to one character and back.
        self._message = HeaderParser(policy=_ShortHeaders()).parsestr(raw.decode("latin-1"))
        self.content_type = self._message.get_content_type()
        # A container that is read as a leaf is broken, and most likely holds text.
        self.is_text = self.content_type.startswith(("text/", "multipart/", "message/"))

    def headers(self) -> Iterator[tuple[str, str]]:
        """Give the lower-case name and the decoded text of each header."""
        for name, value in self._message.items()[:_MAX_HEADERS]:
            yield name.lower(), self._header_text(value)

    def leaves(self) -> Iterator["Part"]:
        """Give the parts that hold content, in order.

        The parser's own descent takes quadratic time on deep nesting, and then overflows the stack.
        """
        stack, budget = [(self, 0)], _MAX_PARTS
        while stack:
            part, depth = stack.pop()
            children = part._children()[:budget] if depth < _MAX_DEPTH else []
            budget -= len(children)
            stack += [(Part(child, self._decode), depth + 1) for child in reversed(children)]
            if not children:
                yield part

    def text(self) -> str:
        charset = ""
        with suppress(*_BROKEN):
            charset = self._message.get_content_charset("")
        return self._decode(self._content(), charset)

    def filename(self) -> str:
        with suppress(*_BROKEN):
            return self._header_text(self._message.get_filename(""))
        return ""

    def _header_text(self, value: str) -> str:
        if value.isascii() and "=?" not in value:
            return value
        words = [(value, None)]
        with suppress(HeaderParseError, *_BROKEN):
            words = decode_header(value)
        return "".join(self._decode(_as_bytes(word), charset or "") for word, charset in words)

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


def _as_bytes(word: bytes | str) -> bytes:
    """Undo the parser's Latin-1. A wider character comes from a parameter that it has decoded."""
    if isinstance(word, bytes):
        return word
    return word.encode("latin-1" if max(word, default="") <= "\xff" else "utf-8", "replace")
