"""Getting a case's rows ready: as a file, parsed, and in a topic."""

import json
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from uuid import uuid4

from kafka import KafkaAdminClient, KafkaProducer

from benchmarks.speed.cases import HOUSES, Case
from benchmarks.speed.trial import Trial
from headrace.features.schema import FEATURE_KINDS
from headrace.producers.dataset import open_dataset


def new_trial(case: Case, data: Path, scratch: Path, limit: int | None) -> Trial:
    """Copy at most `limit` rows, and parse them as headrace does."""
    stream, folder = case.stream, Path(mkdtemp(dir=scratch))
    file, parsed = folder / Path(stream.file).name, folder / "parsed.jsonl"
    with (data / stream.file).open("rb") as whole:
        # Its published figures are for the rows with no empty cell.
        lines = (line for line in whole if stream != HOUSES or b",," not in line)
        rows = min(filter(None, (case.rows, limit)), default=None)
        file.write_bytes(b"".join(islice(lines, rows and rows + stream.header_lines)))

    dataset = open_dataset([str(file)], stream.reading)
    schema = dataset.schema
    used = {
        schema.target,
        *(name for name, kind in schema.columns.items() if kind in FEATURE_KINDS),
    }
    events = [
        json.dumps({name: cell for name, cell in row.fields.items() if name in used}) + "\n"
        for chunk in dataset.sources[0].chunks()
        for row in chunk
    ]
    parsed.write_text("".join(events))
    return Trial(case.model, len(events), file, stream.reading, schema, parsed)


def with_topics(trial: Trial, kafka: str, events: list[bytes]) -> Trial:
    """Make new topics for a trial, and put these events in the first."""
    trial = trial._replace(kafka=kafka, topic=f"speed-{uuid4().hex}")
    with closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin:
        topics = {topic: {"num_partitions": 1} for topic in (trial.topic, trial.answers)}
        admin.create_topics(topics, wait_for_metadata=True)
    with closing(KafkaProducer(bootstrap_servers=kafka)) as producer:
        for sent in [producer.send(trial.topic, event) for event in events]:
            sent.get(timeout=60)
    return trial
