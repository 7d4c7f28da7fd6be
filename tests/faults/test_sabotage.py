"""The guards that `make faults` can take out, and that no other test takes out."""

from contextlib import closing

from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.log.protocol import Message, Retention, TopicPartition
from headrace.stream.processor.records import Input
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.recovery import read_states
from tests.faults.sabotage import GUARDS
from tests.support import encoded, raw, rows


def test_without_fencing_a_former_writer_still_commits(cluster, name, monkeypatch):
    GUARDS["fencing"](monkeypatch.setattr)
    cluster.create({name: Retention.RECENT}, 1)
    with closing(cluster.writer(name)) as former, closing(cluster.writer(name)):
        former.commit({TopicPartition(name): [Message(b"zombie")]})
    assert raw(cluster, name) == [b"zombie"]


def test_without_the_journal_recovery_stops_at_the_snapshot(tmp_path, monkeypatch):
    settings = Settings(target="y", models=("gaussian-nb",), snapshot_seconds=3_600)
    with closing(EmbeddedLog(tmp_path)) as log:
        [shard] = prepare(log, "s", settings)
        with closing(StreamTask(log, shard, settings)) as task:
            task.submit([Input("event", encoded(row)) for row in rows(5)])
        assert read_states(log, "s")[0].counts.events == 5
        GUARDS["journal"](monkeypatch.setattr)
        assert read_states(log, "s")[0].counts.events == 0
