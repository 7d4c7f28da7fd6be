"""A TREC index: lines of `label path`, in the order of arrival."""

import os
from collections.abc import Iterator
from pathlib import Path

from headrace.errors import SourceError
from headrace.producers.mail.boxes import Mail, Mailbox, read_mail


def open_index(source: str) -> Mailbox:
    """Open a TREC index, and check every line before anything is learned."""
    size, labels = 0, set()
    for label, _ in _index_entries(Path(source)):
        size += 1
        labels.add(label)

    def mails() -> Iterator[Mail]:
        return (Mail(read_mail(path), label) for label, path in _index_entries(Path(source)))

    return Mailbox(source, size, frozenset(labels), mails)


def _index_entries(index: Path) -> Iterator[tuple[str, Path]]:
    if not index.is_file():
        raise SourceError(f"{index} is not a file, which a TREC index has to be")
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
            yield label.decode(errors="replace").lower(), path
