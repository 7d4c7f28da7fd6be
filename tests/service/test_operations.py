"""Tokens, logs, Prometheus, crashes and several workers."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count

import httpx
import pytest

from broker import free_port
from headrace.client import Client, ServiceError
from tests import needs
from tests.service.running import PARCELS, learn_bodies, start_service
from tests.support import headrace, options_for, published, rows, running, until, write_csv

TOKEN = "a-secret-for-this-test"


def test_another_address_needs_a_token(tmp_path, monkeypatch):
    monkeypatch.delenv("HEADRACE_TOKEN", raising=False)
    (tmp_path / "headrace.toml").write_text('[streams.s]\ntarget = "y"')
    assert "HEADRACE_TOKEN" in headrace("serve", "--host", "0.0.0.0", cwd=tmp_path, status=1).stderr


def test_a_token_guards_the_data_and_a_real_prometheus_scrapes_with_it(tmp_path):
    config = {"streams": {"parcels": PARCELS | {"max_pending": 1}}}
    with start_service(tmp_path, config, "--log-format", "json", token=TOKEN) as service:
        for path, status in [("/streams", 401), ("/metrics", 401), ("/", 200), ("/healthz", 200)]:
            assert (
                service.http.get(path, headers={"Authorization": "Bearer no"}).status_code == status
            )
        with Client(service.url, TOKEN) as client:
            client.batch("parcels", "learn", learn_bodies(rows(50)))
            client.batch("parcels", "predict", [{"features": {}, "id": n} for n in range(2)])
            accuracy = client.report("parcels")["models"]["linear"]["rolling"]["accuracy"]

        exposition = service.http.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text
        lint = [needs.program("promtool"), "check", "metrics"]
        subprocess.run(lint, input=exposition, text=True, check=True)
        scraped = scrape(tmp_path, service.url.removeprefix("http://"))

    assert scraped["headrace_learned_total", None, None] == 50
    assert scraped["headrace_accuracy", "linear", "rolling"] == accuracy
    assert scraped["headrace_state_bytes", None, None] > 0
    assert (
        scraped["headrace_lag_records", None, None]
        == scraped["headrace_rejected_total", None, None]
        == 0
    )
    assert scraped["headrace_http_request_duration_seconds_count", None, None] == 1
    entries = [json.loads(line) for line in service.output.read_text().splitlines()]
    assert entries[-1]["alert"]["kind"] == "expired"
    assert TOKEN not in service.output.read_text()


def scrape(folder, target):
    job = {
        "job_name": "headrace",
        "scrape_interval": "1s",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [target]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    options = [
        f"--web.listen-address={address}",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
    ]

    def series():
        with suppress(httpx.TransportError, ValueError):
            query = {"query": '{__name__=~"headrace_.*"}'}
            found = httpx.get(f"http://{address}/api/v1/query", params=query, trust_env=False)
            return found.json()["data"]["result"]

    with subprocess.Popen([needs.program("prometheus"), *options], cwd=folder) as prometheus:
        try:
            return {
                tuple(map(each["metric"].get, ("__name__", "model", "span"))): float(
                    each["value"][1]
                )
                for each in until(series)
            }
        finally:
            prometheus.kill()


@pytest.mark.long
def test_a_kill_under_load_loses_no_request_that_got_a_200(tmp_path, where, log, name):
    config = where | {"group": name, "session_seconds": 6, "streams": {name: PARCELS}}
    acknowledged, sent, ids = [], [], count()

    def hammer(url):
        with Client(url) as client, suppress(ServiceError):
            for body in learn_bodies(rows(5_000)):
                sent.append(body := body | {"id": next(ids)})
                client.learn(name, **body)
                acknowledged.append(body)

    with start_service(tmp_path, config) as service, ThreadPoolExecutor(8) as pool:
        for _ in range(8):
            pool.submit(hammer, service.url)
        until(lambda: len(acknowledged) > 300)
        service.process.kill()

    with start_service(tmp_path, config) as service, Client(service.url) as client:
        assert {answer["status"] for answer in client.batch(name, "learn", acknowledged)} == {
            "duplicate"
        }
        client.batch(name, "learn", sent)
        assert client.report(name)["learned"] == len(sent) > len(acknowledged)
    assert sorted(int(each["id"]) for each in published(log, f"{name}.predictions")) == list(
        range(len(sent))
    )


def test_any_worker_answers_for_any_stream_and_shard(tmp_path, where, name):
    streams = {name: PARCELS, f"{name}x": PARCELS | {"shards": 2}}
    with ExitStack() as stack:
        config = where | {"group": name, "streams": streams}
        workers = [
            stack.enter_context(start_service(tmp_path, config, token=TOKEN)) for _ in range(2)
        ]
        clients = [stack.enter_context(Client(worker.url, TOKEN)) for worker in workers]
        for stream in streams:
            for n, client in enumerate(clients):
                bodies = learn_bodies(rows(40, seed=n), prefix=f"w{n}-")
                until(lambda: patiently(client.batch, stream, "learn", bodies))  # noqa: B023
            assert clients[0].label(stream, "w1-3", "other")["status"] == "corrected"
            reports = [client.report(stream) for client in clients]
            assert reports[0] == reports[1] and reports[0]["learned"] == 80
            answers = [
                client.predict(stream, {"note": "a huge heavy parcel"}) for client in clients
            ]
            assert answers[0] == answers[1] and answers[0]["value"] == "big"
            for worker in workers:
                view = worker.http.get(
                    f"/streams/{stream}/dashboard", headers={"Authorization": f"Bearer {TOKEN}"}
                )
                assert view.json()["live"]["lag"] == 0
        assert all(shard["learned"] > 20 for shard in reports[0]["shards"])


def patiently(call, *arguments):
    with suppress(ServiceError):
        return call(*arguments)


def test_requests_are_served_while_a_replay_is_learned(tmp_path):
    data = write_csv(tmp_path / "parcels.csv", rows(30_000))
    headrace("replay", data, "--target", "y", *options_for({"state": tmp_path / ".headrace"}))
    with start_service(tmp_path, {"streams": {"parcels": PARCELS}}) as service:
        assert service.post("parcels/learn", {"features": {}, "label": "big"}).is_success
        assert service.post("parcels/predict", {"features": {}}).is_success
        assert 0 < service.report("parcels")["learned"] < 30_000


@pytest.mark.xdist_group("outage")
def test_readiness_follows_the_broker(tmp_path, new_broker):
    broker = new_broker()
    broker.start()
    config = {"kafka": broker.address, "session_seconds": 3, "streams": {"parcels": PARCELS}}
    with start_service(tmp_path, config) as service:
        service.post("parcels/learn", learn_bodies(rows(10))).raise_for_status()
        broker.kill()
        until(lambda: not service.is_ready())
        assert service.http.get("/healthz").is_success
        broker.start()
        until(lambda: service.post("parcels/learn", learn_bodies(rows(11), "k")).is_success)
        until(service.is_ready)
        assert service.report("parcels")["learned"] == 21
    broker.kill()


def test_run_shows_a_dashboard_that_cannot_be_trained(tmp_path):
    data, port = write_csv(tmp_path / "parcels.csv", rows(50)), free_port()
    with (
        running("run", data, "--target", "y", "--port", port, stdout=subprocess.PIPE) as process,
        Client(f"http://127.0.0.1:{port}") as client,
    ):
        until(lambda: (patiently(client.report, "parcels") or {}).get("learned") == 50)
        with pytest.raises(ServiceError, match="files alone"):
            client.learn("parcels", {}, "big")
        process.terminate()
        assert process.wait() == 0
