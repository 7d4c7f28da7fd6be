"""`run`, `demo`, and the commands that read what they kept."""

import gzip
import json
import os
import pty
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from broker import free_port
from tests.support import HEADRACE, KINDS, headrace, headrace_json, rows, write_csv


def test_run_reports_and_keeps_nothing(data, tmp_path):
    done = headrace("run", data, "--target", "y", "--json")
    report = json.loads(done.stdout)
    assert (report["stream"], report["events"], report["columns"]) == ("parcels", 300, KINDS)
    assert list(report["models"])[-2:] == ["last-label", "majority"]
    assert report["answer"]["rolling"]["accuracy"] > 0.9
    assert "classification of y" in done.stderr and "Nothing was kept" in done.stderr
    assert list(tmp_path.iterdir()) == [data]


def test_both_logs_and_gzip_on_standard_input_give_the_same_predictions(data, kafka, name):
    options = ["--target", "y", "--label-delay", "5", "--name", name, "--predictions"]
    headrace("run", data, *options, "embedded.jsonl")
    Path("d.gz").write_bytes(gzip.compress(data.read_bytes()))
    with Path("d.gz").open() as piped:
        headrace("run", "-", *options, "kafka.jsonl", "--kafka", kafka, stdin=piped)
    assert Path("embedded.jsonl").read_text().count("\n") == 300
    assert Path("kafka.jsonl").read_text() == Path("embedded.jsonl").read_text()


def test_piped_output_is_plain_and_says_when_no_model_beats_a_baseline(tmp_path):
    chance = random.Random(0)
    runs = ({"x\x1b[2J": chance.random(), "y": "ab"[n // 20 % 2]} for n in range(300))
    done = headrace("run", write_csv(tmp_path / "d.csv", runs), "--target", "y", "--positive", "a")
    assert "of a caught" in done.stdout
    assert "No model beats the last-label baseline" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_a_terminal_gets_a_bar_a_table_and_curves(data):
    ours, theirs = pty.openpty()
    command = [HEADRACE, "run", data, "--target", "y", "--rate", "300"]
    screen = b""
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 65_536):
                screen += chunk
    shown = screen.decode()
    assert all(part in shown for part in ("rolling accuracy", "━━━━", "a second", "Best overall"))
    assert any("\u2801" <= char <= "\u28ff" for char in shown)


def test_demo_shows_the_three_named_models_on_both_tasks():
    reports = headrace_json("demo")
    shown = {(report["task"], model) for report in reports for model in report["models"]}
    for model in ("gaussian-nb", "multinomial-nb", "arf"):
        assert ("classification", model) in shown
    assert ("regression", "arf") in shown
    for model in ("naive_bayes:GaussianNB", "naive_bayes:MultinomialNB", "forest:ARFClassifier"):
        assert ("classification", f"river.{model}") in shown
    assert ("regression", "river.forest:ARFRegressor") in shown
    assert not any("set_aside" in report for report in reports)


def test_a_kept_stream_can_be_inspected_verified_and_used(data, tmp_path):
    unseen = write_csv(tmp_path / "unseen.csv", rows(50, seed=1))
    report = headrace_json(
        "run", data, "--target", "y", "--state", ".headrace", "--holdout", unseen
    )
    inspected = headrace_json("inspect", "parcels")
    assert inspected["learned"] == 300 and "gaussian-nb" in inspected["knowledge"]
    assert "huge" in headrace("inspect", "parcels").stdout
    assert "agrees: 300 events" in headrace("verify", "parcels").stdout

    write_csv(unseen, ({key: row[key] for key in KINDS} for row in rows(50, seed=1)))
    lines = headrace("predict", "parcels", unseen, "--explain", "2").stdout.splitlines()
    assert len(json.loads(lines[0])["why"]) == 2
    hits = sum(
        json.loads(line)["value"] == row["y"]
        for line, row in zip(lines, rows(50, seed=1), strict=True)
    )
    assert hits / 50 == report["answer"]["holdout"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run nowhere.csv --target y", "nowhere.csv"),
        ("run parcels.csv --target colur", "did you mean 'colour'"),
        ("run parcels.csv", "--target"),
        ("run --target y", "name a file"),
        ("run parcels.csv --target y nowhere.csv", "nowhere.csv"),
        ("run parcels.csv --target y --model arff", "did you mean 'arf'"),
        ("run parcels.csv --target y --windw 5", "--window"),
        ("run parcels.csv --target y --rate 0", "--rate must be above 0"),
        ("run parcels.csv --target y --predictions parcels.csv", "also being read"),
        ("run parcels.csv --target y --predictions no/where", "no/where"),
        ("run parcels.csv --target y --state parcels.csv", "parcels.csv"),
        ("replay parcels.csv --kafka localhost", "HOST:PORT"),
        ("replay parcels.csv --kafka 127.0.0.1:{port}", "cannot reach Kafka at 127.0.0.1"),
        ("serve", "headrace init"),
        ("inspect parcels", "nothing is kept"),
    ],
)
def test_a_mistake_gives_one_line_and_a_failure(data, arguments, words):
    command = [HEADRACE, *arguments.format(port=free_port()).split()]
    done = subprocess.run(command, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode and words in line and not done.stdout


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from headrace.cli.main import main; main(['--help']); print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "demo" in printed
    assert not {"river", "pandas", "numpy", "kafka"} & set(printed.split())


def test_run_prints_a_recurring_alert_once(tmp_path):
    flickering = (
        row | {"noise": 0.5 if n // 1_000 % 2 == 0 else None} for n, row in enumerate(rows(4_000))
    )
    data = write_csv(tmp_path / "d.csv", flickering)
    said = headrace("run", data, "--target", "y", "--model", "gaussian-nb").stderr
    assert said.count("has vanished") == 1 and "like these: 1." in said
