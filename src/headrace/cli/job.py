"""What `run` and `demo` do: open the files, learn them with a live view, and report."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from msgspec import structs

from headrace.cli.console import say
from headrace.cli.logs import one_alert_of_each_kind
from headrace.cli.options import LearnOptions, LogOptions
from headrace.cli.prediction_file import PredictionFile
from headrace.cli.views.dataset import describe_dataset
from headrace.cli.views.live import LiveView
from headrace.features.schema import Schema
from headrace.producers.dataset import open_dataset
from headrace.producers.holdout import Split, share_in
from headrace.producers.options import ReadOptions
from headrace.producers.planning import settings_for
from headrace.producers.replay.memory import StreamMemory
from headrace.producers.replay.options import SendOptions
from headrace.producers.replay.prefetch import one_step_ahead
from headrace.producers.replay.replay import Replay
from headrace.producers.required import require_columns
from headrace.producers.scoring import add_holdout, fill_rates, open_to_score, unscored
from headrace.producers.source import Dataset
from headrace.service.host import ReadOnlyHost
from headrace.stream.log.protocol import Log
from headrace.stream.processor.predictor import Predictor
from headrace.stream.processor.report import report
from headrace.stream.processor.state import State
from headrace.stream.runtime.local_worker import LocalWorker
from headrace.stream.settings import Settings


@dataclass(frozen=True)
class Job:
    stream: str
    sources: Sequence[str]
    reading: ReadOptions
    learning: LearnOptions = LearnOptions()
    sending: SendOptions = SendOptions()
    holdout: str | None = None
    predictions: Path | None = None


@contextmanager
def log_for_job(where: LogOptions) -> Iterator[Log]:
    if where.kafka or where.state:
        with where.open() as log:
            yield log
        return
    with (
        TemporaryDirectory(prefix="headrace-") as folder,
        replace(where, state=Path(folder)).open() as log,
    ):
        yield log
    say("Nothing was kept. To keep the models, add --state DIR or --kafka HOST:PORT.")


def run_job(log: Log, job: Job, stop: Event, showcase: ReadOnlyHost) -> dict[str, Any]:
    memory = StreamMemory(log, job.stream)
    with _splitting(job, memory.settings) as split:
        reading, seed = memory.options(job.reading), job.learning.seed or 0
        dataset = open_dataset(
            job.sources, reading, known=memory.schema, unused=memory.ignores, seed=seed, split=split
        )
        chosen = job.learning.as_settings()
        settings = settings_for(dataset, chosen, memory.settings, job.sending.label_delay)
        holdout = _open_holdout(job.holdout, dataset, memory.schema, split)
        states = _learn(log, job, dataset, settings, stop, showcase)
        result = report(states)
        if holdout:
            models = Predictor.trained(states)
            # A kept stream may use columns that these sources do not have.
            require_columns(holdout, fill_rates(models))
            if unusable := add_holdout(result, models, holdout):
                say(unscored(unusable))
        return result


def _splitting(job: Job, stored: Settings | None) -> AbstractContextManager[Split | None]:
    """A kept stream splits a file by the seed that it had before."""
    if (share := share_in(job.holdout or "")) is None:
        return nullcontext()
    seed = stored.seed if stored and job.learning.seed is None else job.learning.seed
    return closing(Split(share, seed or 0))


def _learn(
    log: Log, job: Job, dataset: Dataset, settings: Settings, stop: Event, showcase: ReadOnlyHost
) -> Sequence[State]:
    replay = Replay(log, job.stream, dataset, job.sending, settings.shards)
    for finding in replay.mend(only_if_met=True):
        say(finding)
    with ExitStack() as stack:
        worker = stack.enter_context(closing(LocalWorker(log, job.stream, settings)))
        file = stack.enter_context(closing(PredictionFile(job.predictions, log, worker.states)))
        showcase.add(worker.runners)
        describe_dataset(job.stream, dataset)
        with one_alert_of_each_kind(), LiveView(worker.states, replay.progress) as view:
            for ends in stack.enter_context(closing(one_step_ahead(replay))):
                for outcomes in worker.catch_up(ends, stop):
                    file.write(outcomes)
                    view.refresh()
                if stop.is_set():
                    say("Stopped early.")
                    break
        worker.finish()
    if replay.skipped:
        say(f"{replay.skipped:,} rows had been replayed before, and were not sent again.")
    return worker.states


def _open_holdout(
    source: str | None, like: Dataset, known: Schema | None, split: Split | None
) -> Dataset | None:
    """Done before learning, so that a wrong path or column is not found out an hour later."""
    if split:
        return replace(like, sources=split.held, shapes=())
    options = replace(like.options, target=None, id=None, features=(), ignore=(), kind=(), label=())
    columns = (known.columns if known else {}) | like.schema.columns
    schema = structs.replace(like.schema, columns=columns)
    if not source:
        return None
    return open_to_score([source], options, schema, like.fill_rates, holdout=True)
