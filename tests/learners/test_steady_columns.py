"""A column that has hardly varied cannot outvote the rest."""

from random import Random

import pytest

from headrace.learners import registry
from headrace.learners.model import Features, likeliest
from headrace.learners.preprocessing.pipeline import Pipeline
from tests.learners.streams import numbers_only, run, stream, trained

MONTHS = [[1] * 3_000 + [2] * 300, [11] * 1_500 + [12] * 1_500 + [1] * 300]


def with_rate(examples, rates):
    random = Random(0)
    return [(Features(x.numbers | {"rate": random.choice(rates)}), y) for x, y in examples]


def rare_class(months, seed, unit=1.0):
    random = Random(seed)
    for month in months:
        rare = random.random() < 0.01
        numbers = {name: random.gauss(3 * rare, 1) for name in "ab"}
        yield Features(numbers | {"at.month": month * unit}), str(rare)


@pytest.mark.parametrize(
    ("name", "task"),
    [(name, "classification") for name in ("gaussian-nb", "linear", "arf", "mondrian")]
    + [(name, "unsupervised") for name in registry.models_for("unsupervised")],
)
def test_a_column_that_differs_in_its_last_bit_is_a_constant(name, task):
    rounded, exact = (
        run(registry.create(name, task), with_rate(stream(task, 300), rates))
        for rates in ([0.3, 0.1 + 0.2], [0.3, 0.3])
    )
    assert rounded == exact


def test_naive_bayes_takes_it_for_a_constant_in_the_classes_where_it_is_one():
    examples = list(stream("classification", 300))
    rounded, exact = (
        run(
            registry.create("gaussian-nb", "classification"),
            [
                (Features({"rate": x.numbers["noise" if y == "red" else "rate"]}), y)
                for x, y in with_rate(examples, rates)
            ],
        )
        for rates in ([0.3, 0.1 + 0.2], [0.3, 0.3])
    )
    assert rounded[50:] == [pytest.approx(guess) for guess in exact[50:]]


def test_the_steps_take_it_for_a_constant_too():
    steps = Pipeline(clip=3.0, pca=2, pca_scaled=True)
    for x, y in with_rate(stream("regression", 200), [0.3, 0.1 + 0.2]):
        steps.learn(x, y)
    assert "rate" not in steps.describe()["clip"]
    for loadings in steps.describe()["pca"]["components"].values():
        assert abs(loadings["rate"]) < 0.01


@pytest.mark.parametrize("months", MONTHS)
def test_naive_bayes_flags_no_more_at_the_turn_of_a_month(months):
    for seed in range(10):
        examples = list(rare_class(months, seed))
        guesses = run(trained("gaussian-nb", "classification", examples[:-300]), examples[-300:])
        wrong = [likeliest(g) != y for g, (_, y) in zip(guesses, examples[-300:], strict=True)]
        assert sum(wrong) <= 5


def test_that_holds_in_any_units():
    usual, tiny = (
        run(registry.create("gaussian-nb", "classification"), rare_class(MONTHS[0], 0, unit))
        for unit in (1.0, 1e-30)
    )
    assert tiny[-300:] == [pytest.approx(guess) for guess in usual[-300:]]


def test_a_rare_flag_that_marks_a_class_still_counts():
    flagged = [(Features({"flag": float(at % 100 == 0)}), str(at % 100 == 0)) for at in range(999)]
    model = trained("gaussian-nb", "classification", flagged)
    assert likeliest(model.predict(Features({"flag": 1.0}))) == "True"
    assert likeliest(model.predict(Features({"flag": 0.0}))) == "False"


@pytest.mark.parametrize("months", MONTHS)
def test_a_new_month_is_no_anomaly(months):
    examples = [(x, None) for x, _ in rare_class(months, 0)]
    scores = run(trained("anomaly", "unsupervised", examples[:-300]), examples[-300:-200])
    assert sum(score > 0.99 for score in scores) <= 5


def test_a_few_exceptions_to_a_constant_take_no_cluster():
    examples = numbers_only(stream("unsupervised", 1_000))
    examples = [
        (Features({"flag": float(at % 100 == 50), "signal": x.numbers["signal"]}), None)
        for at, (x, _) in enumerate(examples)
    ]
    clusters = trained("kmeans", "unsupervised", examples, k=2).describe()["clusters"]
    assert min(cluster["share"] for cluster in clusters) > 0.3
