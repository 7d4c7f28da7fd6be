import asyncio
import json
from contextlib import closing
from threading import Event

from headrace.explain.inspection import inspection
from headrace.service import inspector
from headrace.service.bodies import Predict
from headrace.service.host import ReadOnlyHost
from headrace.service.routing import Router
from headrace.stream.log.embedded.log import EmbeddedLog
from headrace.stream.processor.records import Input
from headrace.stream.runtime.local_worker import LocalWorker
from headrace.stream.settings import Settings
from tests.service.running import learn_bodies
from tests.support import encoded, rows


def test_the_route_gives_the_inspection(service):
    service.post("parcels/learn", learn_bodies(rows(60))).raise_for_status()
    found = service.http.get("/streams/parcels/inspect?model=linear").json()
    assert found.items() >= service.report("parcels").items()
    assert [*found["importance"]] == [*found["knowledge"]] == ["linear"]
    assert service.http.get("/streams/weights/inspect").json()["knowledge"] == {}
    refused = service.http.get("/streams/parcels/inspect?model=liner")
    assert refused.status_code == 404 and "did you mean 'linear'" in refused.text
    assert service.http.get("/streams/nothing/inspect").status_code == 404


def test_a_slow_inspection_holds_nothing_up_and_is_shared(tmp_path, monkeypatch):
    started, release, calls = Event(), Event(), []

    def slow(states, models):
        calls.append(models)
        started.set()
        assert release.wait(30)
        return inspection(states, models)

    async def scenario(runner):
        (host := ReadOnlyHost()).add([runner])
        stream, asking = Router(host, None).find("s"), inspector.Inspector()
        both = asyncio.gather(asking.inspect(stream), asking.inspect(stream))
        await asyncio.to_thread(started.wait, 30)
        runner.submit(events[30:])
        [made] = await stream.answer("predict", [Predict({"size": 19})], 0)
        assert made.value == "big" and not both.done()
        release.set()
        return [*await both, await asking.inspect(stream)]

    monkeypatch.setattr(inspector, "inspection", slow)
    events = [Input("event", encoded(row)) for row in rows(40)]
    settings = Settings(target="y", models=("gaussian-nb",))
    with closing(EmbeddedLog(tmp_path)) as log, closing(LocalWorker(log, "s", settings)) as worker:
        worker.stream_tasks[0].submit(events[:30])
        answers = json.loads(json.dumps(asyncio.run(scenario(worker.stream_tasks[0]))))
    assert [each["learned"] for each in answers] == [30] * 3 and len(calls) == 1
