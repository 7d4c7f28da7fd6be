"""Character encodings of files and mail."""

import codecs
from contextlib import suppress

import webencodings

WINDOWS_1252 = "cp1252"
_DETECTED = ("utf-8", "utf-16", WINDOWS_1252)
_ASCII_LABELS = ("ascii", "us-ascii", "ansi_x3.4-1968")
# ASCII is often declared falsely. The rest are Python's own codecs, and some take quadratic time.
_DISTRUSTED = {"ascii", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}


def detect_encoding(data: bytes) -> str:
    """Tell UTF-8, UTF-16 and Windows-1252 apart.

    >>> detect_encoding("£5".encode()), detect_encoding("£5".encode("cp1252"))
    ('utf-8', 'cp1252')
    """
    if data.isascii():
        return "utf-8"
    import chardet  # Slow to load, and `headrace filter` seldom needs it.

    data += b"\n\n"  # Or a final "é" passes for UTF-8 that was cut short.
    found = chardet.detect(
        data, include_encodings=_DETECTED, max_bytes=len(data), compat_names=False
    )
    return found["encoding"] or WINDOWS_1252


def python_codec(label: str) -> str | None:
    """Name the codec that Python has for a mail's charset label, if it can be trusted."""
    with suppress(LookupError, ValueError):
        if (name := codecs.lookup(label).name) not in _DISTRUSTED:
            b" ".decode(name, "replace")  # Raises for codecs such as zlib, which give no text.
            return name
    return None


def decode_labelled(data: bytes, label: str) -> str:
    """Decode mail by its charset label as WHATWG defines it, or by detection if it has none.

    >>> decode_labelled("喆".encode("gbk"), "gb2312")
    '喆'
    """
    encoding = webencodings.lookup(label)
    # WHATWG takes ASCII for Windows-1252, refuses ISO-2022-KR and HZ, and lacks UTF-7 and others.
    if not encoding or encoding.name == "replacement" or label in _ASCII_LABELS:
        name = python_codec(label) or detect_encoding(data)
        encoding = webencodings.Encoding(name, codecs.lookup(name))
    # UTF-7 can spell half a surrogate pair, which JSON cannot hold.
    return str(webencodings.decode(data, encoding)[0]).encode(errors="replace").decode()
