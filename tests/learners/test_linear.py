import os
import subprocess
import sys
from random import Random

import pytest

from headrace.learners import registry
from headrace.learners.model import Features
from tests.learners.streams import loss, numbers_only, restored, run, stored, stream, trained
from tests.needs import ROOT

GOOD = {"classification": 0.03, "regression": 1.7}
each_task = pytest.mark.parametrize("task", GOOD)
early_or_late = pytest.mark.parametrize("position", [0, 1, 5, 300])


def plane(task, size, columns, sign=1, seed=0):
    """Events whose label is their alternating sum, or the sign of that."""
    random = Random(seed)
    for _ in range(size):
        values = [random.gauss(0, 1) for _ in range(columns)]
        total = sign * (sum(values[::2]) - sum(values[1::2]))
        x = Features({f"n{index:03}": value for index, value in enumerate(values)})
        yield x, total if task == "regression" else str(total > 0)


@each_task
@early_or_late
def test_recovers_from_a_wild_feature(task, position):
    examples = numbers_only(stream(task, 500))
    examples[position][0].numbers["signal"] = 1e12
    model = trained("linear", task, examples)
    assert loss(model, numbers_only(stream(task, 200, seed=1))) < GOOD[task]


@early_or_late
def test_recovers_from_a_wild_target(position):
    examples = list(stream("regression", 500))
    examples[position] = examples[position][0], 1e12
    model = trained("linear", "regression", examples)
    assert loss(model, stream("regression", 200, seed=1)) < 1.1


@early_or_late
def test_a_constant_target_recovers_from_a_wild_one(position):
    examples = [(x, 100.0) for x, _ in numbers_only(stream("regression", 600))]
    examples[position] = examples[position][0], 1e12
    assert trained("linear", "regression", examples).predict(examples[-1][0]) == 100


def test_a_rare_spike_in_a_steady_target_is_still_predicted():
    quiet, sale = Features({"sale": 0.0}), Features({"sale": 1.0})
    model = trained("linear", "regression", ([(sale, 50.0)] + [(quiet, 0.0)] * 35) * 30)
    assert (model.predict(quiet), model.predict(sale)) == (0, pytest.approx(50, rel=0.1))


def test_one_house_is_worth_what_it_cost():
    house = Features({"sqft": 1500.0})
    assert trained("linear", "regression", [(house, 300_000.0)]).predict(house) == 300_000


@each_task
@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0.0), (1e40, 0.0), (1.8, 32.0), (1.0, 1e9)])
def test_units_do_not_matter(task, unit, offset):
    def converted(x, y):
        x = Features(x.numbers | {"signal": unit * x.numbers["signal"] + offset})
        return x, unit * y + offset if task == "regression" else y

    examples = numbers_only(stream(task, 300))
    plain = run(registry.create("linear", task), examples)
    other = run(registry.create("linear", task), [converted(x, y) for x, y in examples])
    for expected, guess in zip(plain[1:], other[1:], strict=True):
        back = (guess - offset) / unit if task == "regression" else guess
        assert back == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("task", "good"), [("classification", 0.15), ("regression", 1.0)])
def test_learns_columns_beyond_those_with_a_place(task, good):
    model = trained("linear", task, plane(task, 1000, columns=120))
    assert loss(model, plane(task, 200, columns=120, seed=1)) < good


@pytest.mark.parametrize(("task", "good"), [("classification", 0.08), ("regression", 0.15)])
def test_follows_a_reversal_after_a_long_calm(task, good):
    examples = [*plane(task, 5000, columns=3), *plane(task, 1000, columns=3, sign=-1)]
    assert loss(trained("linear", task, examples), plane(task, 300, 3, sign=-1, seed=1)) < good


def test_coefficients_are_in_the_targets_units_for_one_deviation():
    model = trained("linear", "regression", plane("regression", 2000, columns=2))
    assert model.describe()["coefficients"] == pytest.approx({"n000": 1, "n001": -1}, rel=0.05)


def test_regresses_on_text():
    stars = {"awful": 1.0, "fine": 3.0, "superb": 5.0}
    examples = [(Features(texts={"review": f"it was {word}"}), y) for word, y in stars.items()]
    model = trained("linear", "regression", examples * 50)
    assert loss(model, examples) < 0.1
    assert model.describe()["telling"]["review:superb"] > 0


def test_a_stray_third_class_does_little_harm():
    examples = list(plane("classification", 1000, columns=3))
    model = trained("linear", "classification", [*examples, (examples[0][0], "typo")])
    assert loss(model, plane("classification", 300, columns=3, seed=1)) < 0.1


@each_task
def test_state_is_small_at_first_and_bounded_under_a_flood(task):
    random = Random(0)
    flood = [
        (Features({}, {"id": str(i)}, {"text": random.randbytes(300).hex(" ", 3)}), y)
        for i, (_, y) in enumerate(stream(task, 300))
    ]
    assert len(stored(trained("linear", task, stream(task, 1)))) < 3_000
    model = trained("linear", task, flood[:200], hash_bits=12)
    twin = restored("linear", task, stored(model), hash_bits=12)
    assert run(twin, flood[200:]) == run(model, flood[200:])
    assert stored(twin) == stored(model)
    assert len(stored(model)) < 200_000


def test_blas_threads_change_no_bit():
    script = """
from random import Random
from headrace.learners import registry
from headrace.learners.model import Features
random, model = Random(0), registry.create("linear", "regression")
for _ in range(20):
    numbers = {f"n{i:02}": random.random() for i in range(70)}
    x = Features(numbers, {}, {column: random.randbytes(1500).hex() for column in "abcd"})
    print(model.predict(x))
    model.learn(x, random.random())
"""
    one, four = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"OPENBLAS_NUM_THREADS": n}
        )
        for n in "14"
    )
    assert len(one.splitlines()) == 20
    assert one == four
