"""Predict and durable learn against an empty route of the same server. Needs `wrk`."""

import json
import subprocess
from pathlib import Path
from statistics import median

from benchmarks.common import REPEATS, print_header, print_row, real_kafka, scratch
from headrace.client import Client
from tests.service.running import start_service

CONNECTIONS, SECONDS = 32, 5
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


def main(data: Path) -> None:
    lines = (data / "text/SMSSpamCollection.tsv").read_text(encoding="utf-8").split("\n")[:-1]
    pairs = [line.split("\t", 1) for line in lines]
    learn = [{"features": {"message": message}, "label": label} for label, message in pairs]
    loads = {
        "/healthz": [""],
        "/streams/sms/predict": [json.dumps({"features": body["features"]}) for body in learn],
        "/streams/sms/learn": list(map(json.dumps, learn)),
    }
    print_header("Log", "Route", "Requests a second", "Ratio", "p50 ms", "p99 ms")
    with scratch() as folder:
        _measure(folder, {}, learn, loads)
        with real_kafka() as kafka:
            _measure(folder, {"kafka": kafka}, learn, loads)


def _measure(
    folder: Path, where: dict[str, str], learn: list[dict], loads: dict[str, list[str]]
) -> None:
    with start_service(folder, where | {"streams": {"sms": _STREAM}}) as service:
        with Client(service.url) as client:
            for start in range(0, len(learn), 1_000):
                client.batch("sms", "learn", learn[start : start + 1_000])
        rounds = [
            {route: _load(folder, service.url + route, bodies) for route, bodies in loads.items()}
            for _ in range(REPEATS)
        ]
    for route in loads:
        rate, p50, p99 = map(median, zip(*(each[route] for each in rounds), strict=True))
        ratio = median(each[route][0] / each["/healthz"][0] for each in rounds)
        cells = (f"{rate:,.0f}", f"{ratio:.2f}", f"{p50:.1f}", f"{p99:.1f}")
        print_row("Kafka" if where else "embedded", f"`{route}`", *cells)


def _load(folder: Path, url: str, bodies: list[str]) -> list[float]:
    (folder / "load.lua").write_text(_SCRIPT)
    (folder / "bodies").write_text("\n".join(bodies) + "\n")
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}", "-s", "load.lua", url, "bodies"]
    *figures, errors = (
        subprocess.check_output(command, cwd=folder, text=True).split("\n")[-1].split()
    )
    assert errors == "0", f"{errors} requests to {url} failed"
    return list(map(float, figures))
