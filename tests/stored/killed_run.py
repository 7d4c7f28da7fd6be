"""A service's state as `kill -9` leaves it, with what it had answered. Run, it adds a fixture.

It uses only the command and HTTP, so any release can write one: put it first on PYTHONPATH.
"""

import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.service.running import learn_bodies, start_service
from tests.stored.fixtures import save
from tests.support import KINDS, rows

_SHARED = {"target": "y", "columns": KINDS, "window": 50, "snapshot_seconds": 1e6}
_SMALL = {"parameters": {"arf": {"n_models": 2}}}
_VERDICTS = _SHARED | _SMALL | {"positive": "big", "false_positive_budget": 0.05}
_FORESTS = ("arf", "bagging", "mondrian", "fast-forest")
STREAMS = {
    "verdicts": _VERDICTS,
    "shards": _SHARED | _SMALL | {"task": "regression", "shards": 2},
    "corrected-tail": _VERDICTS | {"models": ["multinomial-nb", "gaussian-nb"], "parameters": {}},
    "young": _SHARED | {"models": ["linear"]},
    "long-values": _SHARED
    | {
        "models": ["categorical-nb", "linear", "gaussian-nb", "tree", *_FORESTS],
        "parameters": {name: {"n_models": 2} for name in _FORESTS},
        "ignore": ["email"],
    },
    "large": _SHARED | {"models": ["multinomial-nb"], "max_remembered": 20},
}
EMAIL = "someone@example.org"
_LEARNED = {"young": 15, "large": 15, "long-values": 60}
_OTHER = {"big": "small", "small": "big"}


def lessons(stream, count, prefix, seed):
    bodies = learn_bodies(
        rows(count, "regression" if stream == "shards" else "classification", seed), prefix
    )
    if stream == "young":  # Whole numbers leave the task open.
        return [body | {"label": int(body["label"] == "big")} for body in bodies]
    for body in bodies if stream == "long-values" else ():
        body["features"]["colour"] *= 100
    return bodies


def questions(stream):
    return [{"features": body["features"]} for body in lessons(stream, 20, None, seed=9)]


def answers(service, stream):
    return {
        "report": service.report(stream),
        "unsure": service.http.get(f"/streams/{stream}/unsure").json(),
        "predictions": service.post(f"{stream}/predict", questions(stream)).json(),
    }


def _send(service, path, bodies):
    for answer in service.post(path, list(bodies)).json():
        assert answer.get("status") != "rejected", answer


def _correct_and_forget(service, stream, learned):
    changed = [
        body | {"label": _OTHER.get(y, y) if isinstance(y := body["label"], str) else y + 1}
        for body in learned[:6]
    ]
    _send(service, f"{stream}/learn", changed[:3])
    _send(service, f"{stream}/label", [{"id": b["id"], "label": b["label"]} for b in changed[3:]])
    _send(service, f"{stream}/forget", [{"id": body["id"]} for body in learned[6:8]])


def _before_the_snapshot(service, stream):
    learned = lessons(stream, _LEARNED.get(stream, 400), "a", seed=1)
    if stream == "large":  # Only the ids and labels of the oldest are kept.
        for body in learned:
            body["features"]["note"] += " " + "x" * 800_000
            _send(service, f"{stream}/learn", [body])
        return
    _send(service, f"{stream}/learn", learned)
    _correct_and_forget(service, stream, learned)
    unlabelled = lessons(stream, 30, "waiting", seed=2)
    vague = [{"features": b["features"] | {"note": "a box"}, "id": b["id"]} for b in unlabelled]
    _send(service, f"{stream}/predict", vague)
    _send(service, f"{stream}/label", [{"id": "early0", "label": learned[0]["label"]}])
    unsound = {"size": "?!", "email": EMAIL}
    assert service.post(f"{stream}/learn", learned[0] | {"features": unsound}).is_error


def _after_the_snapshot(service, stream):
    learned = lessons(stream, 40, "b", seed=3)
    _send(service, f"{stream}/learn", learned)
    if stream != "large":
        late = islice(lessons(stream, 30, "waiting", seed=2), 10)
        _send(service, f"{stream}/label", [{"id": b["id"], "label": b["label"]} for b in late])
    if stream == "corrected-tail":
        _correct_and_forget(service, stream, learned)


def write(folder, name):
    config = {"state": str(folder), "streams": STREAMS}
    with start_service(folder, config) as service:
        for stream in STREAMS:
            _before_the_snapshot(service, stream)
        service.process.terminate()
        assert service.process.wait() == 0
    with start_service(folder, config) as service:
        for stream in STREAMS:
            _after_the_snapshot(service, stream)
        expected = {stream: answers(service, stream) for stream in STREAMS}
        service.process.kill()
    save(name, folder, expected)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write(Path(scratch), f"format-{int(sys.argv[1])}-killed")
