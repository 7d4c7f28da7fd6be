"""What a contender is given, and what it gives back."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from headrace.features.schema import Schema
from headrace.producers.options import ReadOptions

Example = tuple[dict[str, Any], Any]
_CHUNK_ROWS = 1_000


class Trial(NamedTuple):
    model: str
    rows: int
    file: Path
    reading: ReadOptions
    schema: Schema
    parsed: Path
    """The file's rows as JSON Lines: the features and the target, and nothing else."""
    kafka: str | None = None
    topic: str = ""
    """It holds the lines of `parsed`. Predictions go to the topic `answers`."""

    @property
    def answers(self) -> str:
        return f"{self.topic}.predictions"

    @property
    def classifies(self) -> bool:
        return self.schema.task == "classification"

    def events(self) -> list[bytes]:
        return self.parsed.read_bytes().splitlines()

    def chunks(self) -> Iterator[list[Example]]:
        """Hand out a few rows at a time, so that they do not swell a contender's memory."""
        with self.parsed.open() as lines:
            while rows := [json.loads(line) for line in islice(lines, _CHUNK_ROWS)]:
                yield [(row, row.pop(self.schema.target)) for row in rows]


class Timing(NamedTuple):
    score: float
    """Accuracy, or the mean absolute error."""
    seconds: float


class Throughput(NamedTuple):
    score: float
    events_per_second: float
    peak_mb: float


class Latency(NamedTuple):
    p50_ms: float
    p99_ms: float
