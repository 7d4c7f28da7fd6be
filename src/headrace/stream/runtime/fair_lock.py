"""A lock that a busy thread cannot hog."""

import math
import time
from threading import Lock


class FairLock:
    """A plain lock goes straight back to a thread that takes it in a loop. A turnstile stops that:
    the next thread holds it while it waits, so the last holder has to queue behind.
    """

    def __init__(self) -> None:
        self._turnstile = Lock()
        self._lock = Lock()
        self._taken_at = math.inf

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()
            self._taken_at = time.monotonic()

    def __exit__(self, *_: object) -> None:
        self._taken_at = math.inf
        self._lock.release()

    def held_seconds(self) -> float:
        return max(0.0, time.monotonic() - self._taken_at)
