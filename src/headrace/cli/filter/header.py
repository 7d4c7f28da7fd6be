"""Adding our header to a mail, with every other byte kept."""

import re

_HEAD_END = re.compile(rb"\A\r?\n|(?<=\n)\n|(?<=\r\n)\r\n")
_FORGED = re.compile(rb"(?im)^x-headrace[ \t]*:.*(?:\n[ \t].*)*+\n?")
# An envelope has to stay first, and a stray indented line must not continue our header.
_PREAMBLE = re.compile(rb"(?:From .*\n(?:>?From .*\n)*+)?(?:[ \t].*\n)*+")


def stamped(mail: bytes, value: str) -> bytes:
    r"""Put the header first, and remove any that the sender wrote.

    >>> stamped(b"To: me\r\nx-headrace: ham,\r\n really\r\n\r\nBuy!", "spam")
    b'X-Headrace: spam\r\nTo: me\r\n\r\nBuy!'
    """
    start = preamble.end() if (preamble := _PREAMBLE.match(mail)) else 0
    rest = mail[start:]
    end = blank.start() if (blank := _HEAD_END.search(rest)) else len(rest)
    first_line = rest[: rest.find(b"\n") + 1] or mail[:start]
    newline = b"\r\n" if first_line.endswith(b"\r\n") else b"\n"
    header = b"X-Headrace: " + value.encode("ascii") + newline
    return b"".join([mail[:start], header, _FORGED.sub(b"", rest[:end]), rest[end:]])
