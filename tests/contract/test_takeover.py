"""A stream passes from owner to owner on either log, and nothing shows in what it publishes."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from headrace.errors import ConfigError, FencedError
from headrace.stream.log.protocol import Message, Retention, TopicPartition
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.recovery import read_states
from headrace.stream.store.snapshots import KEPT, read_index
from headrace.stream.store.verify import verify
from headrace.stream.topics import Shard
from tests.support import Driver, append, learn_waiting, published, rows, send, until

SETTINGS = Settings(target="y", models=("gaussian-nb",))
EVENTS = list(rows(300))


def uninterrupted(events):
    return Driver(models=SETTINGS.models).feed(events).published["predictions"]


@pytest.mark.parametrize("clean_stop", [True, False])
def test_each_owner_goes_on_where_the_last_left_off(log, name, clean_stop):
    for start in (0, 100, 200):
        send(log, name, EVENTS[start : start + 100])
        result = learn_waiting(log, name, SETTINGS, clean_stop)
    assert result["learned"] == 300
    assert published(log, f"{name}.predictions") == uninterrupted(EVENTS)
    verdict = verify(log, Shard(name))
    assert verdict.difference is None and verdict.events >= 200


def test_a_zombie_publishes_nothing(log, name):
    [shard] = prepare(log, name, SETTINGS)
    with closing(StreamTask(log, shard, SETTINGS)) as zombie:
        send(log, name, EVENTS)
        learn_waiting(log, name, SETTINGS)
        with pytest.raises(FencedError):
            until(lambda: zombie.process_batch(0.1))
    assert published(log, f"{name}.predictions") == uninterrupted(EVENTS)


def test_reading_a_stream_does_not_fence_its_owner(log, name):
    [shard] = prepare(log, name, SETTINGS)
    with closing(StreamTask(log, shard, SETTINGS)) as task:
        for count in (1, 2):
            send(log, name, EVENTS[:1])
            until(lambda: task.process_batch(0.1))
            until(lambda count=count: read_states(log, name)[0].counts.learned == count)


def test_a_damaged_newest_snapshot_falls_back_to_the_one_before(log, name, caplog):
    send(log, name, EVENTS[:100])
    learn_waiting(log, name, SETTINGS)
    send(log, name, EVENTS[100:200])
    learn_waiting(log, name, SETTINGS, clean_stop=False)
    append(log, f"{name}.snapshots", [b"half a snapsh"])
    send(log, name, EVENTS[200:])
    learn_waiting(log, name, SETTINGS)
    assert "newest snapshot is damaged" in caplog.text
    assert published(log, f"{name}.predictions") == uninterrupted(EVENTS)


def test_old_snapshots_journal_and_learned_events_are_trimmed_but_no_unlearned_event(log, name):
    settings = replace(SETTINGS, retention_mb=0.001)
    for start in range(0, 250, 50):
        send(log, name, EVENTS[start : start + 50])
        learn_waiting(log, name, settings)
    send(log, name, EVENTS[250:])
    assert len(read_index(log, Shard(name), settled=True).intact) == KEPT
    assert verify(log, Shard(name)).after_event == 150
    assert 50 <= len(published(log, f"{name}.events")) < 60
    assert learn_waiting(log, name, settings)["lost"] == 0
    assert published(log, f"{name}.predictions") == uninterrupted(EVENTS)


def test_events_removed_before_they_were_read_are_counted_loudly(log, name, caplog):
    orders = TopicPartition(f"{name}-orders")
    settings = replace(SETTINGS, topics=(orders.topic,))
    log.create({orders.topic: Retention.RECENT}, 1)
    append(log, orders.topic, EVENTS[:100])
    learn_waiting(log, name, settings)
    log.trim(orders, append(log, orders.topic, EVENTS[100:])[orders] - 50)
    result = learn_waiting(log, name, settings)
    assert (result["learned"], result["lost"]) == (150, 150)
    assert "150 records" in caplog.text
    assert [alert["kind"] for alert in published(log, f"{name}.alerts")] == ["lost"]


def test_verify_names_a_record_that_the_journal_does_not_give(log, name):
    send(log, name, EVENTS[:100])
    learn_waiting(log, name, SETTINGS)
    with closing(log.writer("forger")) as writer:
        writer.commit({TopicPartition(f"{name}.predictions"): [Message(b'{"id":"forged"}')]})
    assert "is not in the journal" in until(lambda: verify(log, Shard(name)).difference)
    send(log, name, EVENTS[100:])
    learn_waiting(log, name, SETTINGS)
    difference = verify(log, Shard(name)).difference
    assert "forged" in difference and '"id":"101"' in difference


def test_a_refused_change_leaves_the_stream_as_it_was(log, name):
    send(log, name, EVENTS[:100])
    learn_waiting(log, name, SETTINGS, clean_stop=False)
    with pytest.raises(ConfigError, match="the target from 'y' to 'colour'"):
        learn_waiting(log, name, replace(SETTINGS, target="colour"))
    send(log, name, EVENTS[100:])
    learn_waiting(log, name, SETTINGS)
    assert published(log, f"{name}.predictions") == uninterrupted(EVENTS)
