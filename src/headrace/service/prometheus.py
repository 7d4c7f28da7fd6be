"""`/metrics`. Each worker reports the shards that it runs. No label holds text from an event."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec.structs import fields
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.registry import Collector

from headrace.errors import LogError
from headrace.service.host import Host
from headrace.stream.core.report import report
from headrace.stream.core.state import Counts
from headrace.stream.runner import Runner

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SHARD = ["stream", "shard"]
_LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_SCORES = (
    *("accuracy", "balanced_accuracy", "macro_f1", "kappa", "kappa_temporal", "log_loss"),
    *("roc_auc", "mae", "rmse", "r2"),
)
_GAUGES = {
    "pending": ("pending_events", "Events waiting for their labels."),
    "early_labels": ("early_labels", "Labels waiting for their events."),
    "lag": ("lag_records", "Input offsets still to be read."),
    "state_bytes": ("state_bytes", "Size of the state at its last snapshot."),
    "spam_caught": ("spam_caught_ratio", "Share of the positive class given that verdict."),
    "ham_blocked": ("ham_blocked_ratio", "Share of the other class given the positive verdict."),
}


class Prometheus(Collector):
    def __init__(self, host: Host) -> None:
        self._host = host
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        latency = Histogram(
            "headrace_http_request_duration_seconds",
            "Time to answer a predict, learn, label or forget.",
            ["route", "code"],
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        self._latency_of = cache(latency.labels)

    def observe(self, route: str, code: int, seconds: float) -> None:
        self._latency_of(route, code).observe(seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        ready = not self._host.not_ready()
        yield GaugeMetricFamily("headrace_ready", "1 when /readyz answers 200.", value=ready)
        shards = dict(self._shards())
        for count in (field.name for field in fields(Counts)):
            counter = CounterMetricFamily(
                f"headrace_{count}", f"The report's `{count}`.", labels=_SHARD
            )
            for labels, figures in shards.items():
                counter.add_metric(labels, figures[count])
            yield counter
        for key, (name, about) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"headrace_{name}", about, labels=_SHARD)
            for labels, figures in shards.items():
                if figures.get(key) is not None:
                    gauge.add_metric(labels, figures[key])
            yield gauge
        about = "Time to learn and commit a batch."
        batches = SummaryMetricFamily("headrace_batch_duration_seconds", about, labels=_SHARD)
        for labels, figures in shards.items():
            batches.add_metric(labels, *figures["batches"])
        yield batches
        yield from (_score_family(score, shards) for score in _SCORES)

    def _shards(self) -> Iterator[tuple[tuple[str, str], dict[str, Any]]]:
        for shard in self._host.shards:
            if runner := self._host.runner(shard):
                with suppress(LogError):
                    yield (shard.stream, str(shard.number)), _figures(runner)


def _figures(runner: Runner) -> dict[str, Any]:
    with runner.reading() as state:
        figures = report([state])
    process = {
        "lag": runner.intake.lag(),
        "state_bytes": runner.owner.state_bytes,
        "batches": (runner.meter.batches, runner.meter.batch_seconds),
    }
    return {**figures.get("verdicts", {}), **figures, **process}


def _score_family(score: str, shards: dict[tuple[str, str], dict[str, Any]]) -> Metric:
    about = f"A model's {score}, over the rolling window or in total."
    gauge = GaugeMetricFamily(f"headrace_{score}", about, labels=[*_SHARD, "model", "span"])
    for labels, figures in shards.items():
        for model, spans in (figures["models"] | {"answer": figures["answer"]}).items():
            for span in ("rolling", "total"):
                if (value := spans[span].get(score)) is not None:
                    gauge.add_metric([*labels, model, span], value)
    return gauge
