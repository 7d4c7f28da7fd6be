from random import Random

import pytest
from river import forest

from headrace.errors import ConfigError
from headrace.learners import registry
from headrace.learners.model import Features
from headrace.learners.preprocessing import encoding
from headrace.learners.river_private import NativeHoeffdingTreeClassifier
from tests.learners.streams import loss, numbers_only, run, stored, stream, trained

each_task = pytest.mark.parametrize("task", ["classification", "regression"])
GOOD = {"classification": 0.05, "regression": 1.5}


def endless_detail(task, size):
    """A stationary stream on which a tree can always gain from one more split."""
    random = Random(0)
    for _ in range(size):
        a, b, c = random.random(), random.random(), random.random()
        y = a + b + c + random.gauss(0, 0.1)
        yield Features({"a": a, "b": b, "c": c}), y if task == "regression" else str(y > 1.5)


def test_the_classifier_runs_compiled_trees_with_categories_and_any_limits():
    model = trained(
        "arf", "classification", stream("classification", 100), memory_mb=1, max_depth=3
    )
    assert {type(tree.native) for tree in model.trees()} == {NativeHoeffdingTreeClassifier}


def test_a_classification_tree_is_the_tree_of_rivers_forest():
    model = registry.create("arf", "classification", {"max_features": 1.0})
    model.encoder.width = 3
    ours = model._new_tree()
    theirs = forest.ARFClassifier(max_features=3, tau=model.parameters.tau)._new_base_model()
    examples = list(endless_detail("classification", 500))
    classes = list(dict.fromkeys(y for _, y in examples))
    for x, y in examples:
        ours.learn(list(x.numbers.values()), classes.index(y), 6)
        theirs.learn_one(x.numbers, y, w=6)
    assert len(ours.leaf_depths()) == theirs.n_leaves > 3
    for x, _ in examples:
        shares = dict(zip(classes, ours.predict(list(x.numbers.values())), strict=True))
        assert shares == pytest.approx(theirs.predict_proba_one(x.numbers))


@each_task
def test_memory_levels_off(task):
    bounded = trained("arf", task, endless_detail(task, 12_000), n_models=2, memory_mb=0.1, tau=0.3)
    free = trained("arf", task, endless_detail(task, 12_000), n_models=2, tau=0.3)
    assert len(stored(bounded)) < 0.1 * 2**20 < len(stored(free))


@each_task
def test_max_depth_holds(task):
    model = trained("arf", task, endless_detail(task, 1000), max_depth=2)
    assert max(tree["depth"] for tree in model.describe()["trees"]) == 2


@each_task
def test_endless_category_values_take_bounded_room(task, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_OUTCOMES", 50)
    examples = [
        (Features(x.numbers, {"visit": str(i)}), y) for i, (x, y) in enumerate(stream(task, 900))
    ]
    model = trained("arf", task, examples[:700])
    assert loss(model, examples[700:]) < GOOD[task]
    assert model.describe()["inputs"] == 3 + encoding.MAX_INDICATORS
    assert len(model.encoder.categories["visit"].outcomes) == 50


@each_task
def test_follows_a_drift(task):
    def mirrored(seed, size):
        for x, y in stream(task, size, seed):
            yield Features(x.numbers | {"signal": 2 - x.numbers["signal"]}), y

    model = trained("arf", task, [*numbers_only(stream(task, 1000)), *mirrored(1, 600)])
    assert loss(model, mirrored(2, 200)) < GOOD[task]


@each_task
def test_a_new_column_leaves_the_trees_standing(task):
    model = trained("arf", task, stream(task, 500))
    wider = [(Features({"new": 1.0} | x.numbers, x.categories), y) for x, y in stream(task, 30, 1)]
    assert loss(model, wider) < GOOD[task]


@each_task
@pytest.mark.parametrize("before", [{}, {"signal": 0.0}], ids=["absent", "constant"])
def test_finds_a_column_that_comes_to_life_late(task, before):
    blind = [(Features({"noise": x.numbers["noise"]} | before), y) for x, y in stream(task, 600)]
    model = trained("arf", task, blind + numbers_only(stream(task, 1200, seed=1)))
    assert loss(model, numbers_only(stream(task, 200, seed=2))) < GOOD[task]


def test_learns_a_class_that_comes_late():
    early = [(x, y) for x, y in stream("classification", 900) if y != "red"]
    model = trained("arf", "classification", [*early, *stream("classification", 400, seed=1)])
    assert loss(model, stream("classification", 200, seed=2)) < GOOD["classification"]


def test_follows_a_target_that_changes_its_units():
    def in_cents(seed, size):
        return [(x, y * 1e4) for x, y in stream("regression", size, seed)]

    model = trained("arf", "regression", [*stream("regression", 400), *in_cents(1, 800)])
    assert loss(model, in_cents(2, 200)) < GOOD["regression"] * 1e4


@each_task
def test_the_seed_matters(task):
    first, second = (run(registry.create("arf", task, seed=s), stream(task, 100)) for s in (0, 1))
    assert first != second


@pytest.mark.parametrize("setting", [{"n_models": 0}, {"max_features": 2}, {"delta": 1.0}])
def test_a_parameter_out_of_range_is_named(setting):
    with pytest.raises(ConfigError, match=f"arf.{next(iter(setting))}"):
        registry.create("arf", "classification", setting)
