"""No write overlaps another connection's checkpoint, which is what SQLite's WAL-reset bug needs."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from headrace.errors import LogError
from headrace.stream.log.embedded import sqlite
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import Retention
from tests.support import append, raw

CHECKPOINT_LOCK = 121
"""The byte of the WAL index that SQLite locks while it checkpoints."""
LARGE_COMMITS = """
import os, sys
from pathlib import Path
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import Message, TopicPartition
log, tp, value = EmbeddedLog(Path(sys.argv[1])), TopicPartition("large"), os.urandom(5_000_000)
writer = log.writer("large")
while True:
    log.trim(tp, writer.commit({tp: [Message(value)]})[tp] - 1)
"""


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.3)
    with closing(EmbeddedLog(tmp_path)) as log:
        log.create({"large": Retention.UNTIL_TRIMMED, "small": Retention.UNTIL_TRIMMED}, 1)
        yield log


def is_checkpointing(index):
    os.lseek(index.fileno(), CHECKPOINT_LOCK, os.SEEK_SET)
    try:
        os.lockf(index.fileno(), os.F_TEST, 1)
    except OSError:
        return True
    return False


def freeze_in_a_checkpoint(process, index):
    while process.poll() is None:
        if is_checkpointing(index):
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if is_checkpointing(index):
                return
            process.send_signal(signal.SIGCONT)
    pytest.fail("the writer ended")


def test_a_write_waits_for_another_process_to_checkpoint_or_die(log, tmp_path):
    with (
        (tmp_path / "log.db-shm").open("r+b") as index,
        subprocess.Popen([sys.executable, "-c", LARGE_COMMITS, tmp_path]) as other,
    ):
        try:
            freeze_in_a_checkpoint(other, index)
            with pytest.raises(LogError, match="has been locked"):
                append(log, "small", [b"during"])
            with closing(EmbeddedLog(tmp_path)) as reader:
                assert raw(reader, "small") == []
        finally:
            other.kill()
            other.wait()
        append(log, "small", [b"after"])
        assert raw(log, "small") == [b"after"]
        assert len(raw(log, "large")[-1]) == 5_000_000


@pytest.mark.parametrize("shared", [True, False])
def test_a_write_waits_until_another_thread_is_back_from_its_commit(tmp_path, monkeypatch, shared):
    committed, go_on = Event(), Event()

    class SlowCheckpoint(sqlite.sqlite3.Connection):
        def __exit__(self, *error):
            super().__exit__(*error)
            if not committed.is_set():
                committed.set()
                go_on.wait()

    def write(database, name):
        with database.writing() as db:
            db.execute("INSERT INTO writers VALUES (?, 1)", [name])

    connect = sqlite.sqlite3.connect
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.1)
    monkeypatch.setattr(
        sqlite.sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=SlowCheckpoint)
    )
    with (
        closing(sqlite.Database(tmp_path / "log.db")) as one,
        closing(one if shared else sqlite.Database(tmp_path / "log.db")) as other,
        ThreadPoolExecutor(1) as pool,
    ):
        first = pool.submit(write, one, "first")
        committed.wait()
        try:
            with pytest.raises(LogError, match="has been locked"):
                write(other, "second")
        finally:
            go_on.set()
        first.result()
        write(other, "second")


def test_closing_checkpoints_only_when_no_other_connection_is_open(log, tmp_path):
    close = "import sys, pathlib, headrace.stream.log.embedded.log as e; "
    close += "e.EmbeddedLog(pathlib.Path(sys.argv[1])).close()"
    append(log, "small", [os.urandom(100_000)])
    size = (tmp_path / "log.db").stat().st_size
    subprocess.run([sys.executable, "-c", close, tmp_path], check=True)
    EmbeddedLog(tmp_path).close()
    assert (tmp_path / "log.db").stat().st_size == size
    log.close()
    assert (tmp_path / "log.db").stat().st_size > size + 90_000
