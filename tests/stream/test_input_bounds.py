"""Batches and retention are bounded in bytes, and ids in headers are whole."""

import random
from contextlib import closing

import pytest
from msgspec.structs import replace

from headrace.stream.log.protocol import Message, TopicPartition
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.settings import Settings
from headrace.stream.topics import create_inputs
from tests.support import encoded, learn_waiting, raw, rows, send, until

SETTINGS = Settings(target="y", models=("gaussian-nb",), ignore=("pad",))


def padded(count, size):
    return [event | {"pad": "x" * size} for event in rows(count)]


def test_a_batch_of_large_records_is_cut_by_its_bytes(log, name):
    send(log, name, padded(24, 800_000))
    [shard] = prepare(log, name, SETTINGS)
    sizes = []
    while sum(sizes) < 24:
        # A new owner each time shows that the positions were cut with the batch.
        with closing(StreamTask(log, shard, SETTINGS)) as task:
            sizes.append(len(until(lambda task=task: task.process_batch(0.1))))
    assert sum(sizes) == 24 and max(sizes) <= 20


@pytest.mark.parametrize("seed", range(3))
def test_what_is_kept_of_learned_events_is_near_the_setting_whatever_their_sizes(embedded, seed):
    chance, settings = random.Random(seed), replace(SETTINGS, retention_mb=0.1)
    for count, size in [(40, 3_000), *chance.choices([(1, 3_000), (30, 3_000), (150, 0)], k=6)]:
        send(embedded, "s", padded(count, size))
        learn_waiting(embedded, "s", settings)
        assert 90_000 < sum(map(len, raw(embedded, "s.events"))) <= 100_000


@pytest.mark.parametrize(
    ("header", "values", "learned"),
    [
        ("headrace.id", [("語" * 900 + end).encode() for end in "ab"], 2),
        ("headrace.id", [b"a\xfe", b"a\xff"], 0),
        ("headrace.ref", [b"r" * 5_000 + end for end in (b"a", b"b")], 0),
        ("headrace.op", [b"forget", b"lable"], 0),
    ],
)
def test_a_header_is_taken_whole_or_its_record_is_rejected(embedded, header, values, learned):
    create_inputs(embedded, "s", 1)
    messages = [
        Message(encoded(event), None, [("headrace.origin", b"here"), (header, value)])
        for event, value in zip(rows(2), values, strict=True)
    ]
    with closing(embedded.writer("w")) as writer:
        writer.commit({TopicPartition("s.events"): messages})
    result = learn_waiting(embedded, "s", SETTINGS)
    assert (result["learned"], result["rejected"]) == (learned, 2 - learned)
