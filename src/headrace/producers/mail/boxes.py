"""The places where mail is kept: a file or a pipe, a Maildir and a folder."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from glob import escape
from pathlib import Path
from typing import NamedTuple

from headrace.errors import SourceError
from headrace.producers.mail.mbox import KEPT_BYTES, looks_like_mail, split_mails
from headrace.producers.tables.feed import Feed, FileFeed, open_feed

_FILES_SAMPLED = 20


class Mail(NamedTuple):
    raw: bytes
    label: str | None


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
    return path.is_file() and looks_like_mail(_start(FileFeed(str(path))))


def open_mailbox(source: str, label: str | None, trusted: bool) -> Mailbox:
    """Open a mailbox. Unless it is `trusted` to hold mail, refuse what does not look so."""
    path = Path(source)
    read: Callable[[], Iterator[bytes]]
    if source != "-" and path.is_dir():
        plausible = holds_mail(path) or not any(path.iterdir())
        read, rereadable = partial(_read_folder, path), True
    else:
        feed = open_feed(source)
        plausible = not (start := _start(feed)) or looks_like_mail(start)
        read, rereadable = partial(_read_feed, feed), feed.path is not None
    name = "standard input" if source == "-" else source
    if not (plausible or trusted):
        raise SourceError(
            f"{name} does not look like mail. If it is, add --format mail; "
            "a table takes --target instead of --label, and a stream of its own"
        )
    size = sum(1 for _ in read()) if rereadable else None
    labels = frozenset([label] if label else [])
    return Mailbox(name, size, labels, lambda: (Mail(raw, label) for raw in read()))


def _read_feed(feed: Feed) -> Iterator[bytes]:
    # Classic Mac OS ended lines with a carriage return alone.
    if b"\r" in (start := _start(feed)).rstrip() and b"\n" not in start:
        return split_mails(block.replace(b"\r", b"\n") for block in feed.blocks())
    return split_mails(feed.blocks())


def _read_folder(folder: Path) -> Iterator[bytes]:
    """Subfolders are left alone: an inbox often has the junk folder inside it."""
    if not (parts := _maildir_folders(folder)):
        for path in _files(folder):
            yield from _read_feed(FileFeed(str(path)))
    for path in sorted((path for part in parts for path in _files(part)), key=lambda p: p.name):
        # A mail reader may move, flag or delete a mail at any moment.
        with suppress(FileNotFoundError):
            renamed = folder.glob(f"cur/{escape(path.name.partition(':')[0])}:*")
            yield read_mail(path if path.exists() else next(renamed, path))


def _maildir_folders(folder: Path) -> list[Path]:
    return [folder / part for part in ("new", "cur") if (folder / part).is_dir()]


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")


def read_mail(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(KEPT_BYTES)


def _start(feed: Feed) -> bytes:
    return next(filter(None, feed.peek()), b"")
