"""fast-forest as a River estimator."""

import math
import pickle
from random import Random

import pytest
from river import checks

from headrace.errors import ConfigError
from headrace.learners.fast_forest.estimators import FastForestClassifier, FastForestRegressor

both = pytest.mark.parametrize("kind", [FastForestClassifier, FastForestRegressor])


def examples(kind, size=300):
    random = Random(0)
    for n in range(size):
        level = random.randrange(2 + n // 150)
        x = {0: level + random.random() / 2, "0": random.choice([None, math.nan, 1, True])}
        x |= {("late", 1): "xyz"[level]} if n > 100 else {}
        yield x, [1, "1", (1,)][level] if kind is FastForestClassifier else level


@both
def test_passes_rivers_checks(kind):
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


@both
def test_a_batch_and_a_pickled_copy_give_the_bits_of_single_calls(kind):
    single, batched, expected = kind(seed=3), kind(seed=3), []
    answer = getattr(single, "predict_proba_one", single.predict_one)
    xs, ys = zip(*examples(kind), strict=True)
    for x, y in zip(xs, ys, strict=True):
        expected.append(answer(x))
        single.learn_one(x, y)
    first = batched.predict_then_learn(xs[:50], ys[:50])
    rest = pickle.loads(pickle.dumps(batched)).predict_then_learn(xs[50:], ys[50:])
    assert first + rest == expected


def test_keys_and_labels_keep_their_types():
    model = FastForestClassifier()
    model.predict_then_learn(*zip(*examples(FastForestClassifier), strict=True))
    questions = [{0: level + 0.2, ("late", 1): "xyz"[level]} for level in range(3)]
    assert [model.predict_one(x) for x in questions] == [1, "1", (1,)]


@both
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ({"a": math.inf}, 1, "a: inf is larger"),
        ({"a": [1]}, 1, "not a usable number"),
        ({"a": 1}, None, "None"),
        ({"a": 1}, math.nan, "(?i)nan"),
    ],
)
def test_a_bad_example_is_refused_and_does_no_harm(kind, x, y, message):
    model = kind()
    model.learn_one({"a": 1}, 2)
    with pytest.raises(ValueError, match=message):
        model.learn_one(x, y)
    assert model.predict_one({"a": 1}) == 2


@both
def test_a_bad_parameter_is_refused(kind):
    with pytest.raises(ConfigError, match="n_models"):
        kind(n_models=0)


def test_a_pickle_may_name_the_state_as_earlier_releases_did():
    model = FastForestRegressor()
    model.learn_one({"a": 1.0}, 5.0)
    now = b"cheadrace.stored.format3.models\nFastForest\n"
    head, tail = pickle.dumps(model, protocol=2).split(now)
    earlier = head + b"cheadrace.learners.fast_forest.storage\nState\n" + tail
    assert pickle.loads(earlier).predict_one({"a": 1.0}) == 5.0


def test_a_long_value_that_an_earlier_release_held_whole_is_still_known():
    model = FastForestClassifier()
    model.predict_then_learn([{"c": "left"}, {"c": "right"}] * 50, [1, 2] * 50)
    pickled = pickle.dumps(model, protocol=0)
    earlier = pickle.loads(pickled.replace(b"Vright\n", b"V" + b"r" * 300 + b"\n"))
    assert earlier.predict_proba_one({"c": "r" * 300}) == model.predict_proba_one({"c": "right"})


def test_long_values_are_told_apart_but_not_held():
    model, xs = FastForestClassifier(), [{"c": "x" * 100_000 + end} for end in "ab"]
    model.predict_then_learn(xs * 50, [1, 2] * 50)
    assert [model.predict_one(x) for x in xs] == [1, 2]
    assert len(pickle.dumps(model)) < 100_000
