"""What the stream said of a mail, as a line of text, a header and an exit status."""

from typing import Any
from urllib.parse import quote

from headrace.errors import ConfigError
from headrace.producers.mail.identity import HAM, SPAM

Reply = dict[str, Any]
"""A prediction, or the status of a change, as the service's JSON has it."""

WORDS_SHOWN = 10
_STATUS_OF_VERDICT = {SPAM: 0, HAM: 1, "unsure": 2}
_MAX_HEADER = 900


class Verdict:
    def __init__(self, stream: str, prediction: Reply) -> None:
        verdict = prediction.get("verdict")
        if verdict not in _STATUS_OF_VERDICT:
            raise ConfigError(
                f'stream {stream!r} gives no verdict of spam or ham; set positive = "spam" under '
                f"[streams.{stream}] in headrace.toml, or train with `headrace run --positive spam`"
            )
        self.status = _STATUS_OF_VERDICT[verdict]
        self._why: list[tuple[str, float]] = prediction.get("why") or []
        vote = prediction["models"].get(prediction["model"], {})
        score = f"; score={vote['proba'].get(SPAM, 0):.4f}" if vote.get("proba") else ""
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
