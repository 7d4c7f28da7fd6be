"""The whole durable pipeline against a bare River loop with the same model, on the same rows."""

import gc
import time
from collections.abc import Callable
from contextlib import closing, redirect_stderr
from io import StringIO
from itertools import islice
from pathlib import Path
from statistics import median
from threading import Event
from typing import Any, NamedTuple
from uuid import uuid4

from river import feature_extraction, forest, metrics, naive_bayes

from benchmarks.common import REPEATS, print_header, print_row, real_kafka, scratch
from headrace.cli.app import GC_THRESHOLD
from headrace.cli.job import Job, run_job
from headrace.cli.options import LearnOptions
from headrace.learners.forest import ForestParameters
from headrace.producers.dataset import open_dataset
from headrace.producers.options import ReadOptions
from headrace.service.host import Showcase
from headrace.stream.log.opening import open_log


class Case(NamedTuple):
    model: str
    file: str
    reading: ReadOptions
    lines: int
    rivers: Callable[[], Any]


_FOREST = {"seed": 0} | {
    name: getattr(ForestParameters(), name) for name in ("max_features", "max_depth", "tau")
}
"""Where headrace's defaults differ from River's."""

CASES = (
    Case(
        "gaussian-nb",
        "streams/elec2.csv",
        ReadOptions(target="class"),
        45_313,
        naive_bayes.GaussianNB,
    ),
    Case(
        "multinomial-nb",
        "text/SMSSpamCollection.tsv",
        ReadOptions(target="1"),
        5_574,
        lambda: feature_extraction.BagOfWords(on="2") | naive_bayes.MultinomialNB(),
    ),
    Case(
        "arf",
        "streams/elec2.csv",
        ReadOptions(target="class"),
        45_313,
        lambda: forest.ARFClassifier(**_FOREST),
    ),
    Case(
        "arf",
        "streams/covtype_100k.csv",
        ReadOptions(target="Cover_Type"),
        40_001,
        lambda: forest.ARFClassifier(**_FOREST),
    ),
    Case(
        "arf",
        "streams/bike_hour.csv",
        ReadOptions(target="cnt", ignore=("instant,dteday,casual,registered",)),
        5_001,
        lambda: forest.ARFRegressor(**_FOREST),
    ),
)


def main(data: Path) -> None:
    gc.set_threshold(GC_THRESHOLD)  # As the command does. River's loop gets the same.
    print_header("Model", "Stream", "Rows", "Bare River", "Embedded", "Ratio", "Kafka", "Ratio")
    with real_kafka() as kafka, scratch() as folder:
        for case in CASES:
            file = folder / Path(case.file).name
            with (data / case.file).open("rb") as whole:
                file.write_bytes(b"".join(islice(whole, case.lines)))
            rounds = [
                (
                    _bare(case, file),
                    _durable(case, file, None, folder),
                    _durable(case, file, kafka, None),
                )
                for _ in range(REPEATS)
            ]
            bare, *ours = map(median, zip(*rounds, strict=True))
            rows = len(_examples(case, file))
            cells = [
                cell for took in ours for cell in (f"{rows / took:,.0f}", f"{bare / took:.2f}")
            ]
            print_row(case.model, file.stem, f"{rows:,}", f"{rows / bare:,.0f}", *cells)


def _examples(case: Case, file: Path) -> list[tuple[dict[str, Any], Any]]:
    dataset = open_dataset([str(file)], case.reading)
    rows = [row.fields for chunk in dataset.sources[0].chunks() for row in chunk]
    return [(fields, fields.pop(dataset.schema.target or "")) for fields in rows]


def _bare(case: Case, file: Path) -> float:
    """River gets its rows already parsed, keeps one score, and writes nothing."""
    examples, model = _examples(case, file), case.rivers()
    score = metrics.Accuracy() if isinstance(examples[0][1], str) else metrics.MAE()
    started = time.perf_counter()
    for x, y in examples:
        score.update(y, model.predict_one(x))
        model.learn_one(x, y)
    return time.perf_counter() - started


def _durable(case: Case, file: Path, kafka: str | None, state: Path | None) -> float:
    """From opening the file to the last snapshot, with baselines, metrics and predictions."""
    job = Job(uuid4().hex, [str(file)], case.reading, LearnOptions(model=(case.model,)))
    with closing(open_log(kafka, state)) as log, redirect_stderr(StringIO()):
        started = time.perf_counter()
        run_job(log, job, Event(), Showcase())
        return time.perf_counter() - started
