"""How fast a shard is going in this process. None of it is part of the stream's state."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_RATE_SECONDS = 5


class Meter:
    def __init__(self) -> None:
        self.batches = 0
        self.batch_seconds = 0.0
        self._by_second: Counter[int] = Counter()
        self._started = math.inf

    @contextmanager
    def timing(self, inputs: int) -> Iterator[None]:
        started = self._started = time.monotonic()
        try:
            yield
        finally:
            self._started = math.inf
        now = time.monotonic()
        self.batches += 1
        self.batch_seconds += now - started
        self._by_second[int(now)] += inputs
        if len(self._by_second) > _RATE_SECONDS + 1:
            del self._by_second[min(self._by_second)]

    def running_seconds(self) -> float:
        """How long the present batch has taken so far."""
        return max(0.0, time.monotonic() - self._started)

    def inputs_per_second(self) -> float:
        """Average over the last few whole seconds."""
        now = int(time.monotonic())
        return sum(self._by_second[at] for at in range(now - _RATE_SECONDS, now)) / _RATE_SECONDS
