"""Blocks of bytes from a file or a pipe, decompressed. An empty block means "nothing yet"."""

import bz2
import gzip
import lzma
import os
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from queue import Empty, Queue
from threading import Thread

from headrace.errors import SourceError

_BLOCK_BYTES = 128 * 1024
_REPLAYED_BYTES = 512 * 1024
"""More at a time, where all of a file is to be read."""
_IDLE_SECONDS = 0.2
_PROBES = 40
_PROBE_BYTES = 8 * 1024
_MAX_PACKED_STRIDE = 1024 * 1024
_WITNESS_BYTES = 256


class FileFeed:
    """A regular file, which can be read again, probed and followed."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = Path(name)
        self.progress = 0.0

    def blocks(self, follow: bool = False, size: int = _REPLAYED_BYTES) -> Iterator[bytes]:
        with _reading(self.name), self.path.open("rb") as file:
            stream = _unpacked(file)
            if follow and stream is not file:
                raise SourceError(f"{self.name} is compressed; only plain text can be followed")
            witness = b""
            replaced = False
            while (block := stream.read(size)) or follow:
                self.progress = file.tell() / max(os.fstat(file.fileno()).st_size, file.tell(), 1)
                if follow:
                    witness = witness[-_WITNESS_BYTES:] + block
                    # A file that was moved away is read to its end first.
                    if not _ends_with(file, witness) or (replaced and not block):
                        raise SourceError(
                            f"{self.name} was truncated or replaced while being followed"
                        )
                yield block
                if not block:
                    time.sleep(_IDLE_SECONDS)
                    replaced = self._is_replaced(file)

    def peek(self) -> Iterator[bytes]:
        """Read the start, leaving it to be read again."""
        return FileFeed(self.name).blocks(size=_BLOCK_BYTES)

    def probes(self, start: int) -> Iterator[bytes]:
        """Take pieces at even steps from `start` to the end, cut anywhere."""
        with _reading(self.name), self.path.open("rb") as file:
            stream, size = _unpacked(file), self.path.stat().st_size
            if stream is file:
                stride, count = (size - start - _PROBE_BYTES) // _PROBES + 2, _PROBES + 1
            else:  # The true size is unknown, and seeking means decompressing.
                stride, count = min(size // 8, _MAX_PACKED_STRIDE), 2 * _PROBES
            stride = max(stride - stride % 2, _PROBE_BYTES)  # Even, to keep UTF-16 in step.
            for step in range(count):
                stream.seek(start + step * stride)
                yield stream.read(_PROBE_BYTES)

    def _is_replaced(self, file: BufferedReader) -> bool:
        try:
            return not os.path.samestat(self.path.stat(), os.fstat(file.fileno()))
        except FileNotFoundError:
            return True


def _ends_with(file: BufferedReader, last_read: bytes) -> bool:
    """A file that was rewritten can be as long as before, so its size does not tell."""
    return os.pread(file.fileno(), len(last_read), file.tell() - len(last_read)) == last_read


class PipeFeed:
    """A stream that can be read once. A thread waits for it, so that its reader never has to."""

    path = None
    progress = None

    def __init__(self, name: str, origin: str | int) -> None:
        self.name = name
        self._peeked: list[bytes] = []
        self._queue: Queue[bytes | SourceError | None] = Queue(maxsize=8)
        self._ended = False
        Thread(target=self._pump, args=(origin,), daemon=True).start()

    def blocks(self, follow: bool = False) -> Iterator[bytes]:
        while self._peeked:
            yield self._peeked.pop(0)
        yield from self._arrivals()

    def peek(self) -> Iterator[bytes]:
        """Read the start, leaving it to be read again."""
        yield from self._peeked
        for block in self._arrivals():
            if block:
                self._peeked.append(block)
            yield block

    def probes(self, start: int) -> Iterator[bytes]:
        return iter(())

    def _arrivals(self) -> Iterator[bytes]:
        while not self._ended:
            try:
                arrival = self._queue.get(timeout=_IDLE_SECONDS)
            except Empty:
                arrival = b""
            if isinstance(arrival, SourceError):
                raise arrival
            if arrival is None:
                self._ended = True
            else:
                yield arrival

    def _pump(self, origin: str | int) -> None:
        try:
            with _reading(self.name), open(origin, "rb", closefd=isinstance(origin, str)) as pipe:
                stream = _unpacked(pipe)
                while block := stream.read1(_BLOCK_BYTES):
                    self._queue.put(block)
        except SourceError as error:
            self._queue.put(error)
        self._queue.put(None)


Feed = FileFeed | PipeFeed


def open_feed(source: str) -> Feed:
    if source == "-":
        return PipeFeed("standard input", sys.stdin.fileno())
    with _reading(source):
        mode = Path(source).stat().st_mode
    if stat.S_ISDIR(mode):
        raise SourceError(f"{source} is a directory; name the files in it")
    return FileFeed(source) if stat.S_ISREG(mode) else PipeFeed(source, source)


def _unpacked(file: BufferedReader) -> BufferedIOBase:
    magic = file.peek(10)
    if magic.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=file)
    if magic.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(file)
    if magic.startswith(b"BZh") and magic[4:10] == b"1AY&SY":
        return bz2.BZ2File(file)
    return file


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise SourceError(f"{name} is cut short: its compressed data ends too early") from None
    except (OSError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise SourceError(f"cannot read {name}: {reason}") from None
