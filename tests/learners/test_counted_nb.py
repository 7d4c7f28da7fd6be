"""`bernoulli-nb` and `categorical-nb`."""

from math import log
from random import Random

import pytest
from river import naive_bayes

from headrace.learners import registry
from headrace.learners.model import Counting, Features
from headrace.learners.naive_bayes import counts as count_table
from tests.learners.streams import loss, numbers_only, restored, run, stored, stream, trained
from tests.support import Driver

TASK = "classification"
each_model = pytest.mark.parametrize("name", ["bernoulli-nb", "categorical-nb"])


def by_hand(name, classes):
    """Learn events made from each class's size and its count of each fact. Give a way to ask."""
    driver = Driver(task=TASK, models=(name,), parameters={name: {"alpha": 0}})
    for label, (size, facts) in classes:
        driver.feed(
            {fact: int(row < count) for fact, count in facts.items()} | {"y": label}
            for row in range(size)
        )

    def ask(*facts):
        driver.send(dict.fromkeys(facts, 1))
        return driver.published["predictions"][-1]["models"][name]["proba"]

    return ask


def normalised(**joint):
    return pytest.approx({label: p / sum(joint.values()) for label, p in joint.items()}, rel=1e-9)


def test_which_supplier_made_the_defective_battery():
    # A thousand of each supplier's batteries are tested, and for the rest `defect` is missing.
    tested = {"a": (1000, {"defect": 23}), "b": (1000, {"defect": 17}), "c": (1000, {"defect": 21})}
    ask = by_hand("categorical-nb", [*tested.items(), ("b", (440, {})), ("c", (560, {}))])
    proba = ask("defect")
    assert proba == normalised(a=0.25 * 0.023, b=0.36 * 0.017, c=0.39 * 0.021)
    assert round(proba["a"], 4) == 0.2866


@each_model
def test_is_the_news_fake(name):
    real = 600, {"today": 432, "disaster": 87, "police": 303}
    fake = 400, {"today": 124, "disaster": 320, "police": 230}
    ask = by_hand(name, [("real", real), ("fake", fake)])
    assert ask("disaster") == normalised(real=0.087, fake=0.32)
    assert ask("today", "police") == normalised(real=0.21816, fake=0.0713)


@each_model
def test_will_they_buy(name):
    buyers, others = (7, {"a": 2, "b": 1, "c": 4}), (8, {"a": 3, "b": 5, "c": 5})
    ask = by_hand(name, [("yes", buyers), ("no", others)])
    yes, no = 7 / 15 * 2 / 7 * 1 / 7 * 4 / 7, 8 / 15 * 3 / 8 * 5 / 8 * 5 / 8
    assert ask("a", "b", "c") == normalised(yes=yes, no=no)


@each_model
def test_without_smoothing_a_count_of_zero_rules_a_class_out_unless_all_have_one(name):
    ask = by_hand(name, [("p", (4, {"a": 2, "b": 0})), ("q", (4, {"a": 0, "b": 1}))])
    assert ask("a") == pytest.approx({"p": 1, "q": 0})
    assert ask("a", "b") == normalised(p=2, q=1)


def test_bernoulli_gives_rivers_probabilities_on_words():
    random, vocabulary = Random(0), ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
    ours, theirs = registry.create("bernoulli-nb", TASK, {"alpha": 1}), naive_bayes.BernoulliNB()
    for _ in range(200):
        label = random.choice("pqr")
        said = random.sample(vocabulary["pqr".index(label) :], random.randrange(1, 4))
        x, bag = Features(texts={"t": " ".join(said)}), dict.fromkeys(said, 1)
        if theirs.class_counts:
            assert ours.predict(x) == pytest.approx(theirs.predict_proba_one(bag), abs=1e-5)
        ours.learn(x, label)
        theirs.learn_one(bag, label)


def test_bernoulli_parts_a_number_at_its_median():
    heights = Random(0).sample(range(150, 190), 40)
    examples = [(Features({"cm": float(cm)}), "tall" if cm >= 170 else "short") for cm in heights]
    telling = trained("bernoulli-nb", TASK, examples).describe()["telling"]
    assert {label: list(facts) for label, facts in telling.items()} == {
        "short": ["cm≤169"],
        "tall": ["cm>169"],
    }


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e40])
def test_categorical_learns_a_measurement_at_any_scale(unit):
    examples = [(Features({"f": x.numbers["signal"] * unit}), y) for x, y in stream(TASK, 500)]
    assert loss(trained("categorical-nb", TASK, examples[:300]), examples[300:]) < 0.03


def test_categorical_shows_its_tables():
    examples = [(Features({"rooms": 2.0}, {"town": town}), "sold") for town in "aab"]
    assert trained("categorical-nb", TASK, examples).describe() == {
        "counts": {"sold": 3},
        "priors": {"sold": 1.0},
        "categories": {"rooms": {"2": {"sold": 3}}, "town": {"a": {"sold": 2}, "b": {"sold": 1}}},
    }


