"""A flood of corrections leaves the models as good as right labels would have."""

import random

import pytest

from headrace.stream.processor.state import State
from tests.support import Driver, predict

LEARNED, WRONG = 1_500, 600


def customers(count, seed):
    """About a quarter leave, and the features tell only part of why."""
    chance = random.Random(seed)
    for n in range(count):
        a, b, plan = chance.gauss(0, 1), chance.gauss(0, 1), chance.choice("xyz")
        risk = 2 * a - b + (plan == "x") + chance.gauss(0, 1)
        yield {"k": f"c{n}", "a": a, "b": b, "plan": plan}, risk


def error(driver, label_of):
    answers = [(predict(driver.state, x).models, label_of(risk)) for x, risk in customers(500, 99)]
    return {
        name: sum(
            votes[name].value != y if isinstance(y, str) else abs(votes[name].value - y)
            for votes, y in answers
        )
        / len(answers)
        for name in driver.state.model_set.candidates
    }


MISTAKES = {
    "all called no": (lambda risk: "yes" if risk > 2 else "no", lambda y: "no"),
    "capped": (lambda risk: risk, lambda y: min(y, 1.5)),
    "placeholder": (lambda risk: risk + 20, lambda y: 0.5),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("mistake", MISTAKES)
def test_true_labels_never_make_a_model_worse(mistake, seed):
    label_of, spoil = MISTAKES[mistake]
    events = [x | {"y": label_of(risk)} for x, risk in customers(LEARNED, seed)]
    wrong = events[-WRONG:] if seed else random.Random(0).sample(events, WRONG)
    settings = {"id": "k", "models": ("arf", "linear"), "parameters": {"arf": {"n_models": 5}}}
    spoiled = {event["k"]: event | {"y": spoil(event["y"])} for event in wrong}
    driver = Driver(**settings).feed(spoiled.get(event["k"], event) for event in events)
    before = error(driver, label_of)
    for event in wrong:
        driver.label(event["k"], event["y"])
    after, clean = error(driver, label_of), error(Driver(**settings).feed(events), label_of)
    for name in after:
        assert after[name] < before[name] and after[name] < 1.35 * clean[name], name


def test_a_lone_correction_is_learned_once_and_with_nothing_stale():
    events = [x | {"y": "yes" if risk > 0 else "no"} for x, risk in customers(300, 0)]
    driver = Driver(id="k", models=("arf",)).feed(events)
    driver.label("c0", "no" if events[0]["y"] == "yes" else "yes")
    assert driver.state.model_set.entries["arf"].model.describe()["learned"] == 301


def test_a_flood_on_large_events_rehearses_few_of_them():
    events = [{"k": n, "text": f"w{n} " + "x" * 400_000, "y": "no"} for n in range(20)]
    driver = Driver(id="k", models=("arf",), columns={"text": "text"}).feed(events)
    driver.label(0, "yes")
    assert driver.state.model_set.entries["arf"].model.describe()["learned"] < 25


@pytest.mark.parametrize("model", ["linear", "multinomial-nb", "tree"])
def test_a_forgotten_message_is_in_no_description(model):
    driver = Driver(id="k", models=(model,), columns={"text": "text", "from": "category"})
    driver.feed({"k": n, "text": "see you", "from": "pal", "y": "ham"} for n in range(9))
    driver.send({"k": "m", "text": "zorblax", "from": "quuxly", "y": "spam"})
    assert b"zorblax" in driver.state.dump()
    driver.send({"id": "m"}, "forget")
    assert b"zorblax" not in driver.state.dump() and b"quuxly" not in driver.state.dump()


@pytest.mark.parametrize("labels", [[1, 2, 3, 2.5], [404, 200] * 15])
def test_examples_from_before_the_task_changed_are_rehearsed_as_the_task_now_is(labels):
    driver = Driver(id="k", models=("linear",))
    driver.feed({"k": n, "a": n, "y": y} for n, y in enumerate(labels))
    for n, y in enumerate(reversed(labels)):
        assert driver.label(n, y).status == "corrected"
    assert State.load(driver.state.dump()).dump() == driver.state.dump()


def test_a_correction_brings_in_no_column_that_was_not_admitted():
    events = [x | {"y": "yes" if risk > 0 else "no"} for x, risk in customers(100, 0)]
    wide = events[0] | {"k": "wide", "list": [1] * 500}
    direct, corrected = (Driver(id="k", models=("multinomial-nb",)).feed(events) for _ in range(2))
    direct.send(wide | {"y": "yes"})
    corrected.send(wide | {"y": "no"})
    corrected.label("wide", "yes")
    assert corrected.models()["multinomial-nb"].terms == direct.models()["multinomial-nb"].terms


def test_a_correction_does_not_rehearse_its_own_wrong_label():
    driver = Driver(id="k", models=("linear",), columns={"text": "text"})
    driver.feed([{"k": 0, "text": "see you", "y": "ham"}, {"k": 1, "text": "win cash", "y": "ham"}])
    driver.label(1, "spam")
    assert predict(driver.state, {"text": "win cash"}).value == "spam"
