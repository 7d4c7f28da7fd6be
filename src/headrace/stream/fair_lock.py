"""A lock that a busy thread cannot hog."""

from threading import Lock


class FairLock:
    """A plain lock goes straight back to a thread that takes it in a loop. Here the next in line
    holds the door while it waits, so the last holder has to queue behind it.
    """

    def __init__(self) -> None:
        self._door = Lock()
        self._room = Lock()

    def __enter__(self) -> None:
        with self._door:
            self._room.acquire()

    def acquire(self, wait: bool = True) -> bool:
        if not self._door.acquire(wait):
            return False
        try:
            return self._room.acquire(wait)
        finally:
            self._door.release()

    def release(self) -> None:
        self._room.release()

    def __exit__(self, *_: object) -> None:
        self._room.release()