@each_model
def test_what_was_never_seen_is_no_evidence(name):
    model = trained(name, TASK, stream(TASK, 100))
    stranger = Features({"new": 1.0}, {"colour": "pink"}, {"title": "what now"})
    assert model.predict(stranger) == pytest.approx(model.describe()["priors"])


@each_model
def test_corrections_and_merges_give_the_answers_of_one_learner(name):
    examples = list(stream(TASK, 300))
    mistakes = [(x, label) for x, _ in stream(TASK, 20, seed=1) for label in ("red", "wrong")]
    first, second = registry.create(name, TASK), trained(name, TASK, examples[100:])
    assert isinstance(first, Counting)
    run(first, mistakes + examples[:100])
    for x, y in mistakes:
        first.unlearn(x, y)
        first.predict(x)
    first.merge(second)
    later = list(stream(TASK, 50, seed=2))
    assert run(first, later) == run(trained(name, TASK, examples), later)


@each_model
def test_taking_back_what_was_not_learned_leaves_sound_answers(name):
    model = trained(name, TASK, stream(TASK, 30), alpha=0)
    for x, _ in stream(TASK, 5, seed=1):
        model.unlearn(x, "red")
        model.unlearn(x, "unknown")
        assert sum(model.predict(x).values()) == pytest.approx(1)


@each_model
def test_the_reasons_add_up_to_the_odds(name):
    examples = [(x, y) for x, y in stream(TASK, 9) if y != "red"]
    model = trained(name, TASK, examples, alpha=2)
    x, y = examples[0]
    (other,) = {"blue", "green"} - {y}
    proba, priors = model.predict(x), model.describe()["priors"]
    reasons = dict(model.explain(x, y, 100))
    assert reasons[f"colour={x.categories['colour']}"] > 0
    expected = log(proba[y] / proba[other]) - log(priors[y] / priors[other])
    assert sum(reasons.values()) == pytest.approx(expected)


@each_model
def test_endless_values_take_bounded_room_and_survive_a_restart(name, monkeypatch):
    monkeypatch.setattr(count_table, "MAX_COUNTS", 200)
    examples = [
        (Features(x.numbers, x.categories | {"visit": str(i)}, x.texts), y)
        for i, (x, y) in enumerate(stream(TASK, 1000))
    ]
    model = registry.create(name, TASK)
    run(model, examples[:800])
    assert len(stored(model)) < 8_000
    assert run(restored(name, TASK, stored(model)), examples[800:]) == run(model, examples[800:])
    assert loss(model, stream(TASK, 100, seed=1)) < 0.05


def test_categorical_shrugs_off_a_wild_number():
    examples = numbers_only(stream(TASK, 300))
    examples[0][0].numbers["signal"] = -1e100
    model = trained("categorical-nb", TASK, examples)
    assert loss(model, numbers_only(stream(TASK, 200, seed=1))) < 0.03


def measurements(size, offset=0.0, seed=0):
    """Only the first of ten columns tells the class."""
    random = Random(seed)
    for _ in range(size):
        y = random.randrange(2)
        numbers = {
            f"c{i}": offset + round(random.gauss(4e3 * y * (i == 0), 1e3)) for i in range(10)
        }
        yield Features(numbers), str(y)


def counted(model):
    return {name: column.totals for name, column in model.numbers.columns.items()}


@each_model
@pytest.mark.parametrize("offset", [0.0, 1e12])
def test_a_full_table_keeps_every_number_column(name, offset, monkeypatch):
    monkeypatch.setattr(count_table, "MAX_COUNTS", 1000)
    model, unseen = registry.create(name, TASK), list(measurements(100, offset, seed=1))
    for x, y in measurements(600, offset):
        size = model.numbers.size
        model.learn(x, y)
        assert model.numbers.size <= 1000
        assert counted(model) == dict.fromkeys(x.numbers, model.classes)
        if model.numbers.size < size:
            assert sum(model.predict(x)[y] > 0.5 for x, y in unseen) > 85


@each_model
def test_pooled_numbers_can_be_merged_and_taken_back(name, monkeypatch):
    monkeypatch.setattr(count_table, "MAX_COUNTS", 1000)
    examples = list(measurements(400))
    model = trained(name, TASK, examples[:200])
    model.merge(trained(name, TASK, examples[200:]))
    for x, y in examples[:200]:
        model.unlearn(x, y)
    assert counted(model) == counted(trained(name, TASK, examples[200:]))
    assert loss(restored(name, TASK, stored(model)), measurements(100, seed=1)) < 0.15
    for x, y in examples[200:]:
        model.unlearn(x, y)
    assert (counted(model), model.numbers.size) == ({}, 0)


def test_endless_number_columns_take_bounded_room(monkeypatch):
    monkeypatch.setattr(count_table, "MAX_COUNTS", 100)
    examples = [(Features({f"c{i}": 1.0}), "p") for i in range(500)]
    assert len(counted(trained("categorical-nb", TASK, examples))) <= 100
