"""Lines of text from a byte source, and a sample of them."""

import codecs
import re
import time
from collections.abc import Iterable, Iterator
from io import IncrementalNewlineDecoder

from headrace.errors import ConfigError, SourceError
from headrace.producers.byte_source import ByteSource
from headrace.producers.charsets import WINDOWS_1252, detect_encoding
from headrace.producers.tables.records import SAMPLE_ROWS, Record

MAX_LINE_CHARS = 16_000_000
_SAMPLE_BYTES = 1024 * 1024
_SAMPLE_SECONDS = 1.0
_CONTROL = re.compile("[\0-\x08\x0e-\x19]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class TextSource:
    """A source's lines. `head` samples its start, and `probes` are runs of lines from further on.

    A slow pipe is sampled for a moment, or until `min_lines` have come.
    """

    def __init__(self, source: ByteSource, encoding: str | None, min_lines: int) -> None:
        self.source = source
        self._encoding = encoding
        self.head: list[str] = []
        self.probes: list[list[str]] = []
        self.complete = True
        decoder = _LineDecoder(source.name, encoding)
        deadline = time.monotonic() + _SAMPLE_SECONDS
        for lines in decoder.lines(source.peek()):
            full = len(self.head) >= SAMPLE_ROWS or decoder.bytes_read > _SAMPLE_BYTES
            late = source.path is None and time.monotonic() > deadline
            self.head += lines
            if (full or late) and len(self.head) >= min_lines:
                self.complete = False
                for block in source.probes(decoder.bytes_read):
                    text = block.decode(decoder.encoding, errors="replace")
                    self.probes.append(re.split("\r\n?|\n", text)[1:-1])
                break
        start = "".join(self.head[:100])
        if len(_CONTROL.findall(start)) > 2 + len(start) / 50:
            raise SourceError(
                f"{source.name} is not CSV, JSON Lines, Parquet or a workbook; "
                "if it is text, give its --encoding"
            )
        is_1252 = decoder.encoding == WINDOWS_1252
        self.notes = ["text read as Windows-1252 (--encoding)"] if is_1252 else []

    def lines(self, follow: bool) -> Iterator[list[str]]:
        return _LineDecoder(self.source.name, self._encoding).lines(self.source.blocks(follow))


class _LineDecoder:
    """An incremental decoder for one pass over a source.

    The encoding is detected from the first line that is not ASCII. A damaged line of UTF-8 passes
    for Windows-1252, so that answer has to hold for the next such line too. There is no lookahead:
    a file must read the same as it grows.
    """

    def __init__(self, name: str, encoding: str | None) -> None:
        self.bytes_read = 0
        self.name = name
        self._detecting = not encoding
        self._undecoded = b""
        self._partial = ""
        self._newlines = IncrementalNewlineDecoder(None, translate=True)
        self._use(encoding or "utf-8")

    def lines(self, blocks: Iterable[bytes]) -> Iterator[list[str]]:
        """Give the lines that each block completes, without their ends."""
        for block in blocks:
            self.bytes_read += len(block)
            yield self._split(block, final=False)
        if lines := self._split(b"", final=True):
            yield lines

    def _split(self, block: bytes, final: bool) -> list[str]:
        try:
            text = self._newlines.decode("".join(self._decode(block, final)), final)
        except UnicodeError:
            raise SourceError(f"{self.name} is not valid {self.encoding}; see --encoding") from None
        # A byte order mark also turns up where files were concatenated.
        *lines, self._partial = (self._partial + text.replace("\ufeff", "")).split("\n")
        if len(self._partial) + len(self._undecoded) > MAX_LINE_CHARS:
            raise SourceError(f"{self.name} has a line of over {MAX_LINE_CHARS:,} characters")
        last = self._partial.removesuffix("\x1a")  # The end-of-file mark of DOS.
        return [*lines, last] if final and last else lines

    def _decode(self, block: bytes, final: bool) -> Iterator[str]:
        block, self._undecoded = self._undecoded + block, b""
        by_line = self._detecting and not block.isascii()
        for piece in block.splitlines(keepends=True) if by_line else [block]:
            if self._detecting and not piece.isascii():
                if not (final or piece.endswith((b"\n", b"\r"))):
                    self._undecoded = piece
                    return
                encoding = detect_encoding(piece)
                self._detecting = encoding == WINDOWS_1252 and self.encoding != WINDOWS_1252
                self._use(encoding)
            yield self._decoder.decode(piece, final)

    def _use(self, encoding: str) -> None:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ConfigError(f"--encoding: {encoding!r} is not a known text encoding") from None
        self.encoding: str = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)(errors="surrogateescape")


def reject_invalid_bytes(record: Record) -> Record:
    if _ESCAPED_BYTE.search(record.raw):
        record.raw = _ESCAPED_BYTE.sub("\ufffd", record.raw)
        record.problem = "has bytes that are not valid in the file's encoding; see --encoding"
    return record
