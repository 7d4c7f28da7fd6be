"""Who holds which partition of the embedded log. The system frees a dead process's locks."""

import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from headrace.errors import DiskError
from headrace.stream.log.protocol import TopicPartition


class LockGroup:
    """The first member takes all that is free. The others stand by."""

    def __init__(self, folder: Path, places: Collection[TopicPartition], address: str) -> None:
        self._folder = folder
        self._locks = {place: _lock(folder, place) for place in places}
        self._address = address

    def poll(self, timeout: float) -> set[TopicPartition]:
        free = [place for place, lock in self._locks.items() if not lock.is_locked]
        if not [place for place in free if self._take(place)]:
            time.sleep(timeout)
        return {place for place, lock in self._locks.items() if lock.is_locked}

    def leave(self) -> None:
        for lock in self._locks.values():
            lock.release()

    def _take(self, place: TopicPartition) -> bool:
        try:
            self._locks[place].acquire(blocking=False)
            _path(self._folder, place, "address").write_text(self._address)
        except Timeout:
            return False
        except OSError as error:
            raise DiskError(f"cannot write in {self._folder}: {error.strerror}") from error
        return True


def lock_holder(folder: Path, place: TopicPartition) -> str | None:
    with suppress(Timeout), _lock(folder, place).acquire(blocking=False):
        return None
    with suppress(FileNotFoundError):
        return _path(folder, place, "address").read_text()
    return ""


def _lock(folder: Path, place: TopicPartition) -> FileLock:
    return FileLock(_path(folder, place, "lock"), thread_local=False)


def _path(folder: Path, place: TopicPartition, suffix: str) -> Path:
    return folder / "owners" / f"{place.topic}.{place.partition}.{suffix}"
