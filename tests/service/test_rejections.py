"""A rejected HTTP record is counted, listed and alerted on; a forgotten one is not shown."""

import json

import pytest

from tests.service.running import PARCELS, start_service

pytestmark = pytest.mark.xdist_group("rejections")
DEEP = json.loads('{"a":' * 20 + "1" + "}" * 20)
BAD_FEATURES = [
    {"note": "x" * 1_100_000},
    dict.fromkeys(map(str, range(10_001)), 1),
    DEEP,
    {"size": "wide"},
    [1],
]
STREAMS = {
    "parcels": PARCELS,
    "halves": PARCELS | {"shards": 2},
    "points": {"models": ["kmeans"]},
    "surge": PARCELS,
    "private": PARCELS | {"ignore": ["email"]},
    "mail": PARCELS,
}


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """The second stands by, and so passes every request on."""
    folder, config = tmp_path_factory.mktemp("rejections"), {"streams": STREAMS}
    with start_service(folder, config) as owner, start_service(folder, config) as standby:
        yield {"owner": owner, "standby": standby}


@pytest.fixture(params=["owner", "standby"])
def worker(workers, request):
    return workers[request.param]


@pytest.mark.parametrize("stream", ["parcels", "halves"])
def test_each_rejection_is_counted_and_listed_once(worker, stream):
    cases = [
        ("learn", {"features": {"size": 1}}),
        ("learn", {"features": {}, "label": [1]}),
        ("label", {"id": "a"}),
        ("forget", {"id": f"unknown to {worker.url}"}),
        *(("learn", {"features": each, "label": "big"}) for each in BAD_FEATURES),
        *(("predict", {"features": each, "id": "p"}) for each in BAD_FEATURES),
    ]
    for verb, body in cases:
        before = worker.report(stream)
        response = worker.post(f"{stream}/{verb}", body)
        after = worker.report(stream)
        assert (response.status_code, response.json()["status"]) == (422, "rejected")
        assert (after["rejected"], after["learned"]) == (before["rejected"] + 1, before["learned"])
        assert after["events"] == before["events"] + (verb in ("learn", "predict"))
        listed = [(each["origin"], each["reason"]) for each in after["last_rejected"]]
        assert ("http", response.json()["error"]) in listed


def test_json_too_deep_to_parse_is_counted(worker):
    before = worker.report("parcels")["rejected"]
    deep = '{"label": 1, "features": {"a":' + "[" * 100_000 + "]" * 100_000 + "}}"
    assert worker.http.post("/streams/parcels/learn", content=deep).status_code == 422
    assert worker.report("parcels")["rejected"] == before + 1


def test_a_label_on_a_stream_with_no_target_is_counted(worker):
    before = worker.report("points")["rejected"]
    assert worker.post("points/learn", {"features": {"x": 1}, "label": 1}).status_code == 422
    assert worker.report("points")["rejected"] == before + 1


def test_a_body_of_the_wrong_shape_does_not_spoil_its_list(worker):
    good, before = {"features": {"size": 1}, "label": "big"}, worker.report("parcels")
    answers = worker.post("parcels/learn", [good, good | {"ID": 1}, 7, good]).json()
    assert [each["status"] for each in answers] == ["learned", "rejected", "rejected", "learned"]
    after = worker.report("parcels")
    assert [after[count] - before[count] for count in ("learned", "rejected")] == [2, 2]


def test_a_plain_predict_changes_nothing_even_if_it_is_rejected(worker):
    before = worker.report("parcels")
    answers = worker.post("parcels/predict", [{"features": each} for each in BAD_FEATURES]).json()
    assert {each["status"] for each in answers} == {"rejected"}
    assert worker.report("parcels") == before


def test_a_rejection_shows_no_ignored_field(worker):
    features = {"email": "someone@example.com", "size": 1}
    bodies = [{"features": features}, {"features": features | DEEP, "label": 1}, features]
    before = worker.report("private")["rejected"]
    answers = worker.post("private/learn", bodies).text
    report = worker.report("private")
    assert report["rejected"] == before + 3 and "someone" not in answers + json.dumps(report)


@pytest.mark.parametrize("wrong", [{}, {"label": [1]}])
def test_a_forget_takes_a_rejected_record_off_the_list(worker, wrong):
    id = f"{worker.url}{wrong}"
    worker.post("halves/learn", {"features": {"note": "x" * 20 + "quagga"}, "id": id} | wrong)
    assert "quagga" in str(worker.report("halves"))
    worker.post("halves/forget", {"id": id}).raise_for_status()
    assert "quagga" not in str(worker.report("halves"))


def test_an_id_that_learn_returned_finds_its_shard(worker):
    receipts = worker.post("halves/learn", [{"features": {"size": 1}, "label": "big"}] * 12).json()
    answers = worker.post("halves/forget", [{"id": each["id"]} for each in receipts]).json()
    assert {each["status"] for each in answers} == {"forgotten"}


def test_a_surge_of_rejections_raises_an_alert(workers):
    workers["owner"].post("surge/learn", [{"features": {"size": 1}}] * 100)
    [alert] = workers["owner"].http.get("/streams/surge/dashboard").json()["alerts"]
    assert alert["kind"] == "rejections" and "`label` is required" in alert["message"]


def test_a_kept_inspection_does_not_outlive_a_forget(workers):
    owner, standby = workers.values()
    notes = ["a tiny box", "a wee box", "zanzibar zanzibar zanzibar", "a huge box"]
    bodies = [
        {"features": {"note": note}, "label": ["small", "big"][n > 1], "id": n}
        for n, note in enumerate(notes)
    ]
    owner.post("mail/learn", bodies).raise_for_status()

    def shown():
        path = "/streams/mail/inspect?model=multinomial-nb"
        return ["zanzibar" in each.http.get(path).text for each in (owner, standby)]

    assert shown() == [True, True]
    owner.post("mail/forget", {"id": 2}).raise_for_status()
    assert shown() == [False, False]
