"""`init`, `serve` and `replay` together, and `kcat` in place of `replay`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests import needs
from tests.support import (
    headrace,
    headrace_json,
    options_for,
    published,
    rows,
    running,
    until,
    write_csv,
)

pytestmark = pytest.mark.long


def test_a_service_learns_replays_and_resumes_after_a_stop(data, where, log, name):
    headrace("run", write_csv(Path("all.csv"), rows(400)), "--target", "y", "--predictions", "all")
    headrace("init", data, "--target", "y", "--name", name, *options_for(where))
    for count in (300, 400):
        write_csv(data, rows(count))
        with running("serve", "--port", "0") as service:
            headrace("replay", data, "--name", name, *options_for(where))
            until(lambda: log.partitions(f"{name}.journal"))
            until(lambda count=count: len(published(log, f"{name}.predictions")) == count)
            service.terminate()
            assert service.wait() == 0
    expected = list(map(json.loads, Path("all").read_text().splitlines()))
    assert published(log, f"{name}.predictions") == expected


def test_init_adds_a_stream_but_overwrites_none(data):
    advice = headrace("init", data, "--target", "y", "--na=-1").stdout
    assert "replay" in advice and "--target=y --na=-1" in advice
    first = Path("headrace.toml").read_text()
    assert "already has" in headrace("init", data, "--target", "size", status=1).stderr
    headrace("init", data, "--target", "size", "--name", "sizes")
    assert Path("headrace.toml").read_text().startswith(first + "\n[streams.sizes]")


def test_kcat_writes_events_and_labels_and_reads_predictions_and_metrics(kafka, name):
    def kcat(*arguments, records=None):
        lines = records and "".join(json.dumps(record) + "\n" for record in records)
        command = [needs.program("kcat"), "-b", kafka, "-q", *arguments]
        done = subprocess.run(command, input=lines or "", capture_output=True, text=True)
        return done.stdout

    def read(topic):
        return list(map(json.loads, kcat("-C", "-e", "-t", f"{name}.{topic}").splitlines()))

    Path("headrace.toml").write_text(f'kafka = "{kafka}"\n[streams.{name}]\ntarget = "y"\n')
    with running("serve", "--port", "0") as service:
        until(lambda: f"{name}.journal" in kcat("-L"))
        kcat("-P", "-t", f"{name}.events", records=[*rows(99), {"id": "late", "size": 30}])
        kcat("-P", "-t", f"{name}.labels", records=[{"id": "late", "label": "big"}])
        latest = until(lambda: [each for each in read("metrics") if each["learned"] == 100])
        service.terminate()
        service.wait()
    assert read("predictions")[-1]["id"] == "late"
    report = headrace_json("inspect", name, "--kafka", kafka)
    assert {each["model"]: each["total"] for each in latest}["arf"] == report["models"]["arf"][
        "total"
    ]
