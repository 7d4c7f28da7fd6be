"""`/metrics`. Each worker reports the shards that it runs. No label holds text from an event."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, get_args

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
from headrace.service.reads import Reads
from headrace.service.refusal import RefusalError
from headrace.stream.processor.report import report
from headrace.stream.processor.state import Counts, State
from headrace.stream.runtime.health import Cause
from headrace.stream.runtime.task import StreamTask
from headrace.stream.topics import Shard

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PATIENCE_SECONDS = 1.0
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
    def __init__(self, host: Host, reads: Reads) -> None:
        self._host, self._reads = host, reads
        self._reports: dict[Shard, dict[str, Any]] = {}
        self._reading: dict[Shard, asyncio.Task[None]] = {}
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

    async def exposition(self) -> bytes:
        """A shard that is too busy to be read in time gives its last figures."""
        for shard in self._host.shards:
            if not (runner := self._host.runner(shard)):
                self._reports.pop(shard, None)
            elif shard not in self._reading:
                self._reading[shard] = asyncio.create_task(self._read(runner))
        if self._reading:
            await asyncio.wait(self._reading.values(), timeout=PATIENCE_SECONDS)
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        ready = not self._host.not_ready()
        yield GaugeMetricFamily("headrace_ready", "1 when /readyz answers 200.", value=ready)
        yield self._trouble()
        shards = dict(self._shards())
        for count in (field.name for field in fields(Counts)):
            counter = CounterMetricFamily(
                f"headrace_{count}", f"The report's `{count}`.", labels=_SHARD
            )
            for labels, figures in shards.items():
                if count in figures:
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
                process = {
                    "lag": runner.source.lag(),
                    "state_bytes": runner.committer.state_bytes,
                    "batches": (runner.meter.batches, runner.meter.batch_seconds),
                }
                yield (shard.stream, str(shard.number)), self._reports.get(shard, {}) | process

    def _trouble(self) -> Metric:
        about = "1 while a shard is stopped or slow for this cause."
        gauge = GaugeMetricFamily("headrace_trouble", about, labels=[*_SHARD, "cause"])
        for shard in self._host.shards:
            if (trouble := self._host.trouble(shard)) or self._host.runner(shard):
                for cause in get_args(Cause):
                    value = trouble is not None and trouble.cause == cause
                    gauge.add_metric([shard.stream, str(shard.number), cause], value)
        return gauge

    async def _read(self, runner: StreamTask) -> None:
        shard = runner.shard
        try:
            with suppress(LogError, RefusalError):
                figures = await self._reads.read(shard.stream, "view", [runner], _figures)
                self._reports[shard] = figures
        finally:
            del self._reading[shard]


def _figures(states: list[State]) -> dict[str, Any]:
    figures = report(states)
    scores = figures["models"] | {"answer": figures["answer"]}
    return {**figures.get("verdicts", {}), **figures, "scores": scores}


def _score_family(score: str, shards: dict[tuple[str, str], dict[str, Any]]) -> Metric:
    about = f"A model's {score}, over the rolling window or in total."
    gauge = GaugeMetricFamily(f"headrace_{score}", about, labels=[*_SHARD, "model", "span"])
    for labels, figures in shards.items():
        for model, spans in figures.get("scores", {}).items():
            for span in ("rolling", "total"):
                if (value := spans[span].get(score)) is not None:
                    gauge.add_metric([*labels, model, span], value)
    return gauge
