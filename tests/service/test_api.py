"""The routes, the limits and the client, against the real command."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date
from select import select

import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings

from headrace.client import Client, ServiceError
from headrace.service.limits import MAX_BODY_BYTES, MAX_BYTES_IN_FLIGHT
from tests.service.running import learn_bodies
from tests.support import rows, until

pytestmark = pytest.mark.xdist_group("api")
HUGE = {"note": "a huge heavy parcel"}


@pytest.fixture(scope="module", autouse=True)
def taught(service):
    answers = service.post("parcels/learn", learn_bodies(rows(200))).json()
    assert [answer["status"] for answer in answers] == ["learned"] * 200


def test_a_predict_after_a_learn_sees_it_and_changes_nothing(service):
    for n in range(10):
        assert service.post("parcels/learn", {"features": HUGE, "label": f"new{n}"}).is_success
        before = service.report("parcels")
        prediction = service.post("parcels/predict", {"features": HUGE | {"y": "x", "z": 1}}).json()
        assert prediction["models"]["last-label"]["value"] == f"new{n}"
        assert service.report("parcels") == before


def test_a_retry_with_the_same_id_learns_once(service):
    before = service.report("parcels")["learned"]
    body = {"features": HUGE, "label": "big", "id": "retried"}
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: service.post("parcels/learn", body).json(), range(8)))
    assert sorted(answer["status"] for answer in answers) == ["duplicate"] * 7 + ["learned"]
    assert service.report("parcels")["learned"] == before + 1


def test_a_prediction_with_an_id_waits_for_its_label(service):
    before = service.report("parcels")["learned"]
    kept = service.post(
        "parcels/predict?explain=2", {"features": HUGE | {"y": "big"}, "id": 7}
    ).json()
    assert (kept["id"], len(kept["why"])) == ("7", 2)
    assert service.report("parcels")["learned"] == before, "a predict never learns"
    steps = [("label", {"label": "big"}), ("label", {"label": "small"}), ("forget", {})]
    statuses = [
        service.post(f"parcels/{verb}", {"id": "7"} | body).json()["status"] for verb, body in steps
    ]
    assert statuses == ["learned", "corrected", "forgotten"]


def test_an_early_label_is_accepted_for_later(service):
    assert service.post("parcels/label", {"id": "early", "label": "big"}).status_code == 202


def test_a_batch_answers_each_body_in_its_place(service):
    bodies = [{"features": HUGE}, {"features": {"size": "wide"}}, {"features": HUGE, "id": "b"}]
    first, second, third = service.post("parcels/predict", bodies).json()
    assert (first["id"], second["status"], third["id"]) == (None, "rejected", "b")


@pytest.mark.parametrize(
    ("path", "content", "status", "words"),
    [
        ("parcel/learn", '{"features": {}, "label": 1}', 404, "did you mean 'parcels'"),
        ("parcels/learn", "{", 400, "not valid JSON"),
        ("parcels/learn", b'{"features": {"note": "\xff"}, "label": 1}', 400, "not valid JSON"),
        ("parcels/learn", '{"features": {}}', 422, "`label`"),
        ("parcels/learn", '{"features": {}, "label": 1, "ID": 1}', 422, "`ID`"),
        ("parcels/learn", '{"features": {"size": "wide"}, "label": 1}', 422, "not a number"),
        ("weights/learn", '{"features": {}, "label": "heavy"}', 422, "not a number"),
        ("parcels/predict?explain=-1", '{"features": {}}', 422, "`explain`"),
        ("parcels/predict", '{"features": {"a":' + "[" * 20 + "]" * 20 + "}}", 422, "nested"),
        ("parcels/predict", '{"features": {"a":' + "[" * 200_000, 422, "nested"),
        (
            "parcels/predict",
            json.dumps({"features": dict.fromkeys(range(10_001), 1)}),
            422,
            "fields",
        ),
        ("parcels/predict", json.dumps([{"features": {}}] * 1_001), 422, "1000"),
        ("parcels/predict", " " * (MAX_BODY_BYTES + 1), 413, "larger than"),
        ("parcels/predict", iter([b" " * MAX_BODY_BYTES, b" "]), 413, "larger than"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str | int) else "",
)
def test_a_bad_request_is_refused_with_its_reason(service, path, content, status, words):
    response = service.http.post(f"/streams/{path}", content=content)
    assert response.status_code == status and words in response.json()["error"]


def test_a_flood_of_large_bodies_gets_429_and_the_service_goes_on(service):
    head = f"POST /streams/parcels/learn HTTP/1.1\r\nContent-Length: {MAX_BODY_BYTES}\r\n\r\n"
    address = (service.http.base_url.host, service.http.base_url.port)
    probe = {"features": {"note": "x" * 1_000}}
    with ExitStack() as open_sockets:
        senders = set()

        def probe_in_a_flood():
            # A body that arrives beside a probe may be refused in its place, so send another.
            senders.difference_update(select(list(senders), [], [], 0)[0])
            while len(senders) < MAX_BYTES_IN_FLIGHT // MAX_BODY_BYTES:
                senders.add(sender := open_sockets.enter_context(socket.create_connection(address)))
                sender.sendall(head.encode() + bytes(MAX_BODY_BYTES - 1))
            return service.post("parcels/predict", probe)

        until(lambda: probe_in_a_flood().status_code == 429)
    until(lambda: service.post("parcels/predict", probe).status_code == 200)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
def test_a_page_on_another_origin_can_neither_read_nor_train(service, headers):
    body = {"features": HUGE, "label": "planted"}
    assert (
        service.http.post("/streams/parcels/learn", json=body, headers=headers).status_code == 403
    )
    assert service.http.get("/streams/parcels", headers=headers).status_code == 403
    assert service.http.get("/streams/parcels", headers={"Origin": service.url}).is_success


def test_the_api_docs_need_no_other_host(service):
    page = service.http.get("/docs").text
    assert "swagger" in page and "://" not in page
    assert service.http.get("/docs/static/swagger-ui-bundle.js").is_success


def test_a_wrong_method_is_told_the_right_one(service):
    response = service.http.get("/streams/parcels/learn")
    assert (response.status_code, response.headers["Allow"]) == (405, "POST")
    assert response.json() == {"error": "learn takes a POST"}


def test_the_client_covers_every_verb(service):
    with Client(service.url) as client:
        assert client.streams() == ["parcels", "weights"]
        features = {"n": np.float32(2), "gap": float("nan"), "on": date(2024, 3, 9)}
        assert client.learn("weights", features, np.int64(5))["status"] == "learned"
        assert client.predict("weights", features, id="c")["models"]["mean"]["value"] == 5
        assert client.label("weights", "c", 7)["status"] == "learned"
        assert (
            client.batch("weights", "label", [{"id": "c", "label": 7}])[0]["status"] == "duplicate"
        )
        assert client.forget("weights", "c")["status"] == "forgotten"
        assert client.report("weights")["columns"] == {"n": "number", "on": "time"}
        with pytest.raises(ServiceError, match="not a number") as refused:
            client.learn("weights", {}, "heavy")
        assert refused.value.status == 422


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_requests_made_from_the_schema_never_cause_a_500(service, mode):
    schema = schemathesis.openapi.from_url(f"{service.url}/openapi.json")
    operations = [each.ok() for each in schema.get_all_operations()]
    statuses = set()
    for operation in (each for each in operations if "{stream}" in each.path):

        @settings(
            derandomize=True,
            max_examples=25,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        @given(
            operation.as_strategy(generation_mode=mode, path_parameters={"stream": "weights"})
            if operation.method == "post"
            else operation.as_strategy()
        )
        def try_case(case):
            response = case.call()
            statuses.add(response.status_code)
            assert response.status_code < 500

        try_case()
    assert {200, 404, 422} <= statuses or (mode.is_negative and {404, 422} <= statuses)
