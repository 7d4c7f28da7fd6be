"""Large rows, rotated files and copies are replayed whole, and once."""

import shutil

import pytest

from headrace.errors import SourceError
from headrace.producers.options import ReadOptions
from headrace.stream.log.protocol import TopicPartition
from headrace.stream.log.scan import scan
from tests.producers.reading import Read, save
from tests.producers.test_replay import ROWS, SETTINGS, replay, start
from tests.support import learn_waiting, raw, write_csv


def test_a_commit_of_large_rows_is_bounded_in_bytes(embedded, tmp_path):
    path = write_csv(tmp_path / "s.csv", [row | {"note": "a b " * 100_000} for row in ROWS[:50]])
    sender = start(embedded, "s", path, reading=ReadOptions(target="y", shuffle=True))
    assert sorted({sender.sent for _ in sender.steps()} - {0}) == [20, 40, 50]


def test_a_huge_id_is_rejected_in_a_record_that_a_broker_would_take(embedded, tmp_path):
    ids = ["x" * 600_000, *range(9)]
    path = write_csv(tmp_path / "s.csv", [{"k": id} | ROWS[n] for n, id in enumerate(ids)])
    replay(embedded, "s", path, reading=ReadOptions(target="y", id="k"))
    _, record = next(scan(embedded, TopicPartition("s.events")))
    assert len(record.value + record.key + b"".join(dict(record.headers).values())) < 1_000_000
    report = learn_waiting(embedded, "s", SETTINGS)
    assert (report["learned"], report["rejected"]) == (9, 1)


def test_rows_that_a_copy_has_sent_are_not_sent_by_the_original(embedded, tmp_path):
    original = write_csv(tmp_path / "s.csv", ROWS[:100])
    replay(embedded, "s", original)
    write_csv(original, ROWS[100:], append=True)
    (tmp_path / "copy").mkdir()
    replay(embedded, "s", shutil.copy(original, tmp_path / "copy"))
    replay(embedded, "s", original)
    assert len(raw(embedded, "s.events")) == 120


def test_a_rotated_file_is_followed_to_its_end(tmp_path):
    path = save(tmp_path, "n,t\n1,a\n2,b\n")
    chunks = Read(path).dataset.sources[0].chunks(follow=True)
    while next(chunks):
        pass
    with path.open("a") as file:
        file.write("3,c\n")
    path.rename(tmp_path / "data.csv.1")
    save(tmp_path, "n,t\n")
    assert [row.fields["t"] for row in next(chunks)] == ["c"]
    with pytest.raises(SourceError, match="truncated or replaced"):
        next(chunks)
