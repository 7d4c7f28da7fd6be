"""`make soak`: do memory, snapshots, time per event and recovery level off on an endless stream?"""

import multiprocessing
import sys
import time
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import psutil
from msgspec import json

from benchmarks.common import print_header, print_row, scratch
from headrace.learners.model import Task
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import Message
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.recovery import read_states
from tests.support import KINDS, rows

CHECKS = 5


class Case(NamedTuple):
    task: Task
    models: tuple[str, ...]
    events: float = float("inf")
    seconds: float = float("inf")


CASES = {
    "naive-bayes": Case("classification", ("gaussian-nb", "multinomial-nb"), events=5_000_000),
    "arf-classifier": Case("classification", ("arf",), events=1_000_000),
    "arf-regressor": Case("regression", ("arf",), seconds=600),
    "fast-forest": Case("classification", ("fast-forest",), events=3_000_000),
}


class Watched(StreamTask):
    """Reports just before a snapshot, when the journal's tail and so a recovery are longest."""

    case: Case
    folder: Path
    checks = 0
    events = 0
    cpu_seconds = 0.0

    def _tidy(self) -> None:
        events, now = self.committer.state.counts.events, time.process_time()
        if max(events / self.case.events, now / self.case.seconds) * CHECKS >= self.checks + 1:
            with multiprocessing.get_context("spawn").Pool(1) as elsewhere:
                recovery = elsewhere.apply(_recovery_seconds, [self.folder, self.case])
            print_row(
                f"{events:,}",
                f"{psutil.Process().memory_info().rss / 1e6:.0f}",
                f"{self.committer.state_bytes / 1e6:.1f}",
                f"{(now - self.cpu_seconds) / (events - self.events) * 1e6:.0f}",
                f"{recovery:.1f}",
                f"{sum(file.stat().st_size for file in self.folder.glob('log.db*')) / 1e6:.0f}",
            )
            self.checks, self.events, self.cpu_seconds = self.checks + 1, events, now
        super()._tidy()


def soak(case: Case) -> None:
    """Every event has a new id and a new word, so that each bound is put to work."""
    print_header("Events", "Memory MB", "State MB", "CPU µs an event", "Recovery s", "Disk MB")
    settings = Settings(target="y", id="key", task=case.task, columns=KINDS, models=case.models)
    events = (
        Message(json.encode(row | {"key": n, "note": f"{row['note']} {_word(n)}"}))
        for n, row in zip(count(), rows(sys.maxsize, case.task))
    )
    with scratch() as folder, closing(EmbeddedLog(folder)) as log:
        [shard] = prepare(log, "soak", settings)
        runner, producer = Watched(log, shard, settings), log.writer("producer")
        runner.case, runner.folder, runner.cpu_seconds = case, folder, time.process_time()
        while runner.checks < CHECKS:
            if not runner.process_batch(timeout=0):
                producer.commit({shard.place("events"): list(islice(events, 10_000))})


def _word(number: int) -> str:
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def _recovery_seconds(folder: Path, case: Case) -> float:
    Settings(target="y", task=case.task, models=case.models).possible_tasks()  # Imports River.
    started = time.process_time()
    read_states(EmbeddedLog(folder), "soak")
    return time.process_time() - started


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        print(f"\n### {name}\n", flush=True)
        # In a process of its own, whose memory and CPU time are that case's alone.
        alone = multiprocessing.get_context("spawn").Process(target=soak, args=[CASES[name]])
        alone.start()
        alone.join()
        if alone.exitcode:
            sys.exit(alone.exitcode)
