"""The filter's output: a verdict as text, as an exit status, or as a header added to the mail."""

import re
from typing import Any
from urllib.parse import quote

from headrace.errors import ConfigError
from headrace.producers.mail.identity import HAM, SPAM

Reply = dict[str, Any]
"""A prediction, or the status of a change, as the service's JSON has it."""

WORDS_SHOWN = 10
_STATUS_OF_VERDICT = {SPAM: 0, HAM: 1, "unsure": 2}
_MAX_HEADER = 900
_HEAD_END = re.compile(rb"\A\r?\n|(?<=\n)\n|(?<=\r\n)\r\n")
_FORGED = re.compile(rb"(?im)^x-headrace[ \t]*:.*(?:\n[ \t].*)*+\n?")
# An envelope has to stay first, and a stray indented line must not continue our header.
_PREAMBLE = re.compile(rb"(?:From .*\n(?:>?From .*\n)*+)?(?:[ \t].*\n)*+")


class MailVerdict:
    def __init__(self, stream: str, prediction: Reply) -> None:
        verdict = prediction.get("verdict")
        if verdict not in _STATUS_OF_VERDICT:
            raise ConfigError(
                f'stream {stream!r} gives no verdict of spam or ham; set positive = "spam" under '
                f"[streams.{stream}] in headrace.toml, or train with `headrace run --positive spam`"
            )
        self.status = _STATUS_OF_VERDICT[verdict]
        self._why: list[tuple[str, float]] = prediction.get("why") or []
        leader = prediction["models"].get(prediction["model"], {})
        score = f"; score={leader['proba'].get(SPAM, 0):.4f}" if leader.get("proba") else ""
        self._summary = f"{verdict}{score}"

    def lines(self) -> list[str]:
        return [self._summary, *(f"{weight:+8.3f}  {word}" for word, weight in self._why)]

    def header(self) -> str:
        """The words are the sender's, so they are percent-encoded, and cut to fit one line."""
        value = self._summary + ("; why=" if self._why else "")
        for word, weight in self._why:
            entry = f"{quote(word, safe=':$@!', errors='replace')}({weight:+.2f}) "
            if len(value + entry) <= _MAX_HEADER:
                value += entry
        return value.rstrip()


def with_header(mail: bytes, value: str) -> bytes:
    r"""Put the header first, and remove any that the sender wrote.

    >>> with_header(b"To: me\r\nx-headrace: ham,\r\n really\r\n\r\nBuy!", "spam")
    b'X-Headrace: spam\r\nTo: me\r\n\r\nBuy!'
    """
    start = preamble.end() if (preamble := _PREAMBLE.match(mail)) else 0
    rest = mail[start:]
    end = blank.start() if (blank := _HEAD_END.search(rest)) else len(rest)
    first_line = rest[: rest.find(b"\n") + 1] or mail[:start]
    newline = b"\r\n" if first_line.endswith(b"\r\n") else b"\n"
    header = b"X-Headrace: " + value.encode("ascii") + newline
    return b"".join([mail[:start], header, _FORGED.sub(b"", rest[:end]), rest[end:]])
