"""`headrace demo`: three of River's data sets, learned as a user's files would be."""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from headrace.cli.console import print_json, say
from headrace.cli.options import AsJson, Dashboard, DashboardOptions, LogOptions, Where
from headrace.producers.options import ReadOptions, SendOptions

_SECONDS_TO_WATCH = 7
_WINDOW = 200
_RIVER_FOREST = "river.forest:ARFClassifier"


@dataclass(frozen=True)
class _Demo:
    stream: str
    about: str
    dataset: str
    """Its name in `river.datasets`."""
    target: str
    models: tuple[str, ...]
    as_categories: bool = False


_DEMOS = (
    _Demo(
        "segments",
        "Which of seven surfaces is in this patch of a photograph?",
        "ImageSegments",
        "surface",
        ("gaussian-nb", "arf", "linear", "river.naive_bayes:GaussianNB", _RIVER_FOREST),
    ),
    _Demo(
        "phishing",
        "Is this web page phishing? Its column=value pairs stand in for words.",
        "Phishing",
        "is_phishing",
        ("multinomial-nb", "arf", "linear", "river.naive_bayes:MultinomialNB"),
        as_categories=True,
    ),
    _Demo(
        "chicks",
        "How much does this chick weigh?",
        "ChickWeights",
        "weight",
        ("arf", "linear", "river.forest:ARFRegressor"),
    ),
)


def demo(
    *, as_json: AsJson = False, where: Where = LogOptions(), watch: Dashboard = DashboardOptions()
) -> None:
    """Watch models learn real data that ships inside River. Needs no network or broker."""
    from river import datasets

    from headrace.cli.foreground import foreground
    from headrace.cli.views.summary import print_summary
    from headrace.job import Job

    reports = []
    with foreground(where, watch) as terminal, TemporaryDirectory() as folder:
        for each in _DEMOS:
            rows = [x | {each.target: y} for x, y in getattr(datasets, each.dataset)()]
            path = Path(folder, f"{each.stream}.csv")
            with path.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, rows[0])
                writer.writeheader()
                writer.writerows(rows)
            kinds = tuple(f"{name}=category" for name in rows[0] if name != each.target)
            job = Job(
                each.stream,
                [str(path)],
                ReadOptions(target=each.target, kind=kinds if each.as_categories else ()),
                {"models": each.models, "window": _WINDOW},
                SendOptions(rate=len(rows) / _SECONDS_TO_WATCH if sys.stderr.isatty() else None),
            )
            say(each.about)
            reports.append(terminal.run(job))
            if not as_json:
                print_summary(reports[-1])
            if terminal.stop.is_set():
                break
        if as_json:
            print_json(reports)
