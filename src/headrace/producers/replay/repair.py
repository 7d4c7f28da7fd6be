"""Filling a gap in the embedded log with the records that the intact files give."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain

from headrace.stream.log.embedded.damage import Gap
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import Message, TopicPartition

Resend = Callable[[TopicPartition], Iterator[Message]]
"""Makes the records that a file has sent to a partition, again."""
_Identity = tuple[bytes, bytes | None]


def refill(log: EmbeddedLog, gap: Gap, files: Mapping[str, Resend]) -> bool:
    """Fill a gap if the files' records that are missing at its position match it in number."""
    found = [_missing_records(log, gap, name, resend) for name, resend in files.items()]
    # A gap can also span the end of one file and the start of the next.
    for messages in [*found, list(chain(*found))]:
        if len(messages) == gap.end - gap.start:
            wanted = set(map(_identity, messages))
            if wanted.isdisjoint(_identity(m) for _, m in log.damage.intact_records(gap.tp)):
                log.damage.fill(gap, messages)
                return True
    return False


def _missing_records(log: EmbeddedLog, gap: Gap, name: str, resend: Resend) -> list[Message]:
    """Give a file's records between the last of them before the gap and the first after it."""
    before = after = None
    for offset, message in log.damage.intact_records(gap.tp):
        identity = _identity(message)
        if identity[0].rpartition(b":")[0] == name.encode(errors="replace"):
            if offset >= gap.end:
                after = identity
                break
            before = identity

    between: list[Message] = []
    started, ended = before is None, False
    # Read the file to its end, where it is checked against its bookmark.
    for message in resend(gap.tp):
        identity = _identity(message)
        ended |= identity == after
        if started and not ended and len(between) <= gap.end - gap.start:
            between.append(message)
        started |= identity == before
    if after and not ended:
        return []
    # With none of its records left, the file may as well be one that was trimmed long ago.
    in_doubt = not (before or after) and log.offset_ranges([gap.tp])[gap.tp].start > 0
    return [] if between and in_doubt and not log.damage.recognises(gap, between) else between


def _identity(message: Message) -> _Identity:
    return dict(message.headers or ()).get("headrace.origin", b""), message.value
