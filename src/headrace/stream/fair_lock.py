"""A lock that a busy thread cannot hog."""

import math
import time
from threading import Lock


class FairLock:
    """A plain lock goes straight back to a thread that takes it in a loop. Here the next in line
    holds the door while it waits, so the last holder has to queue behind it.
    """

    def __init__(self) -> None:
        self._door = Lock()
        self._room = Lock()
        self._taken_at = math.inf

    def __enter__(self) -> None:
        self.acquire()

    def acquire(self, wait: bool = True) -> bool:
        if not self._door.acquire(wait):
            return False
        try:
            if taken := self._room.acquire(wait):
                self._taken_at = time.monotonic()
            return taken
        finally:
            self._door.release()

    def release(self) -> None:
        self._taken_at = math.inf
        self._room.release()

    def __exit__(self, *_: object) -> None:
        self.release()

    def held_seconds(self) -> float:
        return max(0.0, time.monotonic() - self._taken_at)
