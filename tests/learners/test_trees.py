"""`tree`, `bagging` and `mondrian`, and the outline of any model's tree."""

import csv
from random import Random
from statistics import fmean

import pytest
from river.tree.mondrian import MondrianTreeClassifier
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from headrace.learners import registry
from headrace.learners.model import Features, likeliest
from headrace.learners.river_private import MondrianTree
from headrace.learners.tree.node import EncodedTarget
from tests import needs
from tests.learners.streams import loss, restored, run, stored, stream, trained
from tests.learners.test_forests import GOOD, each_task, endless_detail

FEW = {"tree": {}, "bagging": {"n_models": 2}, "mondrian": {"n_models": 2}, "arf": {"n_models": 2}}


def textbook(name, target):
    with needs.data(f"textbook/{name}.csv").open(encoding="utf-8-sig") as file:
        return [
            (Features({k: float(row[k]) for k in sorted(row) if k != target}), row[target])
            for row in csv.DictReader(file)
        ]


def noise(task, size):
    random = Random(0)
    for _ in range(size):
        y = random.gauss(0, 1)
        x = Features({name: random.random() for name in "abc"})
        yield x, y if task == "regression" else str(y > 0)


def follow(node, x):
    while "left" in node:
        if "equals" in node:
            left = x.categories[node["feature"]] == node["equals"]
        else:
            left = x.numbers[node["feature"]] <= node["threshold"]
        node = node["left" if left else "right"]
    return node


def nodes(node, depth=0):
    yield node, depth
    if "left" in node:
        yield from nodes(node["left"], depth + 1)
        yield from nodes(node["right"], depth + 1)


def test_one_pass_over_diabetes_matches_the_textbooks_tree():
    examples, scores = textbook("diabetes", "Outcome"), []
    for seed in range(20):
        train, test = train_test_split(examples, test_size=0.2, random_state=seed)
        model = trained("tree", "classification", train)
        assert model.describe()["depth"] >= 2
        scores.append(fmean(likeliest(model.predict(x)) == y for x, y in test))
    assert fmean(scores) >= 0.725


def test_sixty_students_give_a_small_pruned_tree():
    examples = textbook("CollegeCompletionData", "Completion")
    pruned, full = (
        trained("tree", "classification", examples, prune=prune).describe()
        for prune in (True, False)
    )
    assert pruned["tree"]["feature"] == "GPA"
    assert 2 <= pruned["leaves"] <= 4 < full["leaves"]


@each_task
def test_the_first_split_is_the_one_that_a_batch_tree_makes(task):
    examples = list(endless_detail(task, 20))
    top = trained("tree", task, examples, prune=False).describe()["tree"]
    batch = DecisionTreeRegressor if task == "regression" else DecisionTreeClassifier
    rows, ys = [list(x.numbers.values()) for x, _ in examples], [y for _, y in examples]
    theirs = batch(max_depth=1, min_samples_leaf=3).fit(rows, ys).tree_
    assert top["feature"] == "abc"[theirs.feature[0]]
    assert top["threshold"] == pytest.approx(theirs.threshold[0])


@each_task
def test_pruning_keeps_a_tree_from_learning_noise(task):
    pruned, full = (trained("tree", task, noise(task, 600), prune=p) for p in (True, False))
    assert pruned.describe()["leaves"] <= 3
    assert full.describe()["leaves"] > 30


@each_task
def test_splits_that_stop_paying_are_undone(task):
    model = trained("tree", task, endless_detail(task, 1200))
    assert model.describe()["leaves"] > 5
    run(model, noise(task, 5000))
    assert model.describe()["leaves"] <= 3


@each_task
def test_max_depth_holds(task):
    assert trained("tree", task, endless_detail(task, 2500), max_depth=2).describe()["depth"] == 2


def test_a_missing_value_goes_the_way_of_most_examples():
    for cut, common in (10, "high"), (40, "low"):
        values = Random(0).sample(range(50), 50)
        examples = [(Features({"f": float(f)}), "low" if f < cut else "high") for f in values]
        assert trained("tree", "classification", examples).predict(Features())[common] > 0.9


@each_task
@pytest.mark.parametrize("name", ["tree", "bagging", "mondrian"])
def test_memory_levels_off_and_a_full_model_survives_a_restart(name, task):
    examples = list(endless_detail(task, 3300))
    small = FEW[name] | {"memory_mb": 0.1}
    model = trained(name, task, examples[:3000], **small)
    assert len(stored(model)) < 0.1 * 2**20
    twin = restored(name, task, stored(model), **small)
    assert run(twin, examples[3000:]) == run(model, examples[3000:])
    assert len(stored(trained(name, task, examples[:2500], **FEW[name]))) > 0.1 * 2**20


@pytest.mark.parametrize("name", ["tree", "mondrian"])
def test_late_columns_cannot_swell_a_full_model(name):
    task, small = "regression", FEW[name] | {"memory_mb": 0.1}
    model = trained(name, task, endless_detail(task, 1500), **small)
    extra = {f"z{i:03}": 1.0 * i for i in range(100)}
    run(model, [(Features(x.numbers | extra), y) for x, y in endless_detail(task, 200)])
    assert len(stored(model)) < 0.2 * 2**20


