"""Reading a partition to its end."""

import time
from collections.abc import Iterator
from contextlib import closing

from headrace.errors import LogError
from headrace.stream.log.protocol import Log, Message, TopicPartition

_STALL_SECONDS = 60


def scan(
    log: Log, tp: TopicPartition, start: int | None = None, settled: bool = False
) -> Iterator[tuple[int, Message]]:
    """Yield offsets and records up to the present end. `settled` awaits open transactions."""
    first, end = log.offset_ranges([tp], settled)[tp]
    start = first if start is None else start
    if start >= end:
        return
    with closing(log.reader({tp: start})) as reader:
        moved_at = time.monotonic()
        # Transaction markers take up offsets, so only the position can tell that the end has come.
        while (position := reader.positions[tp]) < end:
            for fetched in reader.poll(limit=2_000, timeout=0.02):
                yield from zip(fetched.offsets, fetched.messages, strict=True)
            if reader.positions[tp] > position:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _STALL_SECONDS:
                raise LogError(f"{tp} has given nothing for {_STALL_SECONDS} s")
