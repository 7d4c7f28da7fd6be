"""What `run` and `demo` do: open the files, learn them with a live view, and report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from msgspec import to_builtins

from headrace.cli.console import say
from headrace.cli.logs import one_alert_of_each_kind
from headrace.cli.options import LearnOptions, LogOptions
from headrace.cli.prediction_file import PredictionFile
from headrace.cli.views.dataset import describe_dataset
from headrace.cli.views.live import LiveView
from headrace.errors import ConfigError
from headrace.producers.dataset import open_dataset
from headrace.producers.memory import StreamMemory
from headrace.producers.options import ReadOptions
from headrace.producers.replay import Replay
from headrace.producers.scoring import score_dataset
from headrace.producers.sending import SendOptions
from headrace.producers.source import Dataset
from headrace.service.host import Showcase
from headrace.stream.core.kept import KeptModels
from headrace.stream.core.report import report
from headrace.stream.local import LocalWorker
from headrace.stream.log.protocol import Log
from headrace.stream.schema import FEATURE_KINDS
from headrace.stream.settings import Settings
from headrace.strict import convert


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
        LogOptions(state=Path(folder)).open() as log,
    ):
        yield log
    say("Nothing was kept. To keep the models, add --state DIR or --kafka HOST:PORT.")


def run_job(log: Log, job: Job, stop: Event, showcase: Showcase) -> dict[str, Any]:
    memory = StreamMemory(log, job.stream)
    seed = job.learning.seed or 0
    dataset = open_dataset(job.sources, memory.options(job.reading), known=memory.schema, seed=seed)
    settings = settings_for(dataset, job.learning, memory.settings, job.sending.label_delay)
    holdout = _open_holdout(job.holdout, dataset) if job.holdout else None
    replay = Replay(log, job.stream, dataset, job.sending, settings.shards)

    with ExitStack() as stack:
        worker = stack.enter_context(closing(LocalWorker(log, job.stream, settings)))
        file = stack.enter_context(closing(PredictionFile(job.predictions, log, worker.states)))
        showcase.add(worker.runners)
        describe_dataset(job.stream, dataset)
        with one_alert_of_each_kind(), LiveView(worker.states, lambda: replay.progress) as view:
            for _ in stack.enter_context(closing(replay.steps())):
                for outcomes in worker.catch_up(replay.ends, stop):
                    file.write(outcomes)
                    view.refresh()
                if stop.is_set():
                    say("Stopped early.")
                    break
        worker.finish()
    if replay.skipped:
        say(f"{replay.skipped:,} rows had been replayed before, and were not sent again.")

    result = report(worker.states)
    if holdout:
        _add_holdout(result, KeptModels(worker.states), holdout)
    return result


def settings_for(
    dataset: Dataset, learning: LearnOptions, stored: Settings | None = None, label_delay: int = 0
) -> Settings:
    """Lay the files' schema and the options over what the stream last ran with."""
    schema = dataset.schema
    if not schema.target:
        raise ConfigError(f"say what to predict with --target, one of: {', '.join(schema.columns)}")
    if not FEATURE_KINDS & set(schema.columns.values()):
        raise ConfigError("no column is left to learn from; see --features and --kind")
    base = stored or Settings(target=schema.target)
    table = to_builtins(base) | to_builtins(schema) | learning.as_settings()
    table["positive"] = table["positive"] or dataset.positive
    table["columns"] = base.columns | schema.columns
    table["max_pending"] = max(base.max_pending, label_delay + 1)
    if models := table["models"]:
        table["parameters"] = {
            name: base.parameters[name] for name in models if name in base.parameters
        }
    settings = convert(table, Settings, where="options")
    settings.possible_tasks()
    return settings


def _open_holdout(source: str, like: Dataset) -> Dataset:
    """Done before learning, so that a wrong path is not found out an hour later."""
    options = replace(like.options, target=None, id=None, features=(), ignore=(), kind=(), label=())
    return open_dataset([source], options, known=like.schema)


def _add_holdout(result: dict[str, Any], models: KeptModels, holdout: Dataset) -> None:
    unusable = [problem for _, problem in score_dataset(models, holdout) if problem]
    if unusable:
        say(f"{len(unusable):,} hold-out rows could not be scored. The first: {unusable[0]}")
    for name, scores in models.holdout_scores().items():
        (result["answer"] if name == "answer" else result["models"][name])["holdout"] = scores
