"""The loop of headrace's worker on a filled topic, until its last prediction is committed."""

import time
from contextlib import closing
from typing import Any

from msgspec import convert

from benchmarks.speed.trial import Timing, Trial
from headrace.features.schema import FEATURE_KINDS
from headrace.stream.log.opening import open_log
from headrace.stream.processor.report import report
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.settings import Settings


def run(trial: Trial) -> Timing:
    settings = convert(stream_table(trial), Settings)
    with closing(open_log(trial.kafka, None)) as log:
        [shard] = prepare(log, trial.topic, settings)
        with closing(StreamTask(log, shard, settings)) as runner:
            runner.look_ahead()
            started = time.perf_counter()
            while runner.source.lag():
                runner.process_batch(timeout=0.1)
            seconds = time.perf_counter() - started
            return Timing(score_in(report([runner.committer.state]), trial), seconds)


def stream_table(trial: Trial) -> dict[str, Any]:
    """Give the stream's part of a configuration."""
    schema = trial.schema
    return {
        "target": schema.target,
        "task": schema.task,
        "columns": {name: kind for name, kind in schema.columns.items() if kind in FEATURE_KINDS},
        "models": [trial.model],
        "topics": [trial.topic],
    }


def score_in(report: dict[str, Any], trial: Trial) -> float:
    if report["learned"] != trial.rows:
        raise RuntimeError(f"{report['learned']:,} of {trial.rows:,} rows were learned")
    return report["models"][trial.model]["total"]["accuracy" if trial.classifies else "mae"]
