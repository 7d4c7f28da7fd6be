"""Mailboxes: an mbox or one message, a Maildir, a folder of messages, or a TREC index."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from glob import escape
from itertools import chain, pairwise
from pathlib import Path

from headrace.errors import SourceError
from headrace.producers.byte_source import ByteSource, FileByteSource, first_block, open_byte_source
from headrace.producers.mail.mime import MAX_BYTES

_FILES_SAMPLED = 20
_KEPT_BYTES = 4 * MAX_BYTES
"""More of one mail than the parser ever reads."""

_DATED_ENVELOPE = re.compile(rb"From \S.{0,300} \w{3} +\d\d? +\d\d?:\d\d")
_HEADER = re.compile(rb"[!-9;-~]{1,100}:\s")
_MAIL_HEAD = re.compile(
    rb"(?=From |[!-9;-~]{1,100}:)(?:[^\r\n].*\n)*?"
    rb"(?i:from|to|subject|received|message-id|return-path|delivered-to|mime-version):"
)

Mail = tuple[bytes, str | None]
"""A raw mail and its label."""


@dataclass(frozen=True)
class Mailbox:
    name: str
    size: int | None
    """How many mails it held when opened. None for a pipe."""
    labels: frozenset[str]
    mails: Callable[[], Iterator[Mail]]


def holds_mail(path: Path) -> bool:
    if path.is_dir():
        sample = _files(path)[:_FILES_SAMPLED]
        return bool(_maildir_folders(path)) or any(map(holds_mail, sample))
    return path.is_file() and _looks_like_mail(first_block(FileByteSource(str(path))))


def open_mailbox(source: str, label: str | None, trusted: bool) -> Mailbox:
    """Open a mailbox. Unless it is `trusted` to hold mail, refuse what does not look so."""
    path = Path(source)
    read: Callable[[], Iterator[bytes]]
    if source != "-" and path.is_dir():
        plausible = holds_mail(path) or not any(path.iterdir())
        read, rereadable = partial(_read_folder, path), True
    else:
        content = open_byte_source(source)
        plausible = not (start := first_block(content)) or _looks_like_mail(start)
        read, rereadable = partial(_read_mbox, content), content.path is not None
    name = "standard input" if source == "-" else source
    if not (plausible or trusted):
        raise SourceError(
            f"{name} does not look like mail. If it is, add --format mail; "
            "a table takes --target instead of --label, and a stream of its own"
        )
    size = sum(1 for _ in read()) if rereadable else None
    labels = frozenset([label] if label else [])
    return Mailbox(name, size, labels, lambda: ((raw, label) for raw in read()))


def open_trec_index(source: str) -> Mailbox:
    """Open a TREC index: lines of `label path`. All are checked before anything is learned."""
    index = Path(source)
    if not index.is_file():
        raise SourceError(f"{index} is not a file, which a TREC index has to be")
    labels = Counter(label for _, label in _trec_entries(index))

    def mails() -> Iterator[Mail]:
        return ((_read_file(path), label) for path, label in _trec_entries(index))

    return Mailbox(source, labels.total(), frozenset(labels), mails)


def _trec_entries(index: Path) -> Iterator[tuple[Path, str]]:
    with index.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            label, *name = line.strip().split(maxsplit=1)
            path = index.parent / os.fsdecode(b"".join(name))
            if not os.path.isfile(path):  # noqa: PTH113 - Path's raises on an overlong name.
                raise SourceError(
                    f"{index}:{number}: expected a label, then the path of a mail from the "
                    f"index's folder, but there is no file {str(path)[:200]}"
                )
            yield path, label.decode(errors="replace").lower()


def _read_mbox(source: ByteSource) -> Iterator[bytes]:
    # Classic Mac OS ended lines with a carriage return alone.
    if b"\r" in (start := first_block(source)).rstrip() and b"\n" not in start:
        return split_mails(block.replace(b"\r", b"\n") for block in source.blocks())
    return split_mails(source.blocks())


def _read_folder(folder: Path) -> Iterator[bytes]:
    """Subfolders are left alone: an inbox often has the junk folder inside it."""
    if not (parts := _maildir_folders(folder)):
        for path in _files(folder):
            yield from _read_mbox(FileByteSource(str(path)))
    for path in sorted((path for part in parts for path in _files(part)), key=lambda p: p.name):
        # A mail reader may move, flag or delete a mail at any moment.
        with suppress(FileNotFoundError):
            renamed = folder.glob(f"cur/{escape(path.name.partition(':')[0])}:*")
            yield _read_file(path if path.exists() else next(renamed, path))


def _maildir_folders(folder: Path) -> list[Path]:
    return [folder / part for part in ("new", "cur") if (folder / part).is_dir()]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")


def _read_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_KEPT_BYTES)


def _looks_like_mail(start: bytes) -> bool:
    r"""Tell mail from other content by its first bytes.

    >>> _looks_like_mail(b"Date: today\nSubject: Lunch\n"), _looks_like_mail(b"From day,To day\n")
    (True, False)
    """
    return bool(_DATED_ENVELOPE.match(start) or _MAIL_HEAD.match(start))


def split_mails(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Give each mail of an mbox. What does not start as an mbox is one mail.

    `mailbox.mbox` needs a plain file, holds a mail of any size, and splits at every "From ".
    """
    mail, before = bytearray(), b""
    for line, after in pairwise(chain(_lines(blocks), [b""])):
        if mail.startswith(b"From ") and _starts_mail(before, line, after):
            yield bytes(mail)
            mail.clear()
        if len(mail) < _KEPT_BYTES:
            mail += line
        before = line
    if mail.strip():
        yield bytes(mail)


def _starts_mail(before: bytes, line: bytes, after: bytes) -> bool:
    """Not all programs quote a body's "From ", or date the envelope: need two of three signs."""
    if not line.startswith(b"From "):
        return False
    signs = (not before.strip(), _DATED_ENVELOPE.match(line), _HEADER.match(after))
    return sum(map(bool, signs)) >= 2


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    unfinished = b""
    for block in blocks:
        *whole, unfinished = (unfinished[:_KEPT_BYTES] + block).split(b"\n")
        yield from (line + b"\n" for line in whole)
    if unfinished:
        yield unfinished
