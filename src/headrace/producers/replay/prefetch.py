"""Sending the next rows while the last ones are learned."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from headrace.producers.replay.replay import Replay
from headrace.stream.log.protocol import Offsets


def one_step_ahead(replay: Replay) -> Generator[Offsets, None, None]:
    """Yield where the sent rows end after each step, with the next step already under way.

    Compiled models, compression, disks and brokers all leave the interpreter free meanwhile.
    """
    with closing(replay.steps()) as steps, ThreadPoolExecutor(1, "replay") as sender:
        step = sender.submit(next, steps, False)
        while step.result() is None:
            ends = dict(replay.ends)
            step = sender.submit(next, steps, False)
            yield ends
