"""Stored states that every release must open. Run as a script, it adds one for today's format."""

import json
import lzma
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from headrace.stream.core.kept import KeptModels
from headrace.stream.core.report import report
from headrace.stream.log.embedded import FILE_NAME, EmbeddedLog
from headrace.stream.settings import Settings
from headrace.stream.store.frames import FORMAT
from headrace.stream.store.recovery import read_states
from tests import needs
from tests.producers.test_replay import replay
from tests.support import append, learn_waiting, rows, send, write_csv

FIXTURES = needs.ROOT / "tests" / "fixtures"
STREAMS = {
    "classification": Settings(target="y", id="key", positive="big", window=50),
    "regression": Settings(target="y", id="key", window=50),
}


def knowledge(log, stream):
    states = read_states(log, stream)
    models, result = KeptModels(states), report(states)
    guesses = [
        {
            name: vote.proba["big"] if vote.proba and "big" in vote.proba else vote.value
            for name, vote in models.predict(row).models.items()
        }
        for row in rows(10, stream, seed=9)
    ]
    counts = {
        name: result[name] for name in ("events", "learned", "rejected", "pending", "early_labels")
    }
    return {"counts": counts, "guesses": guesses}


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_stored_state_opens_whole_and_goes_on(tmp_path, format, stream):
    (tmp_path / FILE_NAME).write_bytes(
        lzma.decompress((FIXTURES / f"format-{format}.db.xz").read_bytes())
    )
    expected = json.loads((FIXTURES / f"format-{format}.json").read_text())[stream]
    with closing(EmbeddedLog(tmp_path)) as log:
        found = knowledge(log, stream)
        assert found["counts"] == expected["counts"]
        assert found["guesses"] == [pytest.approx(each, rel=1e-6) for each in expected["guesses"]]

        assert replay(log, stream, write_csv(tmp_path / "rows.csv", rows(210, stream))).sent == 10
        [row] = rows(1, stream)
        send(log, stream, [row | {"key": "known"}, row | {"key": "early", "y": None}])
        append(log, f"{stream}.labels", [{"id": "waiting", "label": row["y"]}])
        result = learn_waiting(log, stream, STREAMS[stream])
    assert result["learned"] == expected["counts"]["learned"] + 12
    assert (result["duplicates"], result["pending"], result["early_labels"]) == (1, 0, 0)


def write_fixture(folder):
    """A snapshot with every kind of state in it, then a journal tail as a crash would leave."""
    with closing(EmbeddedLog(folder)) as log:
        for stream, settings in STREAMS.items():
            [row] = rows(1, stream)
            replay(log, stream, write_csv(folder / "rows.csv", rows(190, stream)))
            send(log, stream, [row | {"key": "known"}, {"key": "waiting", "size": 1}, b"broken"])
            append(log, f"{stream}.labels", [{"id": "early", "label": row["y"]}])
            learn_waiting(log, stream, settings)
            replay(log, stream, write_csv(folder / "rows.csv", rows(200, stream)), label_delay=2)
            learn_waiting(log, stream, settings, clean_stop=False)
        expected = {stream: knowledge(log, stream) for stream in STREAMS}
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        db.execute("VACUUM")
    with (FIXTURES / f"format-{FORMAT}.db.xz").open("xb") as file:
        file.write(lzma.compress((folder / FILE_NAME).read_bytes()))
    (FIXTURES / f"format-{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_fixture(Path(scratch))
