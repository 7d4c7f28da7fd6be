"""What `headrace run` does, from the first row sent to the last prediction and snapshot on disk."""

import time
from collections.abc import Sequence
from contextlib import closing, redirect_stderr
from io import StringIO
from threading import Event

from benchmarks.common import scratch
from benchmarks.speed.contenders.exactly_once import score_in
from benchmarks.speed.trial import Timing, Trial
from headrace.cli.job import Job, run_job
from headrace.cli.options import LearnOptions
from headrace.service.host import ReadOnlyHost
from headrace.stream.log.opening import open_log
from headrace.stream.runtime.task import StreamTask


class _Stopwatch(ReadOnlyHost):
    """A job shows its stream once start-up is over: the file sampled, and the stream created."""

    def add(self, runners: Sequence[StreamTask]) -> None:
        self.started = time.perf_counter()


def run(trial: Trial) -> Timing:
    job = Job("speed", [str(trial.file)], trial.reading, LearnOptions(model=(trial.model,)))
    with scratch() as folder, closing(open_log(None, folder)) as log, redirect_stderr(StringIO()):
        stopwatch = _Stopwatch()
        report = run_job(log, job, Event(), stopwatch)
        seconds = time.perf_counter() - stopwatch.started
    return Timing(score_in(report, trial), seconds)
