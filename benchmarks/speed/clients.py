"""`headrace run` on Kafka with each client, against the embedded log."""

import os
from functools import partial
from statistics import median
from unittest.mock import patch

import pandas as pd

from benchmarks.common import Options, take_turns
from benchmarks.page import ratio, score, table
from benchmarks.speed.contenders import Result, headrace_run
from benchmarks.speed.streams import Stream, read_stream
from benchmarks.speed.throughput import WARM_UP_ROWS

PASSES = 4
"""So that creating topics and connecting count for little."""


def compare_clients(kafka: str, options: Options) -> str:
    once = read_stream("elec2")
    features, labels = (pd.concat([part] * PASSES, ignore_index=True) for part in once[:2])
    stream = Stream(features, labels).head(options.rows)
    ways = {
        "Embedded": partial(headrace_run, "fast-forest", {}),
        "Kafka, kafka-python": partial(_on_kafka, kafka, "kafka-python"),
        "Kafka, confluent-kafka": partial(_on_kafka, kafka, "confluent"),
    }
    for way in ways.values():
        way(stream.head(WARM_UP_ROWS))
    results = take_turns({log: partial(way, stream) for log, way in ways.items()}, options.repeats)
    embedded = [each.events_per_second for each in results["Embedded"]]
    rows = []
    for log, rounds in results.items():
        accuracies, rates = zip(*rounds, strict=True)
        speed = [f"{median(rates):,.0f}", ratio(rates, embedded) if rows else ""]
        rows.append([log, score(median(accuracies), classifies=True), *speed])
    return table(
        ["Log", "Accuracy", "Events a second", "Ratio"],
        rows,
        f"Each client: all of `headrace run`, with `fast-forest` on elec2 {PASSES} times over.",
    )


def _on_kafka(kafka: str, client: str, stream: Stream) -> Result:
    with patch.dict(os.environ, HEADRACE_KAFKA_CLIENT=client):
        return headrace_run("fast-forest", {}, stream, kafka)
