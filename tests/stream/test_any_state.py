"""Whatever a stream is sent, it goes on, and its state can be stored and loaded."""

import random

import pytest

from headrace.learners import registry
from headrace.stream.processor.records import Input
from headrace.stream.processor.state import State
from headrace.stream.processor.step import step_all
from tests.support import Driver, encoded

LABELS = [
    ["a", "b", True, 1, 1.0, "1", 1.5, 2**63, -(10**30), 1e300, None],
    [0, 1, 2] * 10 + [2.5],
    [404, 200],
    [7, -0.0, 1e100, -1e100, 5e-324, 2**64, "3", float("nan")],
]
VALUES = [0, 1, -0.0, 0.5, 1e100, -1e100, 5e-324, 2**64, True, None, "?", float("nan")]
SMALL = {"arf": {"n_models": 2}}
EITHER_TASK = ("linear", "tree", "bagging", "mondrian", "arf")
NAIVE_BAYES = tuple(name for name in registry.MODELS if name.endswith("-nb"))
SETTINGS = {
    "open task": {"models": EITHER_TASK, "parameters": SMALL},
    "verdicts": {"models": NAIVE_BAYES, "positive": "1"},
    "steps": {"models": ("linear",), "clip": 3, "select": 3, "pca": 2},
    "no target": {"models": ("kmeans", "density", "anomaly"), "target": None},
}


def odd_inputs(chance, labels):
    for n in range(120):
        label, id = chance.choice(labels), chance.randrange(n + 2)
        event = {name: chance.choice(VALUES) for name in chance.sample("abc", 2)}
        event |= {"town": chance.choice(["york", 1, "x" * 300]), "y": label, "k": n}
        yield Input("event", encoded(event))
        if chance.random() < 0.3:
            request = {"id": id, "label": chance.choice(labels)}
            yield Input(chance.choice(["label", "label", "forget"]), encoded(request))


@pytest.mark.parametrize("seed", range(len(LABELS)))
@pytest.mark.parametrize("settings", SETTINGS)
def test_odd_inputs_give_a_state_that_loads_and_goes_on_alike(settings, seed):
    inputs = list(odd_inputs(random.Random(seed), LABELS[seed % len(LABELS)]))
    steady, restarted = (Driver(id="k", **SETTINGS[settings]).state for _ in range(2))
    for start, end in [(0, 1), (1, 3), (3, 30), (30, 80), (80, None)]:
        restarted = State.load(restarted.dump())
        assert step_all(restarted, inputs[start:end]) == step_all(steady, inputs[start:end])
    assert State.load(restarted.dump()).dump() == steady.dump()
