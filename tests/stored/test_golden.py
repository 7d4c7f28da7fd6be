"""The step gives what its declared version gave. Run, it records a new version's outputs."""

import json
from hashlib import sha256

import pytest

from headrace.stream.processor import reconfigure
from headrace.stream.processor.records import Input
from headrace.stream.processor.step import STEP_VERSION, step_all
from headrace.stream.store.build import environment, this_build
from tests.stored.fixtures import FOLDER, roughly
from tests.stream.crashing import TASKS, eventful, settings_for
from tests.support import encoded, rows

RECORDED = FOLDER / f"step-{STEP_VERSION}.json"
ADVICE = "the step has changed: raise STEP_VERSION, and run `python -m tests.stored.test_golden`"


def flood(task):
    """Enough corrections in a row to be rehearsed, then events that show what they taught."""
    events = [*rows(140, "regression" if task == "regression" else "classification", seed=5)]
    for n, event in enumerate(events[:120]):
        yield Input("event", encoded(event | {"y": events[0]["y"]}), id=f"flood{n}")
    for n, event in enumerate(events[:120]):
        yield Input("label", encoded({"id": f"flood{n}", "label": event["y"]}))
    yield from (Input("event", encoded(event)) for event in events[120:])


def outputs(task):
    """A digest of all, which holds within one environment, and a sample, which holds in any."""
    state = reconfigure.new_state(task, 0, settings_for(task))
    outcomes = step_all(state, [*eventful(task), *flood(task)])
    published = [each for outcome in outcomes for each in outcome.outputs]
    sample = published[::50] + [each for each in published if each.topic == "alerts"]
    return {
        "digest": sha256(b"\n".join(each.value for each in published)).hexdigest(),
        "count": len(published),
        "sample": [json.loads(each.value) for each in sample],
    }


@pytest.mark.parametrize("task", TASKS)
def test_outputs_change_only_with_the_declared_version(task):
    recorded, found = json.loads(RECORDED.read_text()), outputs(task)
    if recorded["environment"] != environment():
        del recorded[task]["digest"], found["digest"]
    assert found == roughly(recorded[task]), ADVICE


def test_the_build_names_the_declared_version():
    assert f"step {STEP_VERSION}," in this_build()


if __name__ == "__main__":
    recording = {"environment": environment()} | {task: outputs(task) for task in TASKS}
    with RECORDED.open("x") as file:
        print(json.dumps(recording, indent=1), file=file)
    for earlier in set(FOLDER.glob("step-*.json")) - {RECORDED}:
        earlier.unlink()
