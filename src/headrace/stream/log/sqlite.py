"""The SQLite file under the embedded log: its tables, transactions and errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from filelock import FileLock

from headrace.errors import DiskError, LogError, StateError

FORMAT = 1
_BUSY_SECONDS = 30
_TABLES = f"""
PRAGMA journal_mode = WAL;
BEGIN;
-- `written` counts the bytes ever added, which lets retention find its place without summing.
CREATE TABLE partitions (
    topic TEXT, number INT, keep TEXT, start INT, end INT, written INT, PRIMARY KEY (topic, number)
);
CREATE TABLE runs (
    topic TEXT, number INT, first INT, after INT, written INT, key BLOB, data BLOB,
    UNIQUE (topic, number, after)
);
CREATE TABLE writers (name TEXT PRIMARY KEY, epoch INT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Database:
    """Lends each transaction a connection of its own, so that threads can share it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        with self._plain_errors():
            # Events may hold private text.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            with FileLock(path.with_suffix(".lock")):
                db = self._connect()
                [(version,)] = db.execute("PRAGMA user_version")
                if not version:
                    db.executescript(_TABLES)
            self._idle.put(db)
        if version > FORMAT:
            raise StateError(f"{path} was written by a newer headrace; upgrade to open it")

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._plain_errors():
            try:
                db = self._idle.get_nowait()
            except Empty:
                db = self._connect()
            try:
                with db:
                    db.execute(begin)
                    yield db
            finally:
                self._idle.put(db)

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA journal_size_limit = 67108864")
        return db

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DiskError(f"cannot use {self._path.parent}: {error.strerror}") from error
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise LogError(f"{self._path} has been locked for {_BUSY_SECONDS} s") from error
            raise DiskError(
                f"cannot write {self._path}: {error}. Nothing acknowledged is lost; "
                "free some disk space and start again"
            ) from error
        except sqlite3.DatabaseError as error:
            raise StateError(f"{self._path} cannot be read: {error}") from error
