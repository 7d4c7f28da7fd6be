"""Whole lines of text from blocks of bytes."""

import codecs
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import IncrementalNewlineDecoder

from charset_normalizer import from_bytes

from headrace.errors import ConfigError, SourceError
from headrace.producers.tables.feed import Feed
from headrace.producers.tables.records import SAMPLE_ROWS

MAX_LINE_CHARS = 16_000_000
_ENCODINGS = ["utf_16", "utf_8", "cp1252"]
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SAMPLE_BYTES = 1024 * 1024
_SAMPLE_SECONDS = 1.0
_CONTROL = re.compile("[\0-\x08\x0e-\x19]")
UNDECODED = re.compile("[\udc80-\udcff]")
"""What stands in a line for a byte that is not valid in the file's encoding."""


class LineDecoder:
    """One pass over a source. The encoding is chosen when the first non-ASCII byte arrives."""

    def __init__(self, name: str, encoding: str | None) -> None:
        self.name = name
        self.encoding = encoding
        self.bytes_read = 0
        self._decoder = _decoder_for(encoding) if encoding else None
        self._newlines = IncrementalNewlineDecoder(None, translate=True)
        self._held = b""
        self._partial = ""

    def lines(self, blocks: Iterable[bytes]) -> Iterator[list[str]]:
        """Give the lines that each block completes, without their ends."""
        for block in blocks:
            self.bytes_read += len(block)
            yield self._split(block, final=False)
        if lines := self._split(b"", final=True):
            yield lines

    def _split(self, block: bytes, final: bool) -> list[str]:
        try:
            text = self._newlines.decode(self._decode(block, final), final)
        except UnicodeError:
            raise SourceError(f"{self.name} is not valid {self.encoding}; see --encoding") from None
        # A byte order mark also turns up where files were joined.
        *lines, self._partial = (self._partial + text.replace("\ufeff", "")).split("\n")
        if len(self._partial) + len(self._held) > MAX_LINE_CHARS:
            raise SourceError(f"{self.name} has a line of over {MAX_LINE_CHARS:,} characters")
        last = self._partial.removesuffix("\x1a")  # The end-of-file mark of DOS.
        return [*lines, last] if final and last else lines

    def _decode(self, block: bytes, final: bool) -> str:
        if self._decoder is None:
            block, self._held = self._held + block, b""
            if block.isascii():
                return block.decode("ascii")
            if block.startswith(_UTF16_MARKS):
                evidence = block[:2]
            else:
                # The first such line alone decides, so that a file reads the same as it grows.
                lines = block.splitlines(keepends=True)
                evidence = next(line for line in lines if not line.isascii())
                if not (final or evidence.endswith((b"\n", b"\r"))):
                    self._held = lines.pop()
                    return b"".join(lines).decode("ascii")
            self.encoding = self._choose_encoding(evidence)
            self._decoder = _decoder_for(self.encoding)
        return self._decoder.decode(block, final)

    def _choose_encoding(self, evidence: bytes) -> str:
        # One line is too little to judge by how natural it looks: any valid reading is allowed.
        matches = from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=float("inf"))
        if not matches:
            raise _not_text(self.name)
        return min((match.encoding for match in matches), key=_ENCODINGS.index)


@dataclass(frozen=True)
class TextSample:
    """Lines from the start of a source, and runs of lines from further on."""

    head: list[str]
    further: list[list[str]]
    complete: bool
    notes: list[str]


def sample_text(feed: Feed, encoding: str | None, min_lines: int) -> TextSample:
    """Sample a source. A slow pipe is given a moment, and then only until `min_lines` have come."""
    decoder = LineDecoder(feed.name, encoding)
    deadline = time.monotonic() + _SAMPLE_SECONDS
    head: list[str] = []
    further = []
    complete = False
    for lines in decoder.lines(feed.peek()):
        full = len(head) >= SAMPLE_ROWS or decoder.bytes_read > _SAMPLE_BYTES
        late = feed.path is None and time.monotonic() > deadline
        head += lines
        if (full or late) and len(head) >= min_lines:
            for piece in feed.probes(decoder.bytes_read):
                text = piece.decode(decoder.encoding or "utf-8", errors="replace")
                further.append(re.split("\r\n?|\n", text)[1:-1])
            break
    else:
        complete = True
    start = "".join(head[:100])
    if len(_CONTROL.findall(start)) > 2 + len(start) / 50:
        raise _not_text(feed.name)
    notes = ["text read as Windows-1252 (--encoding)"] if decoder.encoding == "cp1252" else []
    return TextSample(head, further, complete, notes)


def _decoder_for(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)
    except LookupError:
        raise ConfigError(f"--encoding: {encoding!r} is not a known text encoding") from None
    return codecs.getincrementaldecoder(encoding)(errors="surrogateescape")


def _not_text(name: str) -> SourceError:
    return SourceError(
        f"{name} is not CSV, JSON Lines, Parquet or a workbook; if it is text, give its --encoding"
    )