@each_task
@pytest.mark.parametrize("name", ["tree", "bagging", "mondrian"])
def test_finds_a_column_that_comes_late(name, task):
    blind = [(Features({"noise": x.numbers["noise"]}), y) for x, y in stream(task, 100)]
    model = trained(name, task, [*blind, *stream(task, 1200, seed=1)], **FEW[name])
    assert loss(model, stream(task, 200, seed=2)) < GOOD[task]


@pytest.mark.parametrize("name", ["bagging", "mondrian"])
def test_more_trees_err_less_and_the_seed_matters(name):
    examples = list(endless_detail("regression", 250))
    one, other, many = (
        loss(registry.create(name, "regression", {"n_models": count}, seed), examples)
        for count, seed in [(1, 0), (1, 1), (8, 0)]
    )
    assert many < one != other


def test_a_mondrian_tree_is_rivers(monkeypatch):
    ours, theirs = registry.create("mondrian", "classification"), MondrianTreeClassifier(seed=1)
    ours.trees = [MondrianTree(classifies=True, width=3, seed=Random(1).getrandbits(64))]
    ours.target.indices = {"a": 0, "b": 1}
    monkeypatch.setattr(ours, "_point", lambda point: point)
    for index, (x, y) in enumerate(endless_detail("classification", 200)):
        point, label = dict(enumerate(x.numbers.values())), int(index > 0 and y == "True")
        if len(known := theirs.predict_proba_one(point)) == 2:
            assert [*ours._predict(point).values()] == pytest.approx([*known.values()], abs=1e-15)
        ours._learn_point(point, EncodedTarget(label, 1.0), 2**20)
        theirs.learn_one(point, label)
    assert ours.describe()["trees"][0]["leaves"] > 10


@each_task
def test_the_outline_of_a_tree_predicts_what_the_tree_does(task):
    examples = list(stream(task, 400))
    model = trained("tree", task, examples)
    top = model.describe()["tree"]
    assert top["count"] == len(examples) == top["left"]["count"] + top["right"]["count"]
    for x, _ in stream(task, 50, seed=1):
        guess = model.predict(x)
        assert follow(top, x)["value"] == (guess if task == "regression" else likeliest(guess))


@each_task
@pytest.mark.parametrize("name", ["tree", "bagging", "arf"])
@pytest.mark.parametrize("kind", ["number", "category"])
def test_an_outline_is_in_the_users_terms(name, task, kind):
    def event(high, random):
        if kind == "category":
            return Features({}, {"size": "big" if high else "small"})
        return Features({"pascals": 101_000 + 500 * high + 100 * random.random()})

    random, ys = Random(0), [1000.0, 1300.0] if task == "regression" else ["low", "high"]
    examples = [(event(high, random), ys[high]) for high in random.choices([0, 1], k=300)]
    top = trained(name, task, examples, **FEW[name]).describe()["tree"]
    values = [follow(top, x)["value"] for x, _ in examples]
    assert (
        fmean(v == pytest.approx(y, abs=20) for v, (_, y) in zip(values, examples, strict=True))
        > 0.9
    )
    assert 150 < top["count"] < 400


@pytest.mark.parametrize(("name", "depth"), [("tree", 6), ("bagging", 4)])
def test_a_deep_outline_is_cut_off(name, depth):
    model = trained(name, "regression", endless_detail("regression", 300), prune=False, **FEW[name])
    shown = list(nodes(model.describe()["tree"]))
    assert {at for node, at in shown if node.get("more")} == {depth} == {max(d for _, d in shown)}


def test_a_split_on_a_category_with_many_values_is_told_in_words():
    shops = Random(0).choices(range(100), k=900)
    examples = [(Features({}, {"shop": str(shop)}), "ab"[shop % 2]) for shop in shops]
    top = trained("tree", "classification", examples).describe()["tree"]
    assert top["feature"] == "shop" and "shop" in top["test"] and "threshold" not in top


@each_task
@pytest.mark.parametrize("name", ["tree", "bagging"])
@pytest.mark.parametrize("kind", ["number", "category"])
def test_splits_on_whether_a_value_is_missing(name, task, kind):
    random, examples = Random(0), []
    for _ in range(500):
        x, present = Features({"z": random.random()}, {}), random.random() < 0.4
        if present and kind == "number":
            x.numbers["x"] = random.gauss(0, 1)
        elif present:
            x.categories["x"] = random.choice("abc")
        examples.append((x, float(present) if task == "regression" else str(present)))
    model = trained(name, task, examples[:400], **FEW[name])
    top = model.describe()["tree"]
    assert (top["test"], top["missing"]) == ("x is present", "right")
    assert top["left"]["value"] in ("True", pytest.approx(1))
    assert loss(restored(name, task, stored(model), **FEW[name]), examples[400:]) < 0.01


def test_a_category_value_that_comes_late_was_not_missing():
    examples = [(Features({}, {"c": "a"}), "p")] * 50
    examples += [(Features({}, {"c": value}), "q") for value in "ab" * 25]
    assert "is present" not in str(trained("tree", "classification", examples).describe())
