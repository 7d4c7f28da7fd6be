"""The same rows as a file, a topic, HTTP requests and a frame give the same stream."""

from contextlib import closing
from random import Random

import pandas as pd
import pytest
from msgspec import to_builtins

import headrace
from headrace.cli.app import run_command
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.processor.predictor import Predictor
from headrace.stream.settings import Settings
from headrace.stream.store.recovery import read_states
from tests.service.running import start_service
from tests.stored.fixtures import roughly
from tests.support import learn_waiting, send, write_csv

SEEDS = range(6)
ROWS = 240
WORDS = ["red", "green", "blue", "box", "parcel", "heavy", "light", "wide", "slim", "the", "a"]
COLUMNS = {
    "size": ("number", lambda r, n: round(r.gauss(10, 3), 2)),
    "amount": ("number", lambda r, n: "NA" if n % 9 == 0 else str(round(r.random() * 90, 2))),
    "price": ("number", lambda r, n: f"${r.randrange(900, 3000):,}.50"),
    "rate": ("number", lambda r, n: f"{r.randrange(30)},{r.randrange(1, 10)} %"),
    "step": ("number", lambda r, n: n % 12),
    "member": ("category", lambda r, n: r.choice(["TRUE", "False", True, False])),
    "zip": ("category", lambda r, n: r.choice([10001, 94103, 60601])),
    "branch": ("category", lambda r, n: ["101", "102", "007"][n % 2 if n < 15 else n % 3]),
    "merchant_id": ("category", lambda r, n: 7919 * (n if n < 25 else r.randrange(25)) % 1009),
    "town": ("category", lambda r, n: r.choice(["York", "YORK", "york ", "Leeds", "LEEDS", "?"])),
    "region": ("category", lambda r, n: ["NA", "EU", "APAC"][n % 3]),
    "severity": ("category", lambda r, n: "None" if n < 3 else r.choice(["None", "Mild"])),
    "txn.ts": ("time", lambda r, n: 1_706_659_200_000 + n * 7_654_321),
    "day": ("time", lambda r, n: f"{n % 28 + 1:02}/{n // 28 + 1:02}/2024"),
    "note": ("text", lambda r, n: " ".join(r.choices(WORDS, k=6 if n else 1))),
    "token": ("id", lambda r, n: f"k{r.getrandbits(40):x}"),
}
LABELS = [
    lambda r, n: r.choice(["up", "Down", "DOWN"]),
    lambda r, n: "NA" if n == 0 else round(r.gauss(300, 40), 2),
    lambda r, n: r.choice(["+1", "1", "-1"]),
    lambda r, n: r.choice(["TRUE", True, "False", False]) if n > 1 else n > 0,
    lambda r, n: f"${r.randrange(5_000):,}.25",
    lambda r, n: r.randrange(3 if n < 30 else 90),
]


def table(seed):
    """Every column is in a third of the tables."""
    names = list(COLUMNS)
    Random(seed // 3).shuffle(names)
    chance, names = Random(seed), names[seed % 3 :: 3]
    makers = {name: COLUMNS[name][1] for name in names} | {"y": LABELS[seed]}
    rows = [{name: make(chance, n) for name, make in makers.items()} for n in range(ROWS + 5)]
    return {name: COLUMNS[name][0] for name in names}, rows[:ROWS], rows[ROWS:]


def features(row):
    return {name: value for name, value in row.items() if name != "y"}


def stored(folder, stream, probes):
    with closing(EmbeddedLog(folder)) as log:
        predictor = Predictor(read_states(log, stream))
    answers = [predictor.predict(features(row)).models for row in probes]
    return predictor.schema.columns, to_builtins(answers)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    streams = {f"s{seed}": {"target": "y"} for seed in SEEDS}
    with start_service(folder, {"state": str(folder), "streams": streams}) as running:
        yield running


@pytest.mark.xdist_group("ways in")
@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_in_gives_the_same_kinds_and_predictions(seed, service, tmp_path):
    kinds, rows, probes = table(seed)
    path = write_csv(tmp_path / "rows.csv", rows)
    run_command(["run", str(path), "--target", "y", "--name", "file", "--state", str(tmp_path)])
    from_file, expected = stored(tmp_path, "file", probes)
    assert from_file == kinds
    assert len({str(answer["linear"]) for answer in expected}) > 1

    with closing(EmbeddedLog(tmp_path)) as log:
        send(log, "topic", rows)
        assert learn_waiting(log, "topic", Settings(target="y"))["rejected"] == 0
    assert stored(tmp_path, "topic", probes) == (kinds, expected)

    bodies = [{"features": features(row), "label": row["y"]} for row in rows]
    service.post(f"s{seed}/learn", bodies).raise_for_status()
    answers = service.post(f"s{seed}/predict", [{"features": features(row)} for row in probes])
    assert service.report(f"s{seed}")["columns"] == kinds
    assert [answer["models"] for answer in answers.json()] == expected

    result = headrace.learn(pd.DataFrame(rows), "y")
    assert result.report["columns"] == kinds
    for name in result.report["ranking"]:
        model = result.estimator(name)
        values = [model.predict_one(features(row)) for row in probes]
        assert values == roughly([answer[name]["value"] for answer in expected])
