"""Predict and durable learn against an empty route of the same server. Needs `wrk`."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from uuid import uuid4

from benchmarks.common import Options, real_kafka, scratch, take_turns
from benchmarks.page import ratio, table
from headrace.client import Client
from tests.needs import DATA
from tests.service.running import start_service

CONNECTIONS, SECONDS = 32, 3
_STREAM = {"target": "label", "columns": {"message": "text"}, "models": ["multinomial-nb"]}
_SCRIPT = """
local requests, sent = {}, 0
function init(args)
  for body in io.lines(args[1]) do
    requests[#requests + 1] = wrk.format(#body > 0 and "POST" or "GET", nil, nil, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary, latency)
  io.write(string.format("\\n%f %f %f %d", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, summary.errors.status))
end
"""


def measure(options: Options) -> Iterator[str]:
    lines = (DATA / "text/SMSSpamCollection.tsv").read_text(encoding="utf-8").split("\n")[:-1]
    pairs = [line.split("\t", 1) for line in lines[: options.rows]]
    examples = [{"features": {"message": message}, "label": label} for label, message in pairs]
    rows = list(_routes(None, examples, options))
    with real_kafka(options.kafka) as kafka:
        rows += _routes(kafka, examples, options)
    yield table(["Log", "Route", "Requests a second", "Ratio", "p50 ms", "p99 ms"], rows)


def _routes(kafka: str | None, examples: list[dict], options: Options) -> Iterator[list[str]]:
    name = uuid4().hex
    questions = [json.dumps({"features": each["features"]}) for each in examples]
    routes = {
        "`/healthz`": ("/healthz", [""]),
        "predict": (f"/streams/{name}/predict", questions),
        "learn": (f"/streams/{name}/learn", list(map(json.dumps, examples))),
    }
    config = {"kafka": kafka, "group": name, "streams": {name: _STREAM}}
    with scratch() as folder, start_service(folder, config) as service:
        with Client(service.url) as client:
            for start in range(0, len(examples), 1_000):
                client.batch(name, "learn", examples[start : start + 1_000])
        loads = {
            route: partial(_load, folder, service.url + path, bodies)
            for route, (path, bodies) in routes.items()
        }
        results = take_turns(loads, options.repeats)
    empty = [rate for rate, _, _ in results["`/healthz`"]]
    for route, rounds in results.items():
        rates, p50, p99 = zip(*rounds, strict=True)
        speed = [f"{median(rates):,.0f}", "" if route == "`/healthz`" else ratio(rates, empty)]
        latency = [f"{median(p50):.1f}", f"{median(p99):.1f}"]
        yield ["Kafka" if kafka else "embedded", route, *speed, *latency]


def _load(folder: Path, url: str, bodies: list[str]) -> list[float]:
    (folder / "load.lua").write_text(_SCRIPT)
    (folder / "bodies").write_text("\n".join(bodies) + "\n")
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "-s", "load.lua", url, "bodies"]
    *figures, errors = (
        subprocess.check_output(command, cwd=folder, text=True).split("\n")[-1].split()
    )
    assert errors == "0", f"{errors} requests to {url} failed"
    return list(map(float, figures))
