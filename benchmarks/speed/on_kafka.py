"""Latency and throughput on a real broker, measured from outside by Kafka clients."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from statistics import median, quantiles
from typing import NamedTuple
from uuid import uuid4

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.common import Options, real_kafka, scratch, take_turns
from benchmarks.page import ratio, score, spread, table
from benchmarks.speed.clients import compare_clients
from benchmarks.speed.streams import Stream, read_stream
from tests.needs import ROOT
from tests.service.running import start_service
from tests.support import until

EVENTS_PER_SECOND = 1_000
PACED_EVENTS = 4_000
WARM_UP_EVENTS = 1_000
"""A stream does some work only once, early on, such as inferring its columns."""
SHARDS = 2
_PATIENCE_SECONDS = 120


class Result(NamedTuple):
    accuracy: float
    events_per_second: float
    p50_ms: float
    p99_ms: float


class Probe:
    """Sends a new stream its events, and reads its predictions."""

    def __init__(self, kafka: str, partitions: int) -> None:
        self.kafka, self.name, self.partitions = kafka, uuid4().hex, partitions
        self.predicted: list[str | None] = []
        self._topic = f"{self.name}.events"
        self._outputs = [TopicPartition(f"{self.name}.predictions", n) for n in range(partitions)]
        with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
            topics = (self._topic, self._outputs[0].topic)
            sizes = {topic: {"num_partitions": partitions} for topic in topics}
            admin.create_topics(sizes, wait_for_metadata=True)
        self._reader = KafkaConsumer(
            bootstrap_servers=kafka, isolation_level="read_committed", auto_offset_reset="earliest"
        )
        self._reader.assign(self._outputs)

    def burst(self, events: list[bytes]) -> float:
        """Make all events visible by one commit. Give the rate at which they are answered."""
        goal = self._output_offsets() + len(events)
        options = {"transactional_id": self.name, "linger_ms": 20, "batch_size": 256 * 1_024}
        with closing(KafkaProducer(bootstrap_servers=self.kafka, **options)) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            for number, event in enumerate(events):
                producer.send(self._topic, event, partition=number % self.partitions)
            producer.commit_transaction()
            started = time.monotonic()
            # Reading the predictions now would take a core from the contender.
            while self._output_offsets() < goal:
                if time.monotonic() > started + _PATIENCE_SECONDS:
                    raise TimeoutError(f"{len(events):,} events were not all answered")
                time.sleep(0.01)
            seconds = time.monotonic() - started
        self._arrivals(len(events))
        return len(events) / seconds

    def paced(self, events: list[bytes]) -> list[float]:
        """Give each event's milliseconds from when it was due, so that a late send counts too."""
        with (
            closing(KafkaProducer(bootstrap_servers=self.kafka)) as producer,
            ThreadPoolExecutor(1) as thread,
        ):
            producer.partitions_for(self._topic)
            arrivals, started = thread.submit(self._arrivals, len(events)), time.monotonic()
            due = [started + number / EVENTS_PER_SECOND for number in range(len(events))]
            for event, moment in zip(events, due, strict=True):
                time.sleep(max(0, moment - time.monotonic()))
                producer.send(self._topic, event, partition=0)
            return [1_000 * (seen - at) for seen, at in zip(arrivals.result(), due, strict=True)]

    def close(self) -> None:
        self._reader.close()

    def _output_offsets(self) -> int:
        return sum(self._reader.end_offsets(self._outputs).values())

    def _arrivals(self, count: int) -> list[float]:
        times, deadline = [], time.monotonic() + _PATIENCE_SECONDS
        while len(times) < count:
            if time.monotonic() > deadline:
                raise TimeoutError(f"only {len(times):,} of {count:,} predictions came")
            for records in self._reader.poll(timeout_ms=1_000).values():
                times += [time.monotonic()] * len(records)
                self.predicted += [json.loads(record.value)["value"] for record in records]
        return times


@contextmanager
def plain_consumer(probe: Probe, stream: Stream) -> Iterator[None]:
    command = [sys.executable, "-m", "benchmarks.speed.plain_consumer", probe.kafka, probe.name]
    with subprocess.Popen(command, cwd=ROOT) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def headrace_serve(model: str, workers: int, probe: Probe, stream: Stream) -> Iterator[None]:
    columns = dict.fromkeys(stream.features, stream.kind)
    settings = {"target": "label", "task": stream.task, "columns": columns, "models": [model]}
    streams = {probe.name: settings | {"shards": probe.partitions}}
    config = {"kafka": probe.kafka, "group": probe.name, "streams": streams}
    with scratch() as folder, ExitStack() as stack:
        services = [stack.enter_context(start_service(folder, config)) for _ in range(workers)]
        until(lambda: all(service.is_ready() for service in services))
        yield


CONTENDERS = {
    ("A plain consumer", "River's `GaussianNB`"): plain_consumer,
    ("headrace", "River's `GaussianNB`"): partial(
        headrace_serve, "river.naive_bayes:GaussianNB", 1
    ),
    ("headrace", "`gaussian-nb`, a different model"): partial(headrace_serve, "gaussian-nb", 1),
}


def measure(options: Options) -> Iterator[str]:
    stream = read_stream("elec2").head(options.rows)
    with real_kafka(options.kafka) as kafka:
        runs = {names: partial(run_once, way, stream, kafka) for names, way in CONTENDERS.items()}
        results = take_turns(runs, options.repeats)
        clients = compare_clients(kafka, options)
    plain = [each.events_per_second for each in next(iter(results.values()))]
    rows = []
    for names, rounds in results.items():
        accuracies, rates, p50, p99 = zip(*rounds, strict=True)
        speed = [f"{median(rates):,.0f}", ratio(rates, plain) if rows else ""]
        latency = [f"{median(p50):.0f}", spread(p99, ".0f")]
        rows.append([*names, score(median(accuracies), classifies=True), *speed, *latency])
    header = ["Program", "Model", "Accuracy", "Events a second", "Ratio", "p50 ms", "p99 ms"]
    yield table(header, rows)
    yield clients


def measure_workers(options: Options) -> Iterator[str]:
    stream = read_stream("elec2").head(options.rows)
    with real_kafka(options.kafka) as kafka:
        runs = {workers: partial(_sharded, workers, stream, kafka) for workers in (1, SHARDS)}
        one, two = take_turns(runs, options.repeats).values()
    yield table(
        ["One worker, events a second", "Two workers", "Ratio"],
        [[f"{median(one):,.0f}", f"{median(two):,.0f}", ratio(two, one)]],
    )


def run_once(contender: Callable, stream: Stream, kafka: str) -> Result:
    first, *events = _events(stream)
    paced = min(PACED_EVENTS, len(events) // 2)
    with closing(Probe(kafka, 1)) as probe, contender(probe, stream):
        probe.burst([first])  # Its answer shows that the contender is running.
        waits = probe.paced(events[:paced])[min(WARM_UP_EVENTS, paced // 2) :]
        rate = probe.burst(events[paced:])
    percentiles = quantiles(waits, n=100, method="inclusive")
    return Result(stream.score(probe.predicted), rate, percentiles[49], percentiles[98])


def _sharded(workers: int, stream: Stream, kafka: str) -> float:
    events = _events(stream)
    warm_up = min(WARM_UP_EVENTS, len(events) // 2)
    with closing(Probe(kafka, SHARDS)) as probe, headrace_serve("arf", workers, probe, stream):
        probe.burst(events[:warm_up])
        return probe.burst(events[warm_up:])


def _events(stream: Stream) -> list[bytes]:
    return [json.dumps(row).encode() for row in stream.rows.to_dict("records")]
