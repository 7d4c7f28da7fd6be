from statistics import fmean

import pytest

from headrace.explain.perturbation import PerturbationExplainer
from headrace.learners import registry
from headrace.learners.model import Features
from tests.support import Driver, predict, rows

HUGE = {"size": 17.0, "noise": 0.5, "colour": "green"}


@pytest.mark.parametrize(
    ("task", "model"),
    [
        (task, model)
        for task in ("classification", "regression")
        for model in registry.models_for(task)
        if model not in ("multinomial-nb", "fast-forest")
    ],
)
def test_any_model_names_the_column_that_decided(task, model):
    state = Driver(task=task, models=(model,), ignore=("note",)).feed(rows(150, task)).state
    before, made = state.dump(), predict(state, HUGE, explain=1)
    [(reason, weight)] = made.why
    assert reason.startswith("size") and weight > 0
    assert state.dump() == before


def test_the_model_that_answers_is_the_one_that_explains():
    band = [{"size": n * 7 % 30, "y": "in" if 10 <= n * 7 % 30 < 20 else "out"} for n in range(200)]
    alone, both = (Driver(models=each).feed(band).state for each in [("tree",), ("linear", "tree")])
    made = predict(both, {"size": 15}, explain=3)
    assert made.model == "tree" and made.why == predict(alone, {"size": 15}, explain=3).why != []


@pytest.mark.parametrize("step", [{"pca": 1}, {"select": 2}, {"clip": 3.0}])
def test_reasons_behind_steps_name_the_users_columns_and_words(step):
    state = Driver(models=("linear",), **step).feed(rows(150)).state
    reasons = dict(predict(state, HUGE | {"note": "Huge box"}, explain=10).why)
    assert reasons["size"] > 0 and reasons["note:huge"] > 0
    assert not any(name.startswith("pc") for name in reasons)


@pytest.mark.parametrize("width", [3, 2_000])
def test_a_weight_is_the_change_from_usual_values_and_the_work_is_bounded(width):
    others = [Features({f"c{n}": float(row) for n in range(width)}) for row in range(5)]
    x, calls = Features({f"c{n}": 10.0 for n in range(width)}), []

    def model(x):
        calls.append(x)
        return 3 * x.numbers["c1"] - x.numbers["c2"]

    weights = PerturbationExplainer(model, x, 20.0, others, {}).weights()
    above = 10 - fmean(range(5))
    weighty = {name: weight for name, weight in weights.items() if weight}
    assert weighty == pytest.approx({"c1": 3 * above, "c2": -above}) and len(calls) < 100
