"""`headrace demo`."""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from headrace.cli.console import print_json, say
from headrace.cli.options import AsJson, LearnOptions, LogOptions, Watching, WatchOptions, Where
from headrace.cli.signals import stop_on_signal
from headrace.producers.options import ReadOptions
from headrace.producers.replay.options import SendOptions

_SECONDS_TO_WATCH = 7
_WINDOW = 200
_RIVER_FOREST = "river.forest:ARFClassifier"


@dataclass(frozen=True)
class _Showing:
    stream: str
    about: str
    dataset: str
    """Its name in `river.datasets`."""
    target: str
    models: tuple[str, ...]
    as_categories: bool = False


_PROGRAMME = (
    _Showing(
        "segments",
        "Which of seven surfaces is in this patch of a photograph?",
        "ImageSegments",
        "surface",
        ("gaussian-nb", "arf", "linear", "river.naive_bayes:GaussianNB", _RIVER_FOREST),
    ),
    _Showing(
        "phishing",
        "Is this web page phishing? Its column=value pairs stand in for words.",
        "Phishing",
        "is_phishing",
        ("multinomial-nb", "arf", "linear", "river.naive_bayes:MultinomialNB"),
        as_categories=True,
    ),
    _Showing(
        "chicks",
        "How much does this chick weigh?",
        "ChickWeights",
        "weight",
        ("arf", "linear", "river.forest:ARFRegressor"),
    ),
)


def demo(
    *, as_json: AsJson = False, where: Where = LogOptions(), watch: Watching = WatchOptions()
) -> None:
    """Watch models learn real data that ships inside River. Needs no network or broker."""
    from headrace.cli.job import Job, log_for_job, run_job
    from headrace.cli.views.summary import print_summary
    from headrace.cli.watching import watching

    reports = []
    with (
        log_for_job(where) as log,
        TemporaryDirectory() as folder,
        stop_on_signal() as stop,
        watching(watch, stop) as showcase,
    ):
        for showing in _PROGRAMME:
            path = Path(folder, f"{showing.stream}.csv")
            columns, rows = _save(showing, path)
            kinds = tuple(f"{name}=category" for name in columns if showing.as_categories)
            job = Job(
                showing.stream,
                [str(path)],
                ReadOptions(target=showing.target, kind=kinds),
                LearnOptions(model=showing.models, window=_WINDOW),
                SendOptions(rate=rows / _SECONDS_TO_WATCH if sys.stderr.isatty() else None),
            )
            say(showing.about)
            reports.append(run_job(log, job, stop, showcase))
            if not as_json:
                print_summary(reports[-1])
            if stop.is_set():
                break
        if as_json:
            print_json(reports)


def _save(showing: _Showing, path: Path) -> tuple[list[str], int]:
    """Write a River data set as CSV, so that it takes the same road as a user's file."""
    from river import datasets

    examples = list(getattr(datasets, showing.dataset)())
    columns = list(examples[0][0])
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*columns, showing.target])
        writer.writeheader()
        writer.writerows(x | {showing.target: y} for x, y in examples)
    return columns, len(examples)
