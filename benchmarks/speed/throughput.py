"""Events a second on one machine: against MOA's forest, and against bare River loops."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from benchmarks.common import Options, take_turns
from benchmarks.page import ratio, score, table
from benchmarks.speed.contenders import Result, headrace_run, learner_alone, moa, river_loop
from benchmarks.speed.streams import TARGETS, Stream, read_stream

WARM_UP_ROWS = 200
"""Enough to import and to load compiled code. MOA warms itself up."""
FOREST = {"max_features": 0.6, "max_depth": 20, "seed": 0}
"""As in `arf`."""


class RiverCase(NamedTuple):
    stream: str
    estimator: str
    parameters: dict[str, Any]
    counterpart: str
    rows: int | None = None
    """A limit, where River is slow."""


RIVER_CASES = [
    RiverCase("elec2", "river.naive_bayes:GaussianNB", {}, "gaussian-nb"),
    RiverCase("SMS", "river.naive_bayes:MultinomialNB", {}, "multinomial-nb"),
    RiverCase("elec2", "river.forest:ARFClassifier", FOREST | {"tau": 0.1}, "arf"),
    RiverCase("bike_hour", "river.forest:ARFRegressor", FOREST, "arf", rows=2_000),
]


def measure(options: Options) -> Iterator[str]:
    ours = ["Learner alone", "`headrace run`"]
    yield table(
        ["Stream", "MOA score", "MOA events a second", "`fast-forest` score", *ours],
        (beside_moa(name, options) for name in TARGETS),
        "Different models: the speed of `fast-forest`, as a ratio to MOA's.",
    )
    same, different = zip(*(beside_river(case, options) for case in RIVER_CASES), strict=True)
    yield table(
        ["Stream", "River's model", "Score", "Loop, events a second", "In `headrace run`"],
        same,
        "The same model: its speed in headrace, as a ratio to a bare River loop's.",
    )
    yield table(
        ["Stream", "headrace's model", "Score", *ours],
        different,
        "Different models: the speed of headrace's counterparts, as a ratio to those loops'.",
    )


def beside_moa(name: str, options: Options) -> list[str]:
    stream = read_stream(name).head(options.rows)
    peer, alone, run = _compare(stream, options, moa, *_both_ways("fast-forest"))
    theirs = [_score(stream, peer), f"{median(_rates(peer)):,.0f}"]
    return [name, *theirs, _score(stream, alone + run), *_ratios(peer, alone, run)]


def beside_river(case: RiverCase, options: Options) -> tuple[list[str], list[str]]:
    """Give a row for River's model, and one for headrace's counterpart."""
    stream = read_stream(case.stream).head(case.rows).head(options.rows)
    rivers = (partial(way, case.estimator, case.parameters) for way in (river_loop, headrace_run))
    loop, same, alone, run = _compare(stream, options, *rivers, *_both_ways(case.counterpart))
    title = f"{case.stream}, {case.rows:,} rows" if case.rows else case.stream
    estimator, rate = case.estimator.partition(":")[2], f"{median(_rates(loop)):,.0f}"
    return (
        [title, f"`{estimator}`", _score(stream, loop + same), rate, *_ratios(loop, same)],
        [title, f"`{case.counterpart}`", _score(stream, alone + run), *_ratios(loop, alone, run)],
    )


def _both_ways(model: str) -> tuple[Callable, Callable]:
    return partial(learner_alone, model), partial(headrace_run, model, {})


def _compare(stream: Stream, options: Options, *contenders: Callable) -> list[list[Result]]:
    for contender in contenders:
        if contender is not moa:
            contender(stream.head(WARM_UP_ROWS))
    runs = {contender: partial(contender, stream) for contender in contenders}
    return list(take_turns(runs, options.repeats).values())


def _score(stream: Stream, results: list[Result]) -> str:
    """One model has one score however it is run. If it had several, all would show."""
    return " or ".join(sorted({score(each.score, stream.classifies) for each in results}))


def _rates(results: list[Result]) -> list[float]:
    return [each.events_per_second for each in results]


def _ratios(peer: list[Result], *others: list[Result]) -> list[str]:
    return [ratio(_rates(results), _rates(peer)) for results in others]
