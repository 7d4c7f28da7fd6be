"""Several mailboxes as one source, mixed evenly, since each tends to hold one class."""

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice
from operator import itemgetter
from pathlib import Path

from headrace.errors import SourceError
from headrace.producers.mail.boxes import Mail, Mailbox
from headrace.producers.mail.identity import ID, TARGET, identify
from headrace.producers.source import Row

_CHUNK_ROWS = 100


class Interleaved:
    """Each mailbox keeps its own order, and all of them run out together."""

    path: Path | None = None
    """Mailboxes change between runs, so there is no bookmark. The ids keep repeats out."""

    def __init__(self, boxes: Sequence[Mailbox]) -> None:
        self._boxes = boxes
        self._sizes = [box.size for box in boxes if box.size is not None]
        self._read = 0
        self.name = " + ".join(Path(box.name).name or box.name for box in boxes)[:200]

    @property
    def progress(self) -> float | None:
        if len(self._sizes) < len(self._boxes):
            return None
        return self._read / max(sum(self._sizes), self._read, 1)

    def chunks(self, follow: bool = False) -> Iterator[list[Row]]:
        if follow:
            raise SourceError("a mailbox cannot be followed; deliver through `headrace filter`")
        mixed = merge(*map(self._placed, self._boxes), key=itemgetter(0))
        rows = (_to_row(number, mail) for number, (_, mail) in enumerate(mixed, 1))
        while chunk := list(islice(rows, _CHUNK_ROWS)):
            self._read = chunk[-1].line
            yield chunk

    def _placed(self, box: Mailbox) -> Iterator[tuple[float, Mail]]:
        """Give each mail with how far into its box it is. A pipe keeps pace with the largest."""
        size = box.size or max([1, *self._sizes])
        return (((number + 0.5) / size, mail) for number, mail in enumerate(box.mails()))


def _to_row(number: int, mail: Mail) -> Row:
    id, fields = identify(mail.raw)
    return Row(number, id, fields | {ID: id} | ({TARGET: mail.label} if mail.label else {}))
