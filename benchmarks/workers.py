"""One worker against two, on a stream of two shards in real Kafka."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from uuid import uuid4

import pandas as pd

from benchmarks.common import REPEATS, print_header, print_row, real_kafka, scratch
from headrace.stream.log.kafka.log import KafkaLog
from headrace.stream.log.protocol import Message, TopicPartition
from tests.service.running import start_service
from tests.support import until

SHARDS = 2


def main(data: Path) -> None:
    table = pd.read_csv(data / "streams/elec2.csv").to_json(orient="records", lines=True)
    events = [Message(line.encode()) for line in table.splitlines()]
    with real_kafka() as kafka, scratch() as folder:
        rounds = [[_rate(kafka, folder, events, n) for n in (1, 2)] for _ in range(REPEATS)]
    one, two = map(median, zip(*rounds, strict=True))
    print_header("Workers", "Events a second", "Ratio")
    print_row(1, f"{one:,.0f}", "1.00")
    print_row(2, f"{two:,.0f}", f"{two / one:.2f}")


def _rate(kafka: str, folder: Path, events: list[Message], workers: int) -> float:
    """Time the workers from when one transaction makes every event visible."""
    name = uuid4().hex
    stream = {"target": "class", "models": ["arf"], "shards": SHARDS}
    config = {"kafka": kafka, "group": name, "streams": {name: stream}}
    with ExitStack() as stack:
        log = stack.enter_context(closing(KafkaLog(kafka)))
        services = [stack.enter_context(start_service(folder, config)) for _ in range(workers)]
        until(lambda: all(service.is_ready() for service in services))
        writer = stack.enter_context(closing(log.writer(name)))
        writer.commit(
            {TopicPartition(f"{name}.events", n): events[n::SHARDS] for n in range(SHARDS)}
        )
        started = time.perf_counter()
        outputs = [TopicPartition(f"{name}.predictions", n) for n in range(SHARDS)]
        until(lambda: sum(span.end for span in log.spans(outputs).values()) >= len(events))
        return len(events) / (time.perf_counter() - started)
